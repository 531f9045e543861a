//! Headers that only the probe sends.

use crate::support::check::{check, file_with, report, with_fix};
use crate::support::http::{GOOGLE_HC, KUBE_PROBE};
use crate::support::setup::{Setup, access_log, findings, web};

fn sending(names: &[&str]) -> Setup {
    let headers =
        Vec::from_iter(names.iter().map(|name| format!("{{name: {name}, value: hunter2}}")));
    web().probe(&format!(
        "httpGet: {{path: /ready, port: 8080, httpHeaders: [{}]}}",
        headers.join(", ")
    ))
}

#[test]
fn a_path_alone_is_no_fix_and_the_fix_says_so() {
    let manifests = sending(&["Host", "X-Forwarded-Proto"]);
    assert_eq!(
        findings(&report(&manifests, &[]).1),
        ["warning probe-not-adopted has-headers", "warning probe-only-header"]
    );
    let fix = check(&manifests, &["--print-fix"]).stdout;
    assert!(
        fix.contains("# The check will not send the probe's Host and X-Forwarded-Proto"),
        "{fix}"
    );

    let (code, after) = report(with_fix(&manifests, &[]), &[]);
    assert_eq!((code, findings(&after)), (1, vec!["warning probe-only-header".to_owned()]));
    assert!(!after.to_string().contains("hunter2"));
}

#[test]
fn the_severity_follows_the_evidence() {
    let setup = |name| sending(&[name]).health_check("requestPath: /ready");
    let with_log = |status| {
        let (_file, log) =
            file_with(&access_log(&[(KUBE_PROBE, "/ready", 200), (GOOGLE_HC, "/ready", status)]));
        report(setup("X-Forwarded-Proto"), &["--logs", &log]).1
    };
    let redirected = with_log(302);
    assert!(findings(&redirected).contains(&"critical probe-only-header".to_owned()));
    assert!(redirected.to_string().contains("exempt it from the redirect to HTTPS"));
    assert_eq!(findings(&with_log(200)), [""; 0]);
    assert_eq!(findings(&report(setup("X-Trace"), &[]).1), ["info probe-only-header"]);
    assert_eq!(findings(&report(setup("User-Agent"), &[]).1), [""; 0]);
}

#[test]
fn only_a_new_check_gets_the_host_that_the_fix_lets_gke_copy() {
    let manifests = sending(&["Host"]).tls_probe();
    assert!(check(&manifests, &["--print-fix"]).stdout.contains("will not send the probe's Host"));
    assert_eq!(findings(&report(with_fix(&manifests, &[]), &[]).1), ["info probe-only-header"]);
}

#[test]
fn a_gateway_can_send_the_host() {
    let manifests =
        sending(&["Host"]).http_policy("portSpecification: USE_SERVING_PORT, requestPath: /ready");
    assert_eq!(findings(&report(&manifests, &[]).1), ["warning probe-only-header"]);
    check(with_fix(&manifests, &[]), &[]).success();
}

//! What the verdict may say, above all of a set-up that has not been judged.

use crate::support::check::check;
use crate::support::setup::{HEALTH, ON_INGRESS, web};

#[test]
fn no_problem_is_said_only_of_what_was_judged() {
    let health = r#"{"k8s1-00000000-shop-gone-80-00000000":"UNHEALTHY"}"#;
    let unmatched = web().add(ON_INGRESS, HEALTH, health);
    for (setup, codes) in [
        (web().without("Service"), [3, 3]),
        (web().without("Deployment"), [3, 3]),
        (web().class("nginx"), [3, 3]),
        (unmatched, [1, 3]),
        (web().no_probe(), [0, 0]),
    ] {
        let finished = check(setup, &[]);
        assert!(
            codes.contains(&finished.code) && !finished.stdout.contains("No problem"),
            "{finished:#?}"
        );
    }
    assert!(check(web().no_probe(), &[]).stdout.contains("requestPath: /YOUR-HEALTH-PATH"));

    let rule = "{host: b, http: {paths: [{backend: {service: {name: api, port: {number: 80}}}}]}}";
    let half = check(web().rule(rule), &[]);
    assert!(
        half.success()
            .starts_with("No problem found in 1 of 2 backends, and 1 could not be judged")
    );
}

#[test]
fn accepting_a_finding_does_not_accept_a_failing_backend() {
    let failing = web().health_port().reported("UNHEALTHY");
    let finished = check(failing, &["--ignore=probe-not-adopted"]);
    assert!(finished.code == 3 && finished.stdout.starts_with("Cannot tell why"), "{finished:?}");
}

#[test]
fn the_command_in_an_alert_finds_a_workload_of_any_kind() {
    let manifests = web().health_port().set("Deployment", "kind", "StatefulSet");
    let code = |target| check(&manifests, &[target]).code;
    assert_eq!(["deploy/web", "statefulset/web", "daemonset/web"].map(code), [1, 1, 2]);
}

#[test]
fn a_probe_with_no_path_leaves_the_answer_open_behind_an_alb_too() {
    let alb = web().class("alb").add(ON_INGRESS, "alb.ingress.kubernetes.io/target-type", "ip");
    let manifests = alb.probe("tcpSocket: {port: 8080}");
    let report = check(manifests, &[]).success();
    assert!(report.starts_with("Nothing is set up wrongly, but"), "{report}");
    assert!(report.contains("healthcheck-path"), "{report}");
}

#[test]
fn an_empty_fix_says_so_where_nothing_was_judged() {
    let finished = check(web().without("Service"), &["--print-fix"]);
    assert!(finished.stdout.is_empty() && finished.stderr.contains("Cannot tell"), "{finished:?}");
}

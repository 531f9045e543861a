//! The prediction beside logs, gcloud's output and Google's own status.

use serde_json::json;

use crate::support::check::{check, file_with, report, with_fix};
use crate::support::http::{GOOGLE_HC, KUBE_PROBE};
use crate::support::setup::{
    BACKEND_CONFIG, CHECK_NAME, HEALTH, NEG, ON_INGRESS, ON_SERVICE, Setup, access_log, findings,
    web, yaml,
};
use crate::support::unwrapped;

fn live_check(name: &str, block: serde_json::Value) -> String {
    json!({"kind": "compute#healthCheck", "name": name, "type": "HTTP", "httpHealthCheck": block})
        .to_string()
}

#[test]
fn the_live_check_is_compared_in_each_form_that_gcloud_prints() {
    let stale = live_check(CHECK_NAME, json!({"portSpecification": "USE_SERVING_PORT"}));
    let other = live_check("k8s1-01234567-shop-api-80-00000000", json!({"requestPath": "/ready"}));
    let yaml = format!(
        "httpHealthCheck:\n  requestPath: /\nkind: compute#healthCheck\nname: {CHECK_NAME}\ntype: HTTP\n"
    );
    let wrapped = format!(r#"{{"kind": "compute#healthCheckList", "items": [{stale}]}}"#);
    for text in [&stale, &format!("[{other}, {stale}]"), &yaml, &wrapped] {
        let (_file, path) = file_with(text);
        for flag in ["--health-check", "-f"] {
            assert_eq!(
                findings(&report(web(), &[flag, &path]).1),
                ["critical stale-check"],
                "{text}"
            );
        }
    }
    for (block, code) in [
        (json!({"requestPath": "/ready?a=b"}), 0),
        (json!({"requestPath": "/ready", "port": 81}), 1),
    ] {
        let (_file, path) = file_with(&live_check(CHECK_NAME, block));
        assert_eq!(check(web(), &["--health-check", &path]).code, code);
    }
    let (_file, path) = file_with(&other);
    assert!(check(web(), &["--health-check", &path]).stderr.contains("has a backend's name"));
    assert_eq!(check(web(), &["--health-check", &format!("web={path}")]).code, 0);
}

#[test]
fn a_live_checks_path_is_not_written_down_without_its_query() {
    for (target, is_written) in [("/up", true), ("/up?key=hunter2", false)] {
        let (_file, path) = file_with(&live_check(CHECK_NAME, json!({"requestPath": target})));
        let text = check(web().no_probe(), &["--health-check", &path]).stdout;
        assert!(text.contains("Write /up down") && !text.contains("hunter2"), "{text}");
        assert_eq!(text.contains("requestPath: /up"), is_written, "{text}");
    }
}

#[test]
fn a_standalone_negs_check_is_updated_under_its_own_protocol() {
    let manifests =
        web().without("Ingress").set(ON_SERVICE, NEG, r#"{"exposed_ports": {"80": {}}}"#);
    for (protocol, block) in [("HTTP", "http"), ("HTTPS", "https"), ("HTTP2", "http2")] {
        let mut live = json!({"kind": "compute#healthCheck", "name": "own", "type": protocol});
        live[format!("{block}HealthCheck")] = json!({"requestPath": "/"});
        let (_file, path) = file_with(&live.to_string());
        let text = check(&manifests, &["--health-check", &format!("web={path}")]).stdout;
        let command = format!("health-checks update {block} own --request-path=/ready");
        assert!(text.contains(&command), "{text}");
    }
}

#[test]
fn silence_gets_the_firewall_command_for_the_real_port() {
    let (_file, log) = file_with(&access_log(&[(KUBE_PROBE, "/ready", 200)]));
    for (manifests, port) in [(web(), 8080), (web().instance_group(), 30080)] {
        let (_, found) = report(&manifests, &["--logs", &log]);
        assert_eq!(findings(&found), ["critical lb-silent"]);
        let fix = found["backends"][0]["findings"][0]["fix"].as_str().unwrap();
        assert!(
            fix.ends_with(&format!(
                "--source-ranges=35.191.0.0/16,130.211.0.0/22 --allow=tcp:{port}"
            )),
            "{fix}"
        );
    }
    // The checks may go to another port, or be left out of the log.
    assert_eq!(check(web().reported("HEALTHY"), &["--logs", &log]).code, 3);
}

#[test]
fn a_pod_behind_two_ports_is_not_blamed_for_the_others_check() {
    let manifests = web()
        .push("Service.spec", "ports", yaml("{name: admin, port: 9000}"))
        .default_backend("web", "name: admin")
        .health_check("requestPath: /admin")
        .set(ON_SERVICE, BACKEND_CONFIG, r#"{"ports":{"admin":"own"}}"#);
    let (_file, log) = file_with(&access_log(&[
        (KUBE_PROBE, "/ready", 200),
        (GOOGLE_HC, "/ready", 200),
        (GOOGLE_HC, "/admin", 200),
    ]));
    let (_, found) = report(manifests, &["--logs", &log]);
    let first = json!({"backends": [found["backends"][0]], "findings": []});
    assert_eq!(findings(&first), [""; 0]);
}

#[test]
fn a_path_that_would_fail_is_not_offered_without_a_warning() {
    let (_file, log) =
        file_with(&access_log(&[(KUBE_PROBE, "/ready", 204), (GOOGLE_HC, "/", 404)]));
    assert!(
        check(web(), &["--logs", &log, "--print-fix"])
            .stderr
            .contains("First make /ready answer 200")
    );
}

#[test]
fn logs_give_the_path_where_the_workload_is_not_in_the_input() {
    let (_file, log) =
        file_with(&access_log(&[(KUBE_PROBE, "/ready", 200), (GOOGLE_HC, "/", 404)]));
    assert!(
        with_fix(web().without("Deployment"), &["--logs", &log]).contains("requestPath: /ready")
    );
}

#[test]
fn logs_must_name_a_service_where_there_are_several() {
    let manifests = web().default_backend("api", "number: 80");
    let (_file, log) = file_with(&access_log(&[(GOOGLE_HC, "/", 200)]));
    for (argument, want) in [
        (log.as_str(), "say which Service"),
        (&format!("db={log}"), "no backend is named db"),
        ("shop/web:80=a.log", "a.log"),
    ] {
        let finished = check(&manifests, &["--logs", argument]);
        assert!(finished.code == 2 && finished.stderr.contains(want), "{finished:?}");
    }
}

#[test]
fn an_unhealthy_backend_with_no_cause_is_no_all_clear() {
    let finished = check(web().reported("UNHEALTHY"), &[]);
    assert_eq!(finished.code, 3);
    assert!(
        finished
            .stdout
            .contains(&format!("gcloud compute health-checks describe {CHECK_NAME} --global"))
    );
}

#[test]
fn names_that_fit_nothing_are_not_guessed() {
    let names = json!({
        "k8s1-01234567-kube-system-default-http-backend-80-c1a8d914": "HEALTHY",
        CHECK_NAME: "Unknown",
        "k8s-be-31000--0123456789abcdef": "UNHEALTHY",
    });
    let (code, found) = report(web().add(ON_INGRESS, HEALTH, names.to_string()), &[]);
    assert_eq!((code, findings(&found)), (1, vec!["warning lb-failing unmatched".to_owned()]));
    let services = found["ingresses"][0]["backends"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["service"].clone());
    assert_eq!(
        Vec::from_iter(services),
        [json!("kube-system/default-http-backend"), json!("shop/web"), json!(null)]
    );
}

#[test]
fn gclouds_output_is_read_even_if_it_is_cut_down() {
    let (_file, path) =
        file_with(&format!("name: {CHECK_NAME}\nhttpHealthCheck:\n  requestPath: /\n"));
    assert_eq!(findings(&report(web(), &["--health-check", &path]).1), ["critical stale-check"]);
}

#[test]
fn a_fix_that_is_in_place_is_not_asked_for_again() {
    let fixed = || web().health_check("requestPath: /ready");
    let old = access_log(&[(KUBE_PROBE, "/ready", 200), (GOOGLE_HC, "/", 404)]);
    let text_with = |manifests: Setup, log: &str| {
        let (_file, log) = file_with(log);
        let finished = check(manifests, &["--logs", &log]);
        assert!(!finished.stdout.contains("Point the check"), "{}", finished.stdout);
        (finished.code, unwrapped(&finished.stdout))
    };

    let moved = |line: &str| {
        let is_late =
            line.contains(":08:02:3") || line.contains(":08:02:4") || line.contains(":08:02:5");
        let line = if is_late {
            line.replace("/ HTTP/1.1\" 404", "/ready HTTP/1.1\" 200")
        } else {
            line.to_owned()
        };
        line + "\n"
    };
    let (code, text) = text_with(fixed(), &String::from_iter(old.lines().map(moved)));
    assert!(code == 0 && text.contains("the check is moving from / to /ready"), "{text}");

    let created = |time: &str| {
        fixed().add("BackendConfig.metadata", "creationTimestamp", format!("2026-03-11T{time}Z"))
    };
    let (code, text) = text_with(created("08:02:00"), &old);
    assert!(
        code == 3
            && text.contains("has yet to move")
            && text.contains("gets 404")
            && !text.contains("critical[stale-check]"),
        "{text}"
    );
    let (_, text) = text_with(created("07:00:00"), &old);
    assert!(text.contains("critical[stale-check]"), "{text}");
}

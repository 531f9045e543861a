//! What the verdict may say, above all of a set-up that has not been judged.

use crate::support::check::check;
use crate::support::setup::{HEALTH, ON_INGRESS, web};
use crate::support::unwrapped;

#[test]
fn no_mistake_is_said_only_of_what_was_judged() {
    let health = r#"{"k8s1-00000000-shop-gone-80-00000000":"UNHEALTHY"}"#;
    let unmatched = web().add(ON_INGRESS, HEALTH, health);
    assert!(check(web(), &[]).success().starts_with("shop/web:80: no mistake in these manifests"));
    for (setup, code) in [
        (web().without("Service"), 3),
        (web().without("Deployment"), 3),
        (web().class("nginx"), 3),
        (unmatched, 1),
    ] {
        let finished = check(setup, &[]);
        let headline = finished.stdout.lines().next().unwrap().to_lowercase();
        assert!(finished.code == code && !headline.contains("no mistake"), "{finished:#?}");
    }

    let rule = "{host: b, http: {paths: [{backend: {service: {name: api, port: {number: 80}}}}]}}";
    let half = check(web().rule(rule), &[]);
    assert!(
        half.success().starts_with(
            "No mistake in the manifests of 1 of 2 backends, and 1 could not be judged"
        )
    );
}

#[test]
fn accepting_a_finding_does_not_accept_a_failing_backend() {
    let failing = web().health_port().reported("UNHEALTHY");
    let finished = check(failing, &["--ignore=probe-not-adopted"]);
    assert!(
        finished.code == 3 && finished.stdout.starts_with("shop/web:80 cannot be judged"),
        "{finished:?}"
    );
}

#[test]
fn the_command_in_an_alert_finds_a_workload_of_any_kind() {
    let manifests = web().health_port().set("Deployment", "kind", "StatefulSet");
    let code = |target| check(&manifests, &[target]).code;
    assert_eq!(["deploy/web", "statefulset/web", "daemonset/web"].map(code), [1, 1, 2]);
}

#[test]
fn with_no_path_to_go_by_the_answer_is_left_open_and_the_fix_is_shown() {
    let alb = web().class("alb").add(ON_INGRESS, "alb.ingress.kubernetes.io/target-type", "ip");
    for (manifests, setting) in [
        (web().no_probe(), "requestPath: /YOUR-HEALTH-PATH"),
        (alb.probe("tcpSocket: {port: 8080}"), "healthcheck-path: /YOUR-HEALTH-PATH"),
    ] {
        let text = unwrapped(&check(&manifests, &[]).success());
        assert!(text.contains("cannot show whether / passes") && text.contains(setting), "{text}");
    }
}

#[test]
fn an_empty_fix_says_so_where_nothing_was_judged() {
    let finished = check(web().without("Service"), &["--print-fix"]);
    assert!(
        finished.stdout.is_empty() && finished.stderr.contains("cannot be judged"),
        "{finished:?}"
    );
}

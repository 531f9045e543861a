//! The risks of 502s beside a passing check: keep-alive, timeouts and rollouts.

use serde_json::{Value, json};

use crate::support::check::{check, file_with, report, with_fix};
use crate::support::command::probelens;
use crate::support::injected::inject;
use crate::support::setup::{
    CONTAINER, INGRESS_PATH, ON_INGRESS, POD, POD_METADATA, PROBE, SERVICE_PORT, Setup, findings,
    web, yaml,
};
use crate::support::unwrapped;

const NGINX_TIMEOUT: &str = "nginx.ingress.kubernetes.io/proxy-read-timeout";
const ALB_ATTRIBUTES: &str = "alb.ingress.kubernetes.io/load-balancer-attributes";

fn alb() -> Setup {
    web().no_neg().class("alb").add(ON_INGRESS, "alb.ingress.kubernetes.io/target-type", "ip").add(
        ON_INGRESS,
        "alb.ingress.kubernetes.io/healthcheck-path",
        "/ready",
    )
}

fn application_gateway() -> Setup {
    web().no_neg().class("azure/application-gateway")
}

fn gateway() -> Setup {
    web().http_policy("requestPath: /ready")
}

fn running(setup: Setup, command: &str) -> Setup {
    setup.add(CONTAINER, "command", Vec::from_iter(command.split(' ')))
}

fn waiting(setup: Setup, sleep: u32, grace: u32) -> Setup {
    setup.add(CONTAINER, "lifecycle", json!({"preStop": {"sleep": {"seconds": sleep}}})).add(
        POD,
        "terminationGracePeriodSeconds",
        grace,
    )
}

/// None of these risks may fail a run by itself.
fn risk(manifests: impl AsRef<[u8]>, code: &str) -> Option<Value> {
    let (status, report) = report(manifests, &[]);
    assert_eq!(status, 0, "{report:#}");
    let all = report["backends"][0]["findings"].as_array().unwrap();
    all.iter().find(|finding| finding["code"] == code).cloned()
}

/// Gives the manifests with the fix.
#[track_caller]
fn assert_is_fixed(setup: &Setup, finding: &Value) -> String {
    let code = finding["code"].as_str().unwrap();
    let fixed = with_fix(setup, &["--warn", code]);
    assert_eq!(risk(&fixed, code), None, "{fixed}");
    fixed
}

#[test]
fn a_keep_alive_is_compared_with_this_load_balancers_idle_time() {
    let patient_alb = || alb().add(ON_INGRESS, ALB_ATTRIBUTES, "idle_timeout.timeout_seconds=120");
    let meshed = || web().add(POD_METADATA, "annotations", json!({"linkerd.io/inject": "enabled"}));

    for (setup, command, setting) in [
        (web(), "node app.js", Some("keepAliveTimeout = 620000")),
        (web(), "uvicorn a:a --timeout-keep-alive 600", Some("--timeout-keep-alive 620")),
        (web(), "uvicorn a:a --timeout-keep-alive 620", None),
        (gateway(), "gunicorn --threads 4 a:a", Some("--keep-alive 620")),
        (web(), "gunicorn a:a", None),
        (web(), "./server", None),
        (web(), "nginx", Some("keepalive_timeout 620s")),
        (alb(), "nginx", None),
        (patient_alb(), "nginx", Some("keepalive_timeout 140s")),
        (application_gateway(), "node app.js", None),
        (meshed(), "node app.js", None),
    ] {
        let found = risk(running(setup, command), "short-keep-alive");
        assert_eq!(found.is_some(), setting.is_some(), "{command}: {found:?}");
        if let Some((found, setting)) = found.zip(setting) {
            assert!(unwrapped(found["fix"].as_str().unwrap()).contains(setting), "{found}");
            assert!(found["message"].as_str().unwrap().contains("inferred"), "{found}");
        }
    }
}

#[test]
fn a_timeout_is_short_only_where_more_is_expected() {
    let expecting = |setup: Setup, seconds| setup.add(ON_INGRESS, NGINX_TIMEOUT, seconds);

    for (setup, reason) in [
        (expecting(web(), "300"), Some("annotation")),
        (expecting(alb(), "300"), Some("annotation")),
        (expecting(application_gateway(), "300"), Some("annotation")),
        (expecting(alb(), "45"), None),
        (expecting(web().backend_config("{timeoutSec: 300}"), "300"), None),
        (web().set(INGRESS_PATH, "path", "/socket.io"), Some("websocket")),
        (web().add(SERVICE_PORT, "appProtocol", "kubernetes.io/ws"), Some("websocket")),
        (alb().set(INGRESS_PATH, "path", "/ws"), None),
        (web().set(INGRESS_PATH, "path", "/news"), None),
    ] {
        let found = risk(&setup, "short-timeout");
        assert_eq!(found.as_ref().and_then(|it| it["reason"].as_str()), reason, "{setup}");
        if let Some(found) = found {
            assert_is_fixed(&setup, &found);
        }
    }
}

#[test]
fn a_check_is_strict_only_beside_a_much_more_patient_probe() {
    for setup in [web, gateway, alb] {
        assert_eq!(risk(setup(), "strict-check"), None);
        assert_eq!(risk(setup().add(PROBE, "failureThreshold", 5), "strict-check"), None);

        let patient = setup().add(PROBE, "failureThreshold", 30);
        assert_is_fixed(&patient, &risk(&patient, "strict-check").unwrap());
    }
}

#[test]
fn each_cloud_has_its_own_rule_for_a_rollout() {
    let draining = || web().backend_config("{connectionDraining: {drainingTimeoutSec: 60}}");
    let beside_proxy =
        |setup: Setup| setup.push(POD, "containers", yaml("{name: sql, image: sql}"));

    for (setup, reason) in [
        (web(), Some("")),
        (waiting(web(), 0, 30), Some("")),
        (waiting(web(), 20, 60), Some("short-delay")),
        (waiting(web(), 60, 90), None),
        (waiting(draining(), 60, 90), Some("short-delay")),
        (waiting(draining(), 120, 210), None),
        (waiting(draining(), 120, 120), Some("grace-period")),
        (beside_proxy(waiting(web(), 60, 90)), Some("")),
        (waiting(web(), 60, 90).twin("canary", "example.com/web:2"), Some("")),
        (waiting(web(), 60, 90).twin("web-2", "example.com/web:2"), Some("")),
        (web().twin("canary", "example.com/web:2"), Some("")),
        (waiting(application_gateway(), 60, 120), Some("short-delay")),
        (waiting(application_gateway(), 90, 120), None),
        (alb(), Some("")),
        (waiting(alb(), 20, 60), None),
        (web().instance_group(), None),
    ] {
        let found = risk(&setup, "no-drain-delay");
        let found_reason = found.as_ref().map(|it| it["reason"].as_str().unwrap_or_default());
        assert_eq!(found_reason, reason, "{setup}");
        if let Some(found) = found {
            assert_is_fixed(&setup, &found);
        }
    }
}

#[test]
fn a_rollout_is_not_called_safe_beside_a_sidecar_that_no_template_shows() {
    let state = |setup| report(setup, &[]).1["backends"][0]["stages"][6]["state"].take();
    let patient = waiting(web(), 60, 90);
    assert_eq!(state(patient.clone()), "ok");
    let meshed = patient.add(POD_METADATA, "annotations", json!({"linkerd.io/inject": "enabled"}));
    assert_eq!(state(meshed), "not-checked");
}

#[test]
fn a_fix_that_is_written_comes_with_its_cautions() {
    let (_file, path) = file_with(alb().add(ON_INGRESS, NGINX_TIMEOUT, "300").text());
    let fixed = probelens(&["check", "-f", &path, "--warn=short-timeout", "--fix"]);
    assert!(unwrapped(&fixed.stderr).contains("a keep-alive of more than 300 s"), "{fixed:?}");
}

#[test]
fn a_fix_that_is_partly_a_command_is_not_said_to_leave_its_fault() {
    let owners = yaml("[{kind: StatefulSet, name: web, controller: true}]");
    let setup = web().pod("web-0").without("Deployment");
    let setup = setup.add("Pod.metadata", "ownerReferences", owners);
    let text = unwrapped(&check(setup.as_in_cluster(), &["--warn=no-drain-delay"]).stdout);
    assert!(text.contains("patch statefulset web") && !text.contains("what is left"), "{text}");
}

#[test]
fn spot_nodes_count_only_where_requests_pass_through_them() {
    let on_spot =
        |setup: Setup| setup.add(POD, "nodeSelector", json!({"cloud.google.com/gke-spot": "true"}));

    let found = risk(on_spot(web().instance_group()), "no-drain-delay").unwrap();
    assert_eq!(found["reason"], "spot-nodes");
    assert_eq!(risk(on_spot(waiting(web(), 60, 90)), "no-drain-delay"), None);
}

#[test]
fn a_new_backend_policy_keeps_the_request_log_on() {
    let fix = assert_is_fixed(&gateway(), &risk(gateway(), "no-drain-delay").unwrap());
    let logging = Setup::parse(&fix).get("GCPBackendPolicy.spec.default.logging").clone();
    assert_eq!(logging, json!({"enabled": true, "sampleRate": 1_000_000}));
}

#[test]
fn no_sidecar_of_inject_causes_a_finding() {
    for mode in ["log-api", "capture", "proxy"] {
        let injected =
            inject(waiting(web().target_port("app"), 60, 90), &["--mode", mode]).success();
        assert_eq!(risk(&injected, "no-drain-delay"), None, "{mode}");
        assert_eq!(findings(&report(&injected, &[]).1), [""; 0], "{mode}");
    }
}

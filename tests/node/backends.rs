//! Backends that are broken in ways that only a real node shows. Users' requests say whether the
//! cause was found and the fix works.

use serde_json::{Value, json};

use crate::rig::api::members;
use crate::rig::app::{App, LOG_REQUESTS};
use crate::rig::scene::{Scene, WEB, finding};
use crate::rig::users::Users;
use crate::rig::wait;

const HOME_PAGE: &str = "location = / { return 200; }";

/// GKE cannot copy this probe, so its check asks for `/`.
fn with_tcp_probe(app: App) -> App {
    app.probed_by(json!({"tcpSocket": {"port": "http"}}))
}

#[track_caller]
fn wait_for_recovery(scene: &Scene, users: &Users) {
    users.wait_until_served();
    scene.wait_for_health("HEALTHY");
    scene.check_until(0, |_| true);
}

#[track_caller]
fn wait_for_logged_check(scene: &Scene, status: u16) {
    let request = format!("\"GET / HTTP/1.1\" {status} ");
    let is_check = |line: &str| line.contains(&request) && line.ends_with("\"GoogleHC/1.0\"");
    let look = || scene.kubectl(&["logs", "deploy/web", "--tail=50"]);
    wait::until(&format!("a check with {status} in the log"), look, |log| {
        log.lines().any(is_check)
    });
}

/// A load balancer learns late that a pod is stopping.
#[test]
fn a_rollout_loses_requests_until_the_printed_fix_is_applied() {
    let scene = Scene::new("rollout");
    scene.deploy(&App::new("").probed().gated());
    scene.wait_for_rollout();
    let users = scene.users();
    users.wait_until_served();

    // A busy kubelet can be so slow to stop a pod that the load balancer is in time after all.
    let roll_out = || users.failures_during(|| scene.roll_out_again());
    wait::until("a rollout to lose requests", roll_out, |failures| !failures.is_empty());

    scene.wait_for_finding(0, "no-drain-delay");
    let risk = scene.check(&["--warn=no-drain-delay", "--format=json"]).json();
    scene.follow(finding(&risk["backends"][0], "no-drain-delay").unwrap());
    // This rollout still stops a pod that lacks the fix.
    scene.wait_for_rollout();
    users.wait_until_served();

    assert_eq!(roll_out(), []);
    scene.check_until(0, |backend| finding(backend, "no-drain-delay").is_none());
}

#[test]
fn a_short_keep_alive_loses_requests_until_the_printed_setting_is_applied() {
    let scene = Scene::new("keep-alive");
    // The race needs a keep-alive as long as the users' pauses, which are short.
    scene.deploy(&App::new("keepalive_timeout 210ms;").probed().gated());
    scene.wait_for_rollout();
    let users = scene.users();
    // A 503 only says that the load balancer has yet to take the pod.
    let is_cut_off = |outcome: &Result<_, _>| *outcome != Ok(503);
    let a_while = || users.failures_of_next(120);
    wait::until("a lost request", a_while, |failures| failures.iter().any(is_cut_off));

    let risk = scene.wait_for_finding(0, "short-keep-alive");
    let setting = risk["fix"].as_str().unwrap().split('`').nth(1).unwrap();
    scene.apply(&App::new(setting).probed().gated().manifests());
    scene.wait_for_rollout();
    users.wait_until_served();

    assert_eq!(a_while(), []);
    scene.check_until(0, |backend| finding(backend, "short-keep-alive").is_none());
}

#[test]
fn a_crash_loop_is_not_taken_for_a_slow_start() {
    let scene = Scene::new("crash-loop");
    let mut app = App::new("").probed();
    app.container()["command"] = json!(["false"]);
    scene.deploy(&app);
    scene.wait_for_health("UNHEALTHY");
    let users = scene.users();
    users.wait_until_turned_away();
    let is_crashing = |it: &Value| it["reason"] == "crashing";
    scene.check_until(1, |backend| finding(backend, "no-ready-pods").is_some_and(is_crashing));

    // The fault is in the app, so no printed fix can end it.
    scene.apply(&App::new("").probed().manifests());
    scene.wait_for_rollout();
    wait_for_recovery(&scene, &users);
}

#[test]
fn a_wrong_target_port_is_found_even_while_the_check_passes() {
    let scene = Scene::new("target-port");
    let mut app = App::new(HOME_PAGE).probed();
    app.service["spec"]["ports"][0]["targetPort"] = json!(9090);
    scene.deploy(&app);
    let users = scene.wait_for_outage();
    scene.wait_for_finding(1, "wrong-target-port");

    // Moving the check to the port that answers makes the backend healthy, and helps no user.
    scene.configure_check(&json!({"port": 8080, "requestPath": "/ready"}));
    scene.wait_for_health("HEALTHY");
    users.wait_until_turned_away();
    scene.wait_for_finding(1, "wrong-target-port");

    scene.apply_printed_fix();
    wait_for_recovery(&scene, &users);
}

#[test]
fn an_app_on_localhost_is_found_though_a_port_forward_reaches_it() {
    let scene = Scene::new("localhost");
    // Only a probe from inside the pod can pass.
    let probe = json!({"exec": {"command": ["wget", "-qO-", "http://127.0.0.1:8080/ready"]}});
    scene.deploy(&App::listening_on("127.0.0.1:8080", HOME_PAGE).probed_by(probe.clone()));
    let users = scene.wait_for_outage();
    assert_eq!(scene.wait_for_finding(1, "not-listening")["reason"], "localhost-only");

    scene.apply(&App::listening_on("0.0.0.0:8080", HOME_PAGE).probed_by(probe).manifests());
    scene.wait_for_rollout();
    wait_for_recovery(&scene, &users);
}

#[test]
fn a_slow_answer_is_found_though_the_log_shows_200() {
    let scene = Scene::new("slow");
    let server = format!("location = / {{ echo_sleep 8; echo late; }} {LOG_REQUESTS}");
    scene.deploy(&with_tcp_probe(App::new(&server)));
    scene.configure_check(&json!({"timeoutSec": 4}));
    let users = scene.wait_for_outage();
    wait_for_logged_check(&scene, 200);
    scene.wait_for_finding(1, "slow-check");

    scene.apply_printed_fix();
    users.wait_until_served();
}

#[test]
fn a_stale_check_that_the_log_shows_gets_a_verified_fix() {
    let scene = Scene::new("stale");
    let app = App::new(&format!("location / {{ return 404; }} {LOG_REQUESTS}"));
    scene.deploy(&app);
    scene.wait_for_health("UNHEALTHY");
    scene.apply(&app.probed().manifests());
    let users = scene.wait_for_outage();
    wait_for_logged_check(&scene, 404);
    let is_verified = |it: &Value| it["verified"] == true;
    scene.check_until(1, |backend| finding(backend, "stale-check").is_some_and(is_verified));

    scene.apply_printed_fix();
    users.wait_until_served();
}

#[test]
fn one_bad_pod_of_three_is_named_while_the_others_serve() {
    let scene = Scene::new("one-bad-pod");
    let server = format!("if (-f /tmp/broken) {{ return 503; }} {HOME_PAGE}");
    let mut app = with_tcp_probe(App::new(&server)).gated();
    app.deployment["spec"]["replicas"] = json!(3);
    scene.deploy(&app);
    scene.wait_for_rollout();
    let users = scene.users();
    users.wait_until_served();

    let bad = scene.pods(WEB)[1]["metadata"]["name"].as_str().unwrap().to_owned();
    scene.kubectl(&["exec", &bad, "--", "touch", "/tmp/broken"]);
    // The load balancer drops the pod, so neither users nor the Ingress go on showing the fault.
    users.wait_until_served();
    scene.check_until(1, |backend| {
        let pods = members(&backend["pods"]);
        let is_right = |pod: &Value| pod["passing"] == (pod["name"] != bad);
        finding(backend, "pods-failing").is_some() && pods.len() == 3 && pods.iter().all(is_right)
    });

    scene.kubectl(&["exec", &bad, "--", "rm", "/tmp/broken"]);
    wait_for_recovery(&scene, &users);
}

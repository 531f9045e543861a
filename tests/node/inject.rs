//! Each kind of sidecar under a kubelet, from its start to its end.

use std::io::ErrorKind;
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

use crate::rig::api::members;
use crate::rig::app::{App, LOG_REQUESTS};
use crate::rig::scene::{Pod, Scene, WEB};
use crate::rig::{IMAGE, wait};
use crate::seen::wait_for_divergence;
use crate::support::command::probelens_with_input;
use crate::support::metrics::{GOOGLE, REQUESTS};

fn injected(app: &App, flags: &[&str]) -> String {
    probelens_with_input(&[&["inject", "--image", IMAGE], flags].concat(), app.manifests())
        .success()
}

fn restricted(namespace: &'static str) -> Scene {
    let scene = Scene::new(namespace);
    let label = "pod-security.kubernetes.io/enforce=restricted";
    scene.kubectl(&["label", "namespace", namespace, label]);
    scene
}

fn with_delay(mut app: App, seconds: u32) -> App {
    app.container()["lifecycle"] = json!({"preStop": {"sleep": {"seconds": seconds}}});
    app.pod()["terminationGracePeriodSeconds"] = json!(seconds + 120);
    app
}

/// Gives the last statuses of the sidecar and the app. `log` is nginx's setting for its access log.
fn sees_the_outage_and_ends_cleanly(scene: &Scene, log: &str, flags: &[&str]) -> (Value, Value) {
    // With a delay, a sidecar that the kubelet did not hold back would end well before the app.
    scene.apply(&injected(&with_delay(App::behind_login(log), 5), flags));
    let pod = scene.ready_pod(WEB);
    wait_for_divergence(&pod, &pod);
    scene.wait_for_event("Pod", |event| event["type"] == "Warning");
    let of_app = format!("--as=system:serviceaccount:{}:default", scene.namespace);
    let rights = scene.kubectl(&["auth", "can-i", "--list", &of_app]);
    assert!(!rights.contains("pods") && !rights.contains("events"), "{rights}");

    let (sidecar, app) = stop(scene, &pod);
    assert_eq!(sidecar["state"]["terminated"]["exitCode"], 0, "{sidecar}");
    assert_eq!(sidecar["restartCount"], 0, "{sidecar}");
    (sidecar, app)
}

#[track_caller]
fn assert_first_to_start_and_last_to_end((sidecar, app): (Value, Value)) {
    // The times are in one zone and format, so they sort as text.
    let time = |container: &Value, key: &str| {
        container["state"]["terminated"][key].as_str().unwrap().to_owned()
    };
    assert!(time(&sidecar, "startedAt") <= time(&app, "startedAt"), "{sidecar}\n{app}");
    assert!(time(&sidecar, "finishedAt") >= time(&app, "finishedAt"), "{sidecar}\n{app}");
}

/// Deletes the pod, and gives the last statuses of its sidecar and its app.
fn stop(scene: &Scene, pod: &Pod) -> (Value, Value) {
    // A finalizer keeps the object after its containers have ended.
    let keep = r#"{"metadata": {"finalizers": ["probelens.test/keep"]}}"#;
    scene.kubectl(&["patch", "pod", &pod.name, "--patch", keep]);
    scene.kubectl(&["scale", "deploy/web", "--replicas=0"]);

    let look = || {
        let status = pod.object()["status"].take();
        let all =
            [members(&status["initContainerStatuses"]), members(&status["containerStatuses"])];
        let named = |name| all.concat().into_iter().find(|it| it["name"] == name).unwrap();
        (named("probelens"), named("app"))
    };
    let has_ended = |container: &Value| container["state"]["terminated"].is_object();
    wait::until("both containers to end", look, |(sidecar, app)| {
        has_ended(sidecar) && has_ended(app)
    })
}

#[test]
fn a_sidecar_follows_the_log_through_the_api_server() {
    let statuses = sees_the_outage_and_ends_cleanly(&restricted("log-api"), LOG_REQUESTS, &[]);
    assert_first_to_start_and_last_to_end(statuses);
}

#[test]
fn a_sidecar_reads_a_log_file() {
    let flags = ["--mode=file", "--log=/var/log/web/*.log"];
    let log = "access_log /var/log/web/access.log;";
    let statuses = sees_the_outage_and_ends_cleanly(&restricted("file"), log, &flags);
    assert_first_to_start_and_last_to_end(statuses);
}

#[test]
fn a_sidecar_captures_packets() {
    let statuses =
        sees_the_outage_and_ends_cleanly(&Scene::new("capture"), "", &["--mode=capture"]);
    assert_first_to_start_and_last_to_end(statuses);
}

/// The proxy is an ordinary container, which the kubelet puts in no order. The next test shows that
/// it serves for as long as the app does.
#[test]
fn a_sidecar_relays_the_traffic() {
    sees_the_outage_and_ends_cleanly(&restricted("proxy"), "", &["--mode=proxy"]);
}

fn proxy_port(pod: &Pod) -> u64 {
    let object = pod.object();
    let containers = members(&object["spec"]["containers"]).iter();
    let mut ports = containers.flat_map(|container| members(&container["ports"]));
    ports.find(|port| port["name"] == "http").unwrap()["containerPort"].as_u64().unwrap()
}

/// The load balancer keeps its connections, so only a new one shows a proxy that stops too soon.
#[track_caller]
fn assert_accepts_until_the_app_stops(pod: &Pod, proxy_port: u64) {
    let connect = |port| {
        let address = format!("{}:{port}", pod.address).parse().unwrap();
        let connected = TcpStream::connect_timeout(&address, Duration::from_secs(10));
        connected.map(drop).map_err(|error| error.kind())
    };
    // The app is asked last, so if it accepts it was also up when the proxy was asked.
    let look = || (connect(proxy_port), connect(8080));
    let (proxy, app) = wait::until("the proxy or the app to stop", look, |(proxy, app)| {
        *proxy == Err(ErrorKind::ConnectionRefused) || app.is_err()
    });
    assert!(app.is_err(), "the app is up, and its proxy gives {proxy:?}");
}

#[test]
fn users_lose_no_request_as_the_proxy_comes_and_goes() {
    let scene = restricted("proxy-rollout");
    let app = with_delay(App::new("").probed().gated(), 20);
    scene.deploy(&app);
    scene.wait_for_rollout();
    let users = scene.users();
    users.wait_until_served();

    let failures = users.failures_during(|| {
        scene.apply(&injected(&app, &["--mode=proxy"]));
        scene.wait_for_rollout();
        let pod = scene.ready_pod(WEB);
        pod.wait_for_metrics("checks to pass through the proxy", |metrics| {
            metrics.sum(REQUESTS, &[GOOGLE, ("path", "/ready"), ("code", "200")]) > 0.0
        });
        let port = proxy_port(&pod);
        scene.apply(&app.manifests());
        assert_accepts_until_the_app_stops(&pod, port);
        scene.wait_for_rollout();
    });
    assert_eq!(failures, []);
}

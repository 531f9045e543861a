//! probelens asks a pod as the kubelet would. Here the real kubelet asks too, and they must agree.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::rig::api::{self, members};
use crate::rig::app::{self, APPS_IMAGE, App};
use crate::rig::scene::Scene;
use crate::rig::wait;
use crate::support::metrics::Metrics;

const PLAIN: u16 = 8080;
const SECOND: u16 = 8081;
const TLS: u16 = 8443;
const GRPC: u16 = 2379;

const SERVER: &str = r#"
    listen 8081;
    listen 8443 ssl http2;
    ssl_certificate /tls.crt;
    ssl_certificate_key /tls.key;
    absolute_redirect off;
    location = /broken { return 503; }
    location = /to-ready { return 302 /ready; }
    location = /to-broken { return 302 /broken; }
    location = /to-itself { return 302 /to-itself; }
    location = /to-other-host { return 302 http://localhost:8080/broken; }
    location = /to-other-port { return 302 http://$host:8081/broken; }
    location = /to-tls { return 301 https://$host:8443/ready; }
    location = /to-nowhere { echo_status 302; echo moved; }
    location = /odd-status { return 399; }
    location = /no-answer { return 444; }
    location = /no-length { chunked_transfer_encoding off; echo ok; }
    location = /long { echo_duplicate 100000 x; }
    location = /for-host { if ($host != shop.test) { return 421; } return 200; }"#;

/// Each is a name, a readiness probe, and whether it passes.
fn cases() -> Vec<(&'static str, Value, bool)> {
    let get = |path: &str| json!({"httpGet": {"path": path, "port": PLAIN}});
    let ready =
        |scheme, port| json!({"httpGet": {"path": "/ready", "port": port, "scheme": scheme}});
    let grpc = |port, service| json!({"grpc": {"port": port, "service": service}});
    let mut for_host = get("/for-host");
    for_host["httpGet"]["httpHeaders"] = json!([{"name": "Host", "value": "shop.test"}]);
    vec![
        ("to-ready", get("/to-ready"), true),
        ("to-broken", get("/to-broken"), false),
        ("to-itself", get("/to-itself"), false),
        ("to-other-host", get("/to-other-host"), true),
        ("to-other-port", get("/to-other-port"), false),
        ("to-tls", get("/to-tls"), true),
        ("to-nowhere", get("/to-nowhere"), true),
        ("odd-status", get("/odd-status"), true),
        ("no-answer", get("/no-answer"), false),
        ("no-length", get("/no-length"), true),
        ("long", get("/long"), true),
        ("for-host", for_host, true),
        ("tls", ready("HTTPS", TLS), true),
        ("tls-to-plain", ready("HTTPS", SECOND), false),
        ("plain-to-tls", ready("HTTP", TLS), false),
        ("grpc", grpc(GRPC, ""), true),
        ("grpc-unknown", grpc(GRPC, "unknown"), false),
        ("grpc-to-http", grpc(PLAIN, ""), false),
    ]
}

/// One pod, since a pod costs far more than a container. Each case is an idle container with that
/// probe, behind a Service port of its own. The servers start first, so every probe counts.
fn manifests() -> String {
    let mut app = App::new(SERVER);
    let etcd = json!({"name": "etcd", "image": APPS_IMAGE, "command": [
        "etcd", "--data-dir=/tmp/etcd", "--heartbeat-interval=500", "--election-timeout=2500",
        "--listen-client-urls=http://0.0.0.0:2379", "--advertise-client-urls=http://127.0.0.1:2379",
    ]});
    let mut servers = [
        (app.container().take(), json!({"tcpSocket": {"port": PLAIN}})),
        (etcd, json!({"grpc": {"port": GRPC}})),
    ];
    for (server, is_up) in &mut servers {
        is_up["periodSeconds"] = json!(2);
        is_up["failureThreshold"] = json!(1000);
        server["startupProbe"] = is_up.take();
        server["restartPolicy"] = json!("Always");
    }
    app.pod()["initContainers"] = servers.map(|(server, _)| server).into();

    let (mut containers, mut ports, mut paths) = (Vec::new(), Vec::new(), Vec::new());
    for (number, (name, action, _)) in (1..).zip(cases()) {
        let port = action.get("httpGet").unwrap_or(&action["grpc"])["port"].clone();
        containers.push(json!({
            "name": name, "image": APPS_IMAGE, "readinessProbe": app::probe(action),
            "ports": [{"name": name, "containerPort": port}],
        }));
        ports.push(json!({"name": name, "port": number, "targetPort": name}));
        paths.push(json!({
            "path": format!("/{name}"), "pathType": "Prefix",
            "backend": {"service": {"name": "web", "port": {"number": number}}},
        }));
    }
    app.pod()["containers"] = containers.into();
    app.service["spec"]["ports"] = ports.into();
    let ingress = app::ingress(json!({"rules": [{"http": {"paths": paths}}]}));
    app.workload() + &app::yaml(&[&ingress])
}

/// Whether each case passes, where that is known.
type Results = BTreeMap<&'static str, Option<bool>>;

/// A pod's status shows a failed probe as it shows one not yet sent, so the counters are read.
fn results_of_kubelet(scene: &Scene) -> Results {
    let text = api::text("/api/v1/nodes/node/proxy/metrics/probes").unwrap_or_default();
    let metrics = Metrics::parse(&text);
    let passes = |name| {
        let count = |result| {
            let labels = [("namespace", scene.namespace), ("container", name), ("result", result)];
            metrics.sum("prober_probe_total", &labels)
        };
        let (passed, failed) = (count("successful"), count("failed"));
        (passed + failed >= 2.0).then_some(passed > 0.0)
    };
    cases().into_iter().map(|(name, ..)| (name, passes(name))).collect()
}

fn results_of_probelens(scene: &Scene) -> Results {
    let report = scene.check(&["--probe=always", "--format=json"]).json();
    let passes = |number: u64| {
        let backend = members(&report["backends"]).iter().find(|it| it["port"] == number)?;
        let asked = members(&backend["probes"]).iter().rfind(|it| it["prober"] == "kube-probe")?;
        asked["passing"].as_bool()
    };
    (1..).zip(cases()).map(|(number, (name, ..))| (name, passes(number))).collect()
}

#[test]
fn probelens_and_the_kubelet_agree_on_redirects_odd_answers_tls_and_grpc() {
    let scene = Scene::new("kubelet");
    scene.apply(&manifests());
    let wanted: Results =
        cases().into_iter().map(|(name, _, passes)| (name, Some(passes))).collect();

    let look = || results_of_kubelet(&scene);
    wait::until(&format!("the kubelet to find {wanted:?}"), look, |results| *results == wanted);
    // A busy node can answer too late, so one round that agrees in full is enough.
    let look = || results_of_probelens(&scene);
    wait::until(&format!("probelens to find {wanted:?}"), look, |results| *results == wanted);
}

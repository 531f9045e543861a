//! One `check` names the cause for each broken app, and its fix works.

use serde_json::json;

use super::apps::{App, nginx_with_tls};
use super::cluster::{Backend, Cluster, HOST, POD_ADDRESS, PORT, VERIFIED, faults};
use crate::etcd::Etcd;
use crate::nginx::Nginx;
use crate::prometheus::Prometheus;
use crate::support::http::{GOOGLE_HC, client};
use crate::support::process::free_port;
use crate::support::unwrapped;

/// Applies the printed fix, and gives the backend as `check` then sees it.
#[track_caller]
fn after_fix(cluster: &Cluster, name: &str) -> serde_json::Value {
    let fix = cluster.check(&[&format!("deploy/{name}"), "--print-fix"]);
    cluster.api.apply(&fix.stdout);
    let backend = cluster.backend(name);
    assert_eq!(backend["probes"][0]["purpose"], "check");
    assert_eq!(backend["probes"][0]["passing"], true, "{backend:#}");
    backend
}

/// Asks the app with another client than probelens's own, as Google would after the fix.
#[track_caller]
fn assert_passes(backend: &serde_json::Value, port: u16, host: &str) {
    let check = &backend["lb_check"];
    let url = format!("http://127.0.0.1:{port}{}", check["path"].as_str().unwrap());
    let request = client().get(url).header("user-agent", GOOGLE_HC);
    let response = request.header("host", host).call();
    assert_eq!(response.unwrap().status(), 200, "{check:#}");
}

#[track_caller]
fn assert_says(cluster: &Cluster, name: &str, wanted: &[&str]) {
    let finished = cluster.check(&["deploy", name]);
    assert_eq!(finished.code, 1, "{finished:#?}");
    for want in wanted {
        assert!(unwrapped(&finished.stdout).contains(want), "no `{want}` in\n{}", finished.stdout);
    }
}

#[track_caller]
fn assert_faults(cluster: &Cluster, name: &str, want: &[&str]) {
    let backend = cluster.backend(name);
    assert_eq!(faults(&backend), want, "{backend}");
}

#[test]
fn apps_that_log_nothing_get_a_path_that_passes() {
    let mut cluster = Cluster::start();
    let express = App::express();
    let prometheus = Prometheus::as_app();
    let etcd = Etcd::start();
    // A firewall would look like a stale check, so that fix is not verified.
    for (backend, want, path) in [
        (Backend::unhealthy("express", express.port).probed("/ready"), "stale-check", "/ready"),
        (Backend::unhealthy("prom", prometheus.port).probed("/-/ready"), "stale-check", "/-/ready"),
        (Backend::unhealthy("etcd", etcd.port), "lb-failing verified", "/health"),
    ] {
        cluster.add(&backend);
        assert_faults(&cluster, backend.name, &[want]);
        let certainty = if want == "stale-check" { "a guess" } else { VERIFIED };
        assert_says(&cluster, backend.name, &[&format!("requestPath: {path}"), certainty]);
        assert_passes(&after_fix(&cluster, backend.name), backend.app.unwrap(), POD_ADDRESS);
    }
}

#[test]
fn djangos_allowed_hosts_are_named_and_set_where_a_check_can_send_a_host() {
    let mut cluster = Cluster::start();
    let django = App::django(&[]);
    let backend =
        |name| Backend::unhealthy(name, django.port).probed("/ready").probe_header("Host", HOST);

    cluster.add(&backend("gateway").behind_gateway());
    assert_says(&cluster, "gateway", &[&format!("host: {HOST}"), "requestPath: /ready", VERIFIED]);
    assert_passes(&after_fix(&cluster, "gateway"), django.port, HOST);

    cluster.add(&backend("ingress").health_check(json!({"requestPath": "/ready"})));
    assert_faults(&cluster, "ingress", &["probe-only-header"]);
    assert_says(&cluster, "ingress", &["400 Bad Request", "Host", "ALLOWED_HOSTS"]);

    // A BackendConfig mends the path of a stale check, and cannot give it the Host.
    cluster.add(&backend("stale"));
    assert_says(&cluster, "stale", &["stale-check", "ALLOWED_HOSTS", "is not enough"]);

    // The change to the app that the report asks for.
    let mended = App::django(&[("ALLOWED_HOSTS", &format!("{HOST},{POD_ADDRESS}"))]);
    let backend = Backend { app: Some(mended.port), ..backend("ingress") };
    cluster.add(&backend.health_check(json!({"requestPath": "/ready"})).healthy());
    cluster.check(&["deploy/ingress"]).success();
}

#[test]
fn a_redirect_to_https_is_traced_to_the_probes_header() {
    let mut cluster = Cluster::start();
    let settings = [("ALLOWED_HOSTS", "*"), ("SECURE", "1")];
    let backend = |app: &App| {
        let backend = Backend::unhealthy("web", app.port).probed("/ready");
        backend
            .probe_header("X-Forwarded-Proto", "https")
            .health_check(json!({"requestPath": "/ready"}))
    };
    let django = App::django(&settings);
    cluster.add(&backend(&django));
    assert_faults(&cluster, "web", &["probe-only-header"]);
    let advice = "/ready answer without X-Forwarded-Proto: exempt it from the redirect to HTTPS";
    assert_says(&cluster, "web", &["301 Moved Permanently", "X-Forwarded-Proto", advice]);

    let mended = App::django(&[settings[0], settings[1], ("EXEMPT", "^ready$")]);
    cluster.add(&backend(&mended).healthy());
    cluster.check(&["deploy/web"]).success();
}

#[test]
fn tls_a_204_and_a_slow_answer_each_get_a_fix_that_passes() {
    let mut cluster = Cluster::start();
    let (_nginx, tls_port) = nginx_with_tls();
    let express = App::express();

    cluster.add(&Backend::unhealthy("tls", tls_port));
    assert_eq!(faults(&cluster.backend("tls"))[0], "protocol-mismatch verified");
    assert_eq!(after_fix(&cluster, "tls")["lb_check"]["protocol"], "HTTPS");

    cluster.add(&Backend::unhealthy("empty", express.port).probed("/empty"));
    assert_faults(&cluster, "empty", &["status-mismatch verified"]);
    assert_says(&cluster, "empty", &["204 No Content", "requestPath: /ready"]);
    assert_passes(&after_fix(&cluster, "empty"), express.port, POD_ADDRESS);
    // No finding then leads back to the path that failed.
    assert_faults(&cluster, "empty", &[]);

    let mut slow = Backend::unhealthy("slow", express.port).probed("/slow");
    slow.probe["timeoutSeconds"] = 10.into();
    cluster.add(
        &slow.health_check(json!({"requestPath": "/slow", "timeoutSec": 1, "checkIntervalSec": 2})),
    );
    assert_faults(&cluster, "slow", &["slow-check verified"]);
    let fixed = after_fix(&cluster, "slow");
    assert!(
        faults(&fixed).is_empty() && fixed.to_string().contains("Wait ten minutes"),
        "{fixed:#}"
    );
}

#[test]
fn a_missing_proxy_header_and_a_tls_alert_are_named() {
    let mut cluster = Cluster::start();
    let cases = [
        ("proxied", "proxy_protocol; return 200", "HTTP", "only after a PROXY header"),
        ("named", "ssl; ssl_reject_handshake on", "HTTPS", "server name (SNI)"),
    ];
    for (name, listen, protocol, cause) in cases {
        let port = free_port();
        let _nginx = Nginx::start(port, &format!("server {{ listen 127.0.0.1:{port} {listen}; }}"));
        let backend = Backend {
            probe: json!({"tcpSocket": {"port": PORT}}),
            ..Backend::unhealthy(name, port)
        };
        cluster.add(&backend.health_check(json!({"type": protocol, "requestPath": "/up"})));
        assert_says(&cluster, name, &[cause]);
    }
}

#[test]
fn a_grpc_probe_becomes_a_gateways_check() {
    let mut cluster = Cluster::start();
    let etcd = Etcd::start();
    let backend = Backend::unhealthy("etcd", etcd.port).behind_gateway();
    cluster.add(&Backend { probe: json!({"grpc": {"port": PORT}}), ..backend });
    assert_says(&cluster, "etcd", &["SERVING", "type: GRPC", VERIFIED]);
    assert_eq!(after_fix(&cluster, "etcd")["probes"][0]["protocol"], "GRPC");
}

#[test]
fn a_port_with_nothing_behind_it_is_named() {
    let mut cluster = Cluster::start();
    let dead = Backend { app: None, ..Backend::unhealthy("dead", 0) };
    cluster.add(&Backend { is_ready: false, ..dead.clone().probed("/ready") });
    assert_faults(&cluster, "dead", &["wrong-target-port"]);
    assert_says(&cluster, "dead", &["port 8080, and nothing listens there"]);

    // The kubelet reaches it, so it listens on the pod's address alone, where no port-forward goes.
    cluster.add(&Backend { name: "bound", ..dead }.probed("/ready").healthy());
    cluster.check(&["deploy/bound"]).success();
}

#[test]
fn a_pod_that_turns_probelens_away_does_not_disprove_a_fix() {
    let mut cluster = Cluster::start();
    let express = App::express();
    cluster.add(&Backend::unhealthy("web", express.port).probed("/ready").behind_gateway());
    // A second pod of the same Deployment, with nothing on its loopback address.
    cluster.add(&Backend { app: None, ..Backend::unhealthy("other", 0) }.probed("/ready"));
    cluster.api.kubectl(&["label", "-n", "shop", "pod/other-0", "--overwrite", "app=web"]);
    let owner = r#"[{"op": "replace", "path": "/metadata/ownerReferences/0/name", "value": "web-5d8f7c9b6d"}]"#;
    cluster.api.kubectl(&["patch", "-n", "shop", "pod/other-0", "--type=json", "-p", owner]);

    // It does keep the fix from being verified, which takes a pass on every pod.
    assert_faults(&cluster, "web", &["status-mismatch"]);
    assert!((1..=3).contains(&cluster.forwards_to("other")));
    let report = unwrapped(&cluster.check(&["deploy/web"]).stdout);
    assert!(report.contains("requestPath: /ready") && !report.contains("not enough"), "{report}");
}

#[test]
fn an_app_that_only_a_port_forward_reaches_listens_on_localhost() {
    let mut cluster = Cluster::start();
    let express = App::express();
    let backend = Backend::unhealthy("web", express.port).probed("/ready");
    cluster.add(
        &Backend { is_ready: false, ..backend }.health_check(json!({"requestPath": "/ready"})),
    );
    let refusal = format!("dial tcp {POD_ADDRESS}:{PORT}: connect: connection refused");
    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": "web-0.1", "namespace": "shop"},
        "involvedObject": {"kind": "Pod", "name": "web-0", "namespace": "shop"},
        "type": "Warning", "reason": "Unhealthy", "message": format!("Readiness probe failed: {refusal}"),
    });
    // The BackendConfig is newer than Google's report can be.
    assert_eq!(cluster.check(&["deploy/web"]).code, 3);
    cluster.api.apply(&event.to_string());
    assert_faults(&cluster, "web", &["not-listening"]);
    assert_eq!(cluster.backend("web")["findings"][0]["reason"], "localhost-only");
}

#[test]
fn a_failed_question_beside_a_healthy_report_is_neither_a_finding_nor_an_all_clear() {
    let mut cluster = Cluster::start();
    let express = App::express();
    cluster.add(&Backend::unhealthy("web", express.port).healthy());
    let finished = cluster.check(&["svc/web"]);
    assert_eq!(finished.code, 3, "{finished:#?}");
    assert!(unwrapped(&finished.stdout).contains("last reported HEALTHY"), "{finished:#?}");
}

#[test]
fn a_healthy_app_gives_exit_0_for_three_requests() {
    let mut cluster = Cluster::start();
    let express = App::express();
    cluster.add(&Backend::unhealthy("web", express.port).probed("/ready").healthy());
    cluster.check(&["--probe=never"]).success();
    assert_eq!(cluster.forwards_to("web"), 0);
    cluster.check(&[]).success();
    assert_eq!(cluster.forwards_to("web"), 3, "the check, the probe and a user's request");
    for flags in [["--probe", "always"], ["svc", "web"], ["pod", "web-0"], ["deployment", "web"]] {
        let report = cluster.check(&flags).success();
        assert!(report.contains("200 OK"), "{report}");
    }
}

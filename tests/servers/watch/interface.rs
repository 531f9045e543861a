//! The names that `watch` was released with. Anything may be added beside them.

use serde_json::json;

use super::{deploy_shop, install, report_health, start_watch, wait_for_backend};
use crate::cluster::apiserver::ApiServer;
use crate::support::agent::Agent;
use crate::support::names::{assert_kept, key_paths};
use crate::support::process::free_port;
use crate::support::{http, wait_until};

const STATUS_KEYS: [(&str, &str); 4] = [
    ("", "backends gaps is_loading stale_since sources"),
    (
        "backends[].",
        "namespace service port controller workloads frontends verdict reason since summary lb_path
         probe_path findings notes",
    ),
    ("backends[].findings[].", "code severity message fix"),
    ("sources[].", "kind name error"),
];

const BACKEND_LABELS: &str = "target_namespace target_service service_port target_workload";

/// Each gauge about a backend, with its labels beyond those of the backend.
const BACKEND_METRICS: [(&str, &str); 3] = [
    ("probelens_backend_verdict", "verdict reason stage"),
    ("probelens_backend_finding", "finding finding_severity"),
    ("probelens_backend_info", "frontend controller lb_path probe_path"),
];

fn watch_failing_backend(api: &ApiServer) -> Agent {
    deploy_shop(api, free_port());
    report_health(api, "UNHEALTHY");
    let watch = start_watch(&install(api), &["--probe=never"]);
    wait_for_backend(&watch, "failing", "lb-failing");
    watch
}

#[test]
fn the_routes_keys_and_metrics_keep_their_names() {
    let api = ApiServer::start();
    let watch = watch_failing_backend(&api);
    for route in ["/", "/metrics", "/status", "/healthz"] {
        assert_eq!(http::get(watch.port, route).status, 200, "{route}");
    }

    let paths = key_paths(&watch.status());
    for (parent, released) in STATUS_KEYS {
        assert_kept(parent, released, paths.iter().filter_map(|path| path.strip_prefix(parent)));
    }

    let text = http::get(watch.port, "/metrics").body;
    let metrics = watch.metrics();
    for (name, labels) in BACKEND_METRICS {
        assert!(text.contains(&format!("# TYPE {name} gauge\n")), "no gauge {name} in {text}");
        let samples = metrics.matching(name, &[]);
        let present = samples.iter().flat_map(|sample| sample.labels.keys());
        assert_kept(name, &format!("{BACKEND_LABELS} {labels}"), present);
    }
    let info = [("frontend", "ingress/front"), ("controller", "gke-ingress")];
    assert_eq!(metrics.sum("probelens_backend_info", &info), 1.0, "{text}");
    let names = metrics.0.iter().map(|sample| &sample.name);
    assert_kept("/metrics", "probelens_source_up probelens_build_info", names);
}

/// `not-judged` needs a missing permission, and `awaiting-load-balancer` a fix. The tests of those
/// hold their names.
#[test]
fn the_verdicts_and_the_events_keep_their_names() {
    let api = ApiServer::start();
    let watch = watch_failing_backend(&api);
    let wait_for_event = |reason: &str| {
        let selector = format!("--field-selector=source=probelens,reason={reason}");
        wait_until(reason, || {
            !api.kubectl(&["get", "events", "-A", "-oname", &selector]).is_empty()
        });
    };
    let wait_for_verdict = |verdict: &str, reason: &str| {
        wait_for_backend(&watch, verdict, reason);
        let labels = [("verdict", verdict), ("reason", reason)];
        assert_eq!(watch.metrics().sum("probelens_backend_verdict", &labels), 1.0);
    };
    wait_for_event("LbFailing");

    report_health(&api, "HEALTHY");
    wait_for_verdict("ok", "");
    wait_for_event("BackendHealthy");

    let sync_error = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": "front.1", "namespace": "shop"},
        "involvedObject": {"kind": "Ingress", "name": "front", "namespace": "shop"},
        "type": "Warning", "reason": "Sync", "message": "Error syncing to GCP: quota exceeded",
        "lastTimestamp": jiff::Timestamp::now(),
    });
    api.apply(&sync_error.to_string());
    wait_for_verdict("unknown", "sync-error");
    api.kubectl(&["delete", "-n", "shop", "event/front.1"]);

    // An ALB reads no probe, so it checks `/`.
    let to_alb = [
        "kubernetes.io/ingress.class=alb",
        "alb.ingress.kubernetes.io/target-type=ip",
        "ingress.kubernetes.io/backends-",
    ];
    api.kubectl(
        &[&["annotate", "-n", "shop", "ingress/front", "--overwrite"], &to_alb[..]].concat(),
    );
    wait_for_verdict("at-risk", "path-mismatch");
}

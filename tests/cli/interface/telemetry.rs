//! Routes, metrics with their labels, and the variables of the OTLP export.

use super::assert_kept;
use crate::support::access_log::AccessLog;
use crate::support::agent::Agent;
use crate::support::http::{self, GOOGLE_HC, KUBE_PROBE};
use crate::support::otlp::{Export, accept, collector, labels, receive};
use crate::support::process::free_port;
use crate::support::{repository_file, wait_until};

const POD_LABELS: &str = "target_namespace target_pod target_workload";

/// Each metric about a pod, with its type and its labels beyond those of the pod.
const POD_METRICS: [(&str, &str, &str); 9] = [
    ("requests_total", "counter", "prober path code target_container target_port"),
    ("check_passing", "gauge", "prober path target_container target_port"),
    ("last_status_code", "gauge", "prober path target_container target_port"),
    ("last_request_timestamp_seconds", "gauge", "prober path target_container target_port"),
    ("request_duration_seconds", "histogram", "prober le"),
    ("divergence", "gauge", "prober kind"),
    ("finding", "gauge", "finding finding_severity prober lb_path probe_path"),
    ("target_verdict", "gauge", "verdict reason"),
    ("series_dropped_total", "counter", ""),
];

const OWN_METRICS: [(&str, &str, &str); 12] = [
    ("source_up", "gauge", "source"),
    ("lines_read_total", "counter", ""),
    ("lines_not_understood_total", "counter", ""),
    ("lines_skipped_total", "counter", "reason"),
    ("bytes_skipped_total", "counter", ""),
    ("observations_dropped_total", "counter", ""),
    ("otlp_failures_total", "counter", ""),
    ("build_info", "gauge", "version"),
    ("proxy_upstream_up", "gauge", "target_port"),
    ("proxy_connections", "gauge", "target_port"),
    ("proxy_failures_total", "counter", "target_port reason"),
    ("proxy_unread_connections_total", "counter", "target_port"),
];

/// Checks in a log that names their container.
fn container_log() -> String {
    let line = |agent, path, status| {
        let line = crate::support::access_log::line(agent, path, status);
        format!("[pod/web-0/app] {line}")
    };
    (line(KUBE_PROBE, "/ready", 200) + &line(GOOGLE_HC, "/", 302)).repeat(6)
}

#[test]
fn every_metric_keeps_its_type_and_labels() {
    let log = AccessLog::new();
    log.append(container_log());
    let app = Agent::start(&["--log", &log.path()]);
    let proxy_port = free_port();
    let route = format!("127.0.0.1:{proxy_port}=127.0.0.1:{}", app.port);
    let collector = format!("http://127.0.0.1:{}", app.port);
    let agent = Agent::with_env(
        &["--log", &log.path(), "--proxy", &route, "--target-namespace=shop"],
        &[("OTEL_EXPORTER_OTLP_ENDPOINT", &collector)],
    );
    // Only the proxy knows a check's port and duration.
    wait_until("a check through the proxy", || {
        http::try_get_as(GOOGLE_HC, proxy_port, "/healthz");
        agent.metrics().sum("probelens_request_duration_seconds_count", &[]) > 2.0
    });

    let text = http::get(agent.port, "/metrics").body;
    let metrics = agent.metrics();
    let assert_metric = |name: &str, kind: &str, labels: &str| {
        let name = format!("probelens_{name}");
        assert!(text.contains(&format!("# TYPE {name} {kind}\n")), "no {kind} {name} in {text}");
        let series = if kind == "histogram" { format!("{name}_bucket") } else { name };
        let samples = metrics.matching(&series, &[]);
        assert_kept(&series, labels, samples.iter().flat_map(|sample| sample.labels.keys()));
    };
    for (name, kind, labels) in POD_METRICS {
        assert_metric(name, kind, &format!("{POD_LABELS} {labels}"));
    }
    for (name, kind, labels) in OWN_METRICS {
        assert_metric(name, kind, labels);
    }
    if cfg!(target_os = "linux") {
        let released = "process_cpu_seconds_total process_resident_memory_bytes";
        assert_kept("/metrics", released, metrics.0.iter().map(|sample| &sample.name));
    }
}

#[test]
fn every_route_answers() {
    let log = AccessLog::new();
    let agent = Agent::start(&["--log", &log.path()]);
    for route in ["/", "/metrics", "/status", "/healthz"] {
        assert_eq!(http::get(agent.port, route).status, 200, "{route}");
    }
}

#[test]
fn the_otlp_variables_shape_the_export_in_both_forms() {
    for (prefix, path) in
        [("OTEL_EXPORTER_OTLP", "/v1/metrics"), ("OTEL_EXPORTER_OTLP_METRICS", "/")]
    {
        let (listener, url) = collector("http");
        let url = url + "/";
        let options = [
            ("ENDPOINT", url.as_str()),
            ("HEADERS", "team=payments"),
            ("PROTOCOL", "http/protobuf"),
            ("COMPRESSION", "gzip"),
        ]
        .map(|(option, value)| (format!("{prefix}_{option}"), value));
        let mut env: Vec<_> = options.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        env.extend([
            ("OTEL_METRIC_EXPORT_INTERVAL", "100"),
            ("OTEL_SERVICE_NAME", "own-name"),
            ("OTEL_RESOURCE_ATTRIBUTES", "own-key=1"),
        ]);
        let log = AccessLog::new();
        let _agent = Agent::with_env(&["--log", &log.path()], &env);

        let Export { head, metrics } = receive(accept(&listener));
        assert!(head.starts_with(&format!("POST {path} ")) && head.contains("team: payments"));
        assert!(head.contains("content-encoding: gzip"), "{head}");
        let resource = labels(&metrics.resource.unwrap().attributes);
        assert_eq!([&resource["service.name"], &resource["own-key"]], ["own-name", "1"]);
    }
}

#[test]
fn the_otlp_variables_turn_the_export_off() {
    for switch in [("OTEL_SDK_DISABLED", "true"), ("OTEL_METRICS_EXPORTER", "none")] {
        let log = AccessLog::new();
        let endpoint = format!("http://127.0.0.1:{}", free_port());
        let env = [("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.as_str()), switch];
        let metrics = Agent::with_env(&["--log", &log.path()], &env).metrics();
        assert!(metrics.matching("probelens_otlp_failures_total", &[]).is_empty(), "{switch:?}");
    }
}

/// Their effects take a slow collector and a TLS one, which the tests of the export have.
#[test]
fn the_remaining_otlp_variables_stay_in_the_manual() {
    let manual = std::fs::read_to_string(repository_file("docs/metrics.md")).unwrap();
    let released = "OTEL_EXPORTER_OTLP_TIMEOUT OTEL_EXPORTER_OTLP_CERTIFICATE";
    assert_kept("the manual", released, manual.split('`'));
}

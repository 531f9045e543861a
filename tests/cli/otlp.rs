//! The OTLP export.

use std::io::Write;
use std::net::TcpListener;
use std::sync::Arc;

use opentelemetry_proto::tonic::collector::metrics::v1::{
    ExportMetricsPartialSuccess, ExportMetricsServiceResponse,
};
use prost::Message;

use crate::support::access_log::{AccessLog, checks};
use crate::support::agent::Agent;
use crate::support::otlp::{accept, collector, labels, receive, samples};
use crate::support::{http, wait_until};

const OFTEN: (&str, &str) = ("OTEL_METRIC_EXPORT_INTERVAL", "100");

#[test]
fn the_export_on_exit_equals_the_metrics_page() {
    let ((listener, url), log) = (collector("http"), AccessLog::new());
    log.append("");
    let mut agent = Agent::with_env(
        &["--log", &log.path(), "--target-namespace=shop", "--target-pod=web-0"],
        &[
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &url),
            ("OTEL_METRIC_EXPORT_INTERVAL", "3600000"),
            ("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20hunter2"),
            ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
            ("OTEL_RESOURCE_ATTRIBUTES", "k8s.node.name=node%2D1"),
        ],
    );
    let timed = |ms| {
        format!(
            r#"{{"method":"GET","path":"/timed","status":302,"user_agent":"GoogleHC/1.0","duration_ms":{ms}}}"#
        )
    };
    log.append(checks("/", 302) + &timed(3) + "\n" + &timed(700) + "\n");
    agent.wait_for_count("probelens_lines_read_total", &[], 8);
    let mut scraped = agent.metrics();
    assert_eq!(scraped.sum("probelens_request_duration_seconds_count", &[]), 2.0);

    agent.process.signal(rustix::process::Signal::TERM);
    let export = receive(accept(&listener));
    let mut pushed = samples(&export);
    // These move between any two looks.
    for sample in
        scraped.0.iter_mut().chain(&mut pushed.0).filter(|s| s.name.starts_with("process_"))
    {
        sample.value = 0.0;
    }
    assert_eq!(pushed.0, scraped.0);

    assert!(export.head.starts_with("POST /v1/metrics "), "{}", export.head);
    assert!(export.head.contains("authorization: Bearer hunter2"), "{}", export.head);
    let resource = labels(&export.metrics.resource.unwrap().attributes);
    let named = ["service.name", "k8s.namespace.name", "k8s.pod.name", "k8s.node.name"];
    assert_eq!(named.map(|key| resource[key].as_str()), ["probelens", "shop", "web-0", "node-1"]);
    assert!(agent.process.wait().success() && !agent.process.output().contains("hunter2"));
}

#[test]
fn over_tls_an_expired_series_stops() {
    let ((listener, url), log) = (collector("https"), AccessLog::new());
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    std::fs::write(log.beside("ca.pem"), identity.cert.pem()).unwrap();
    let key = identity.signing_key.serialize_der().try_into().unwrap();
    #[expect(deprecated, reason = "only one provider is built in")]
    let config = rustls::ServerConfig::builder().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![identity.cert.der().clone()], key).unwrap());
    let findings_in_next_export = || {
        let tls = rustls::ServerConnection::new(config.clone()).unwrap();
        let export = receive(rustls::StreamOwned::new(tls, accept(&listener)));
        samples(&export).matching("probelens_finding", &[]).len()
    };

    log.append(checks("/ready", 503));
    let trusted = ("OTEL_EXPORTER_OTLP_CERTIFICATE", log.beside("ca.pem"));
    let env = [("OTEL_EXPORTER_OTLP_ENDPOINT", url.as_str()), (trusted.0, &trusted.1), OFTEN];
    let _agent = Agent::with_env(&["--log", &log.path()], &env);
    assert_eq!(findings_in_next_export(), 1);
    log.append(checks("/ready", 200));
    wait_until("the finding to leave the export", || findings_in_next_export() == 0);
}

#[test]
fn a_collector_that_never_answers_costs_no_check() {
    let ((_never_accepts, url), log) = (collector("http"), AccessLog::new());
    let env = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", url.as_str()),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "50"),
        OFTEN,
    ];
    let mut agent = Agent::with_env(&["--log", &log.path()], &env);
    wait_until("failed exports", || {
        agent.metrics().sum("probelens_otlp_failures_total", &[]) >= 3.0
    });
    log.append(checks("/ready", 200));
    agent.wait_for_count("probelens_requests_total", &[], 6);
    assert!(agent.process.terminate().success());
    assert_eq!(agent.process.output().matches("cannot export").count(), 1);
}

fn answer(listener: &TcpListener, status: &str, body: &[u8]) {
    let mut stream = accept(listener);
    http::read_request(&mut stream);
    let head = format!(
        "HTTP/1.1 {status}\r\ncontent-type: application/x-protobuf\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
}

#[test]
fn what_the_collector_rejects_is_counted_and_its_message_is_logged() {
    let (listener, url) = collector("http");
    let env = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", url.as_str()),
        ("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer hunter2"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "0"),
        OFTEN,
    ];
    let agent = Agent::with_env(&["--log", &AccessLog::new().path()], &env);

    let partial = ExportMetricsPartialSuccess {
        rejected_data_points: 7,
        error_message: "too many\nseries".to_owned(),
    };
    let response = ExportMetricsServiceResponse { partial_success: Some(partial) };
    answer(&listener, "200 OK", &response.encode_to_vec());
    agent.wait_for_count("probelens_otlp_rejected_points_total", &[], 7);

    // A google.rpc.Status with the code 16 and a message.
    answer(&listener, "401 Unauthorized", b"\x08\x10\x12\x12hunter2 is expired");
    agent.wait_for_count("probelens_otlp_failures_total", &[], 1);
    wait_until("the refusal", || agent.process.output().contains("Unauthorized: *** is expired"));
    let output = agent.process.output();
    assert!(output.lines().any(|line| line.contains("too many") && line.ends_with("series")));
}

#[test]
fn a_bad_variable_is_a_warning_and_never_an_exit() {
    let (listener, url) = collector("http");
    let log = AccessLog::new();
    let start = |env: &[(&str, &str)]| Agent::with_env(&["--log", &log.path()], env);

    let grpc = ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc");
    let agent = start(&[("OTEL_EXPORTER_OTLP_ENDPOINT", &url), grpc, OFTEN]);
    receive(accept(&listener));
    assert!(agent.process.output().contains("OTEL_EXPORTER_OTLP_PROTOCOL is ignored"));

    let agent = start(&[
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &url.replace("http", "https")),
        ("OTEL_EXPORTER_OTLP_CERTIFICATE", "/nonexistent"),
    ]);
    assert!(agent.process.output().contains("the OTLP export is off: cannot read /nonexistent"));
    assert_eq!(http::get(agent.port, "/healthz").status, 200);
}

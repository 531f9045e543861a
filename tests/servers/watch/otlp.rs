//! The OTLP export of `watch`. The collector is a stand-in that decodes with the official types.

use std::net::TcpListener;

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::metrics::v1::{metric, number_data_point};
use prost::Message;
use rustix::process::Signal;

use super::{deploy_shop, install, report_health, wait_for_backend};
use crate::cluster::apiserver::ApiServer;
use crate::support::agent::Agent;
use crate::support::{http, wait_for};

#[test]
fn the_export_holds_the_verdict_of_each_backend() {
    let api = ApiServer::start();
    deploy_shop(&api, 8080);
    report_health(&api, "HEALTHY");
    let collector = TcpListener::bind("127.0.0.1:0").unwrap();
    collector.set_nonblocking(true).unwrap();
    let url = format!("http://{}", collector.local_addr().unwrap());
    let variables = [
        ("KUBECONFIG", &*install(&api)),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &url),
        ("OTEL_METRIC_EXPORT_INTERVAL", "3600000"),
    ];
    let watch = Agent::of_command("watch", &["--probe=never"], &variables);
    wait_for_backend(&watch, "ok", "");

    watch.process.signal(Signal::TERM);
    let (mut stream, _) = wait_for("the export on exit", || collector.accept().ok());
    stream.set_nonblocking(false).unwrap();
    let (_, body) = http::read_request(&mut stream);
    let export = ExportMetricsServiceRequest::decode(body.as_slice()).unwrap();
    let metrics = &export.resource_metrics[0].scope_metrics[0].metrics;
    let verdicts = metrics.iter().find(|one| one.name == "probelens_backend_verdict").unwrap();
    let Some(metric::Data::Gauge(gauge)) = &verdicts.data else { panic!("{verdicts:?}") };
    let one = Some(number_data_point::Value::AsDouble(1.0));
    let point = gauge.data_points.iter().find(|point| point.value == one).unwrap();
    for (key, want) in [("target_service", "web"), ("verdict", "ok")] {
        let label = point.attributes.iter().find(|label| label.key == key).unwrap();
        assert_eq!(label.value.clone().unwrap().value, Some(Value::StringValue(want.into())));
    }
}

//! A stand-in for an OTLP collector, which decodes with the official message types.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::{ResourceMetrics, metric, number_data_point};
use prost::Message;

use super::metrics::{Metrics, Sample};
use super::{http, wait_for};

pub struct Export {
    pub head: String,
    pub metrics: ResourceMetrics,
}

pub fn collector(scheme: &str) -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("{scheme}://{}", listener.local_addr().unwrap());
    (listener, url)
}

pub fn accept(listener: &TcpListener) -> TcpStream {
    let (stream, _) = wait_for("an export", || listener.accept().ok());
    stream.set_nonblocking(false).unwrap();
    stream
}

pub fn receive(mut stream: impl Read + Write) -> Export {
    let (head, mut body) = http::read_request(&mut stream);
    stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").unwrap();
    if head.contains("content-encoding: gzip") {
        let packed = std::mem::take(&mut body);
        flate2::read::GzDecoder::new(packed.as_slice()).read_to_end(&mut body).unwrap();
    }
    let mut request = ExportMetricsServiceRequest::decode(body.as_slice()).unwrap();
    Export { head, metrics: request.resource_metrics.remove(0) }
}

pub fn labels(attributes: &[KeyValue]) -> BTreeMap<String, String> {
    let pair = |pair: &KeyValue| match pair.value.clone().unwrap().value.unwrap() {
        any_value::Value::StringValue(text) => (pair.key.clone(), text),
        other => panic!("{other:?}"),
    };
    attributes.iter().map(pair).collect()
}

/// The export as Prometheus would show it.
pub fn samples(export: &Export) -> Metrics {
    let mut samples = Vec::new();
    for metric in &export.metrics.scope_metrics[0].metrics {
        let mut push = |suffix: &str, labels, value| {
            samples.push(Sample { name: metric.name.clone() + suffix, labels, value });
        };
        let numbers = match metric.data.as_ref().unwrap() {
            metric::Data::Sum(sum) if metric.name.ends_with("_total") => &sum.data_points[..],
            metric::Data::Gauge(gauge) if !metric.name.ends_with("_total") => &gauge.data_points,
            metric::Data::Histogram(histogram) => {
                for point in &histogram.data_points {
                    let bounds = point.explicit_bounds.iter().map(f64::to_string);
                    let mut at_most = 0;
                    for (bound, count) in bounds.chain(["+Inf".into()]).zip(&point.bucket_counts) {
                        let mut labels = labels(&point.attributes);
                        labels.insert("le".into(), bound);
                        at_most += count;
                        push("_bucket", labels, at_most as f64);
                    }
                    push("_sum", labels(&point.attributes), point.sum.unwrap());
                    push("_count", labels(&point.attributes), point.count as f64);
                }
                &[]
            }
            other => panic!("{}: {other:?}", metric.name),
        };
        for point in numbers {
            let Some(number_data_point::Value::AsDouble(value)) = point.value else { panic!() };
            push("", labels(&point.attributes), value);
        }
    }
    Metrics(samples)
}

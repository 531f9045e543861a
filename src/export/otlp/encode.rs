//! Turns Prometheus metric families into an OTLP request.
//!
//! The SDK's instruments cannot drop a series or take a finished histogram, so the messages are
//! built directly from the one definition of the metrics.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};

use opentelemetry::KeyValue;
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::metrics::v1 as otlp;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::transform::common::tonic::Attributes;
use opentelemetry_sdk::resource::TelemetryResourceDetector;
use prometheus::proto::{Metric, MetricFamily, MetricType};

const CUMULATIVE: i32 = otlp::AggregationTemporality::Cumulative as i32;

/// Nanoseconds since the Unix epoch.
pub type Nanos = u64;

/// The time that a data point covers.
#[derive(Clone, Copy)]
struct Period {
    start: Nanos,
    end: Nanos,
}

#[derive(Debug)]
pub struct Encoder {
    resource: Resource,
    hasher: RandomState,
    /// When each series of the last export began, by its hash. One that expires and returns begins anew.
    starts: HashMap<u64, Nanos>,
    last_export: Nanos,
}

impl Encoder {
    pub fn new(attributes: BTreeMap<String, String>, now: Nanos) -> Self {
        let described = opentelemetry_sdk::Resource::builder_empty()
            .with_detector(Box::new(TelemetryResourceDetector))
            .with_attributes(attributes.into_iter().map(|(key, value)| KeyValue::new(key, value)))
            .build();
        let pairs = described.iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
        let resource = Resource { attributes: Attributes::from(pairs).0, ..Resource::default() };
        Self { resource, hasher: RandomState::new(), starts: HashMap::new(), last_export: now }
    }

    pub fn encode(&mut self, families: &[MetricFamily], now: Nanos) -> ExportMetricsServiceRequest {
        let known = std::mem::take(&mut self.starts);
        let mut period_of = |family: &MetricFamily, metric: &Metric| {
            let labels = metric.get_label().iter();
            let labels: Vec<_> = labels.map(|label| (label.name(), label.value())).collect();
            let series = self.hasher.hash_one((family.name(), labels));
            let start = known.get(&series).copied().unwrap_or(self.last_export);
            self.starts.insert(series, start);
            Period { start, end: now }
        };
        let metrics = families.iter().map(|family| encode(family, &mut period_of)).collect();
        self.last_export = now;

        let scope = InstrumentationScope {
            name: "probelens".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            ..InstrumentationScope::default()
        };
        let scope = otlp::ScopeMetrics { scope: Some(scope), metrics, ..Default::default() };
        ExportMetricsServiceRequest {
            resource_metrics: vec![otlp::ResourceMetrics {
                resource: Some(self.resource.clone()),
                scope_metrics: vec![scope],
                ..Default::default()
            }],
        }
    }
}

fn encode(
    family: &MetricFamily,
    period_of: &mut impl FnMut(&MetricFamily, &Metric) -> Period,
) -> otlp::Metric {
    let points = family.get_metric().iter().map(|metric| (metric, period_of(family, metric)));
    let data = match family.get_field_type() {
        MetricType::HISTOGRAM => otlp::metric::Data::Histogram(otlp::Histogram {
            data_points: points.map(|(metric, period)| histogram(metric, period)).collect(),
            aggregation_temporality: CUMULATIVE,
        }),
        MetricType::COUNTER => otlp::metric::Data::Sum(otlp::Sum {
            data_points: points
                .map(|(metric, period)| number(metric, metric.get_counter().get_value(), period))
                .collect(),
            aggregation_temporality: CUMULATIVE,
            is_monotonic: true,
        }),
        _ => otlp::metric::Data::Gauge(otlp::Gauge {
            data_points: points
                .map(|(metric, period)| number(metric, metric.get_gauge().get_value(), period))
                .collect(),
        }),
    };
    // No unit is set, so that no converter adds a suffix and the alert rules fit both exports.
    otlp::Metric {
        name: family.name().into(),
        description: family.help().into(),
        data: Some(data),
        ..Default::default()
    }
}

fn number(metric: &Metric, value: f64, period: Period) -> otlp::NumberDataPoint {
    otlp::NumberDataPoint {
        attributes: attributes(metric).0,
        start_time_unix_nano: period.start,
        time_unix_nano: period.end,
        value: Some(otlp::number_data_point::Value::AsDouble(value)),
        ..Default::default()
    }
}

fn histogram(metric: &Metric, period: Period) -> otlp::HistogramDataPoint {
    let histogram = metric.get_histogram();
    let buckets = histogram.get_bucket();
    let count = histogram.get_sample_count();
    // Prometheus's buckets are cumulative, and OTLP's are not.
    let at_most = || buckets.iter().map(|bucket| bucket.cumulative_count());
    let counts = at_most().chain([count]).zip([0].into_iter().chain(at_most()));
    otlp::HistogramDataPoint {
        attributes: attributes(metric).0,
        start_time_unix_nano: period.start,
        time_unix_nano: period.end,
        count,
        sum: Some(histogram.get_sample_sum()),
        bucket_counts: counts.map(|(upper, lower)| upper.saturating_sub(lower)).collect(),
        explicit_bounds: buckets.iter().map(|bucket| bucket.upper_bound()).collect(),
        ..Default::default()
    }
}

fn attributes(metric: &Metric) -> Attributes {
    let labels = metric.get_label().iter();
    labels.map(|label| KeyValue::new(label.name().to_owned(), label.value().to_owned())).into()
}

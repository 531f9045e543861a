//! Builds Prometheus's metric families from plain samples.

use std::collections::BTreeMap;

use prometheus::proto::{
    Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType,
};

pub type MetricLabels = Vec<(&'static str, String)>;
pub type Sample = (MetricLabels, f64);

/// How two samples with the same labels become one.
type Merge = fn(f64, f64) -> f64;

pub struct HistogramSeries {
    pub labels: MetricLabels,
    pub count: u64,
    pub sum: f64,
    /// Each bucket's upper bound, and how many values were no larger.
    pub at_most: Vec<(f64, u64)>,
}

pub fn counter(name: &str, help: &str, samples: Vec<Sample>) -> MetricFamily {
    let metrics = merged(samples, |one, other| one + other).map(|(mut metric, value)| {
        let mut counter = Counter::default();
        counter.set_value(value);
        metric.set_counter(counter);
        metric
    });
    family(name, help, MetricType::COUNTER, metrics.collect())
}

pub fn gauge(name: &str, help: &str, merge: Merge, samples: Vec<Sample>) -> MetricFamily {
    let metrics = merged(samples, merge).map(|(mut metric, value)| {
        let mut gauge = Gauge::default();
        gauge.set_value(value);
        metric.set_gauge(gauge);
        metric
    });
    family(name, help, MetricType::GAUGE, metrics.collect())
}

pub fn histogram(name: &str, help: &str, series: Vec<HistogramSeries>) -> MetricFamily {
    let bucket = |(bound, count)| {
        let mut bucket = Bucket::default();
        bucket.set_upper_bound(bound);
        bucket.set_cumulative_count(count);
        bucket
    };
    let metrics = series.into_iter().map(|series| {
        let mut histogram = Histogram::default();
        histogram.set_sample_count(series.count);
        histogram.set_sample_sum(series.sum);
        histogram.set_bucket(series.at_most.into_iter().map(bucket).collect());
        let mut metric = metric(series.labels);
        metric.set_histogram(histogram);
        metric
    });
    family(name, help, MetricType::HISTOGRAM, metrics.collect())
}

fn merged(samples: Vec<Sample>, merge: Merge) -> impl Iterator<Item = (Metric, f64)> {
    let mut unique = BTreeMap::new();
    for (labels, value) in samples {
        unique.entry(labels).and_modify(|known| *known = merge(*known, value)).or_insert(value);
    }
    unique.into_iter().map(|(labels, value)| (metric(labels), value))
}

fn metric(mut labels: MetricLabels) -> Metric {
    labels.sort();
    let pair = |(name, value): (&str, String)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.to_owned());
        pair.set_value(value);
        pair
    };
    Metric::from_label(labels.into_iter().map(pair).collect())
}

fn family(name: &str, help: &str, kind: MetricType, metrics: Vec<Metric>) -> MetricFamily {
    let mut family = MetricFamily::default();
    family.set_name(name.to_owned());
    family.set_help(help.to_owned());
    family.set_field_type(kind);
    family.set_metric(metrics);
    family
}

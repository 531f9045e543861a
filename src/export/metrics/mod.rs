//! Every metric, defined once for Prometheus and OTLP.
//!
//! They are made afresh from a snapshot, so a series ends when its subject does.

mod backends;
mod family;
mod pods;

use prometheus::Registry;
use prometheus::proto::MetricFamily;

use crate::daemon::watch::ClusterMonitor;
use crate::daemon::{Monitor, SourceStatus};

pub fn of_agent(monitor: &Monitor) -> Vec<MetricFamily> {
    let snapshot = monitor.snapshot();
    with_own_metrics(pods::families(&snapshot), &snapshot.sources, &monitor.counters.registry)
}

pub fn of_cluster(monitor: &ClusterMonitor) -> Vec<MetricFamily> {
    let snapshot = monitor.snapshot();
    with_own_metrics(backends::families(&snapshot), &snapshot.sources, &monitor.registry)
}

/// Adds the metrics about probelens itself, and leaves out the families with no series.
fn with_own_metrics(
    mut families: Vec<MetricFamily>,
    sources: &[SourceStatus],
    registry: &Registry,
) -> Vec<MetricFamily> {
    let sample = |source: &SourceStatus| {
        (vec![("source", label_value(source.kind))], f64::from(source.error.is_none()))
    };
    families.push(family::gauge(
        "probelens_source_up",
        "1 if every source of this kind works, else 0. /status gives the cause.",
        f64::min,
        sources.iter().map(sample).collect(),
    ));
    families.extend(registry.gather());
    families.retain(|family| !family.get_metric().is_empty());
    families
}

fn label_value(value: impl Into<&'static str>) -> String {
    value.into().to_owned()
}

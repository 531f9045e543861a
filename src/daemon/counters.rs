//! The metrics about probelens itself.

use prometheus::{IntCounter, IntCounterVec, IntGauge, Opts, Registry};

use crate::decode::logs::ReadCounts;
use crate::sources::register;

#[derive(Debug)]
pub struct Counters {
    /// Sources register their own metrics here too.
    pub registry: Registry,
    lines: IntCounter,
    not_understood: IntCounter,
    overlong_lines: IntCounter,
    invalid_lines: IntCounter,
    skipped_bytes: IntCounter,
    dropped_observations: IntCounter,
}

impl Counters {
    pub fn new() -> prometheus::Result<Self> {
        let registry = process_registry()?;
        let counter = |name, help| register(&registry, IntCounter::new(name, help)?);

        let skipped = Opts::new("probelens_lines_skipped_total", "Log lines skipped, by reason.");
        let skipped = register(&registry, IntCounterVec::new(skipped, &["reason"])?)?;
        Ok(Self {
            lines: counter("probelens_lines_read_total", "Log lines read.")?,
            not_understood: counter(
                "probelens_lines_not_understood_total",
                "Log lines that name a checker but hold no request that could be read.",
            )?,
            overlong_lines: skipped.get_metric_with_label_values(&["too-long"])?,
            invalid_lines: skipped.get_metric_with_label_values(&["not-text"])?,
            skipped_bytes: counter(
                "probelens_bytes_skipped_total",
                "Bytes of skipped lines, and of rotated files given up unread.",
            )?,
            dropped_observations: counter(
                "probelens_observations_dropped_total",
                "Requests not judged, because a queue or the table of pods was full.",
            )?,
            registry,
        })
    }

    pub(super) fn add_lines(&self, counts: ReadCounts) {
        self.lines.inc_by(counts.lines);
        self.not_understood.inc_by(counts.not_understood);
        self.overlong_lines.inc_by(counts.overlong_lines);
        self.invalid_lines.inc_by(counts.invalid_lines);
        self.skipped_bytes.inc_by(counts.skipped_bytes);
    }

    pub(super) fn drop_observations(&self, count: u64) {
        self.dropped_observations.inc_by(count);
    }
}

/// A registry with the metrics that every long-running command has.
pub(super) fn process_registry() -> prometheus::Result<Registry> {
    let registry = Registry::new();
    let build = Opts::new("probelens_build_info", "Always 1.")
        .const_label("version", env!("CARGO_PKG_VERSION"));
    register(&registry, IntGauge::with_opts(build)?)?.set(1);
    #[cfg(target_os = "linux")]
    registry.register(Box::new(prometheus::process_collector::ProcessCollector::for_self()))?;
    Ok(registry)
}

//! Every metric about a pod, defined once for Prometheus and OTLP.
//!
//! They are made afresh from a snapshot, so a series ends when its subject does.

use std::collections::BTreeMap;

use prometheus::proto::{
    Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType,
};

use crate::daemon::{Monitor, Snapshot};
use crate::model::findings::Severity;
use crate::model::observation::RequestPath;
use crate::model::probers::Role;
use crate::render::traffic::probe_path;
use crate::verdict::{Assessment, CheckRow, CodeCounts, DURATION_BUCKETS, Divergence, ProberRow};

pub(super) type Labels = Vec<(&'static str, String)>;

/// How two rows with the same labels become one sample.
pub(super) type Merge = fn(f64, f64) -> f64;

const SUM: Merge = |one, other| one + other;

/// All metrics, of pods and of probelens itself. None is empty.
pub fn gather(monitor: &Monitor) -> Vec<MetricFamily> {
    let mut families = of_snapshot(&monitor.snapshot());
    families.extend(monitor.counters.registry.gather());
    families.retain(|family| !family.get_metric().is_empty());
    families
}

fn of_snapshot(snapshot: &Snapshot) -> Vec<MetricFamily> {
    let each_pod = |samples: &dyn Fn(&Assessment) -> Vec<(Labels, f64)>| {
        let with_pod = |pod| {
            samples(pod).into_iter().map(move |(labels, value)| (pod_labels(pod, labels), value))
        };
        snapshot.targets.iter().flat_map(with_pod).collect::<Vec<_>>()
    };
    let skew = snapshot.clock_skew.as_secs_f64();
    let sources = snapshot
        .sources
        .iter()
        .map(|source| (vec![("source", word(source.kind))], f64::from(source.error.is_none())));
    vec![
        counter("probelens_requests_total", "Health checks seen.", each_pod(&requests)),
        gauge(
            "probelens_check_passing",
            "1 if the latest check passed by its prober's own rule, else 0.",
            f64::min,
            each_pod(&passing),
        ),
        gauge(
            "probelens_last_status_code",
            "The HTTP status of the latest check, where it had one.",
            f64::max,
            each_pod(&last_statuses),
        ),
        gauge(
            "probelens_last_request_timestamp_seconds",
            "When the check last came.",
            f64::max,
            each_pod(&|pod| last_requests(pod, skew)),
        ),
        durations(snapshot),
        gauge(
            "probelens_divergence",
            "1 if this load balancer and the readiness probe differ in this way, else 0.",
            f64::max,
            each_pod(&divergence),
        ),
        gauge("probelens_finding", "1 while the finding holds.", f64::max, each_pod(&findings)),
        gauge(
            "probelens_target_verdict",
            "1 for the current verdict.",
            f64::max,
            each_pod(&verdict),
        ),
        counter(
            "probelens_series_dropped_total",
            "Paths pushed out by others, past the limit on paths.",
            each_pod(&|pod| {
                vec![(
                    Vec::new(),
                    pod.probers.iter().map(|row| row.dropped_series).sum::<u64>() as f64,
                )]
            }),
        ),
        gauge(
            "probelens_source_up",
            "1 if every source of this kind works, else 0. /status gives the cause.",
            f64::min,
            sources.collect(),
        ),
    ]
}

fn requests(pod: &Assessment) -> Vec<(Labels, f64)> {
    let by_code = |labels: Labels, codes: &CodeCounts| {
        let sample = |(code, count): (Option<u16>, u64)| {
            let code = ("code", code.map_or("none".to_owned(), |code| code.to_string()));
            ([labels.clone(), vec![code]].concat(), count as f64)
        };
        codes.iter().map(sample).collect::<Vec<_>>()
    };
    let known = pod.checks.iter().filter_map(|c| Some(by_code(check_labels(c), c.codes.as_ref()?)));
    let other = pod.probers.iter().map(|row| {
        by_code(
            vec![("prober", row.prober.name.into()), ("path", "other".into())],
            &row.other_paths,
        )
    });
    known.chain(other).flatten().collect()
}

fn passing(pod: &Assessment) -> Vec<(Labels, f64)> {
    let current = pod.checks.iter().filter(|check| check.current);
    current.filter_map(|check| Some((check_labels(check), f64::from(check.passing?)))).collect()
}

fn last_statuses(pod: &Assessment) -> Vec<(Labels, f64)> {
    let current = pod.checks.iter().filter(|check| check.current);
    current.filter_map(|check| Some((check_labels(check), f64::from(check.status?)))).collect()
}

fn last_requests(pod: &Assessment, skew: f64) -> Vec<(Labels, f64)> {
    let sample = |check: &CheckRow| {
        Some((check_labels(check), check.last_seen?.as_millisecond() as f64 / 1000.0 + skew))
    };
    pod.checks.iter().filter_map(sample).collect()
}

fn divergence(pod: &Assessment) -> Vec<(Labels, f64)> {
    let balancers = pod.probers.iter().filter(|row| row.prober.role == Role::LoadBalancer);
    let samples = |&ProberRow { prober, .. }| {
        Divergence::ALL.map(|(divergence, kind)| {
            let holds = pod.findings.iter().any(|diagnosis| {
                diagnosis.prober == prober && diagnosis.divergence() == Some(divergence)
            });
            (vec![("prober", prober.name.into()), ("kind", kind.into())], f64::from(holds))
        })
    };
    balancers.flat_map(samples).collect()
}

fn findings(pod: &Assessment) -> Vec<(Labels, f64)> {
    let labels = pod.findings.iter().map(|diagnosis| {
        vec![
            ("finding", diagnosis.kind.code.into()),
            ("finding_severity", diagnosis.severity.to_string()),
            ("prober", diagnosis.prober.name.into()),
            ("lb_path", path_label(diagnosis.lb_path.as_ref())),
            ("probe_path", probe_path(diagnosis).unwrap_or_else(|| path_label(None))),
        ]
    });
    labels.map(|labels| (labels, 1.0)).collect()
}

fn verdict(pod: &Assessment) -> Vec<(Labels, f64)> {
    let worst = pod.findings.first().filter(|finding| finding.severity > Severity::Info);
    let reason = pod.reason.map(word).or(worst.map(|finding| finding.kind.code.into()));
    vec![(vec![("verdict", word(pod.verdict)), ("reason", reason.unwrap_or_default())], 1.0)]
}

fn durations(snapshot: &Snapshot) -> MetricFamily {
    let histogram = |pod, ProberRow { prober, durations, .. }: &ProberRow| {
        let bucket = |(bound, count)| {
            let mut bucket = Bucket::default();
            bucket.set_upper_bound(bound);
            bucket.set_cumulative_count(count);
            bucket
        };
        let mut histogram = Histogram::default();
        histogram.set_sample_count(durations.count);
        histogram.set_sample_sum(durations.seconds);
        histogram
            .set_bucket(DURATION_BUCKETS.into_iter().zip(durations.at_most).map(bucket).collect());
        let mut metric = metric(pod_labels(pod, vec![("prober", prober.name.into())]));
        metric.set_histogram(histogram);
        metric
    };
    let metrics = snapshot.targets.iter().flat_map(|pod| {
        pod.probers.iter().filter(|row| row.durations.count > 0).map(move |row| histogram(pod, row))
    });
    family(
        "probelens_request_duration_seconds",
        "How long the app took to answer a check, where the source knows.",
        MetricType::HISTOGRAM,
        metrics.collect(),
    )
}

fn pod_labels(pod: &Assessment, mut labels: Labels) -> Labels {
    labels.extend([
        ("target_namespace", pod.name.namespace().into()),
        ("target_pod", pod.name.pod().into()),
        // A pod with no known workload stands for itself, so that alerts can always name one.
        ("target_workload", pod.workload.as_deref().unwrap_or(pod.name.pod()).into()),
    ]);
    labels
}

fn check_labels(check: &CheckRow) -> Labels {
    let path = if check.codes.is_some() { path_label(check.path.as_ref()) } else { "other".into() };
    let mut labels = vec![("prober", check.prober.name.into()), ("path", path)];
    labels.extend(check.container.as_deref().map(|name| ("target_container", name.into())));
    labels.extend(check.port.map(|port| ("target_port", port.to_string())));
    labels
}

fn path_label(path: Option<&RequestPath>) -> String {
    path.map_or("none", RequestPath::as_str).to_owned()
}

fn word(value: impl Into<&'static str>) -> String {
    value.into().to_owned()
}

fn counter(name: &str, help: &str, samples: Vec<(Labels, f64)>) -> MetricFamily {
    let metrics = merged(samples, SUM).map(|(mut metric, value)| {
        let mut counter = Counter::default();
        counter.set_value(value);
        metric.set_counter(counter);
        metric
    });
    family(name, help, MetricType::COUNTER, metrics.collect())
}

pub(super) fn gauge(
    name: &str,
    help: &str,
    merge: Merge,
    samples: Vec<(Labels, f64)>,
) -> MetricFamily {
    let metrics = merged(samples, merge).map(|(mut metric, value)| {
        let mut gauge = Gauge::default();
        gauge.set_value(value);
        metric.set_gauge(gauge);
        metric
    });
    family(name, help, MetricType::GAUGE, metrics.collect())
}

fn merged(samples: Vec<(Labels, f64)>, merge: Merge) -> impl Iterator<Item = (Metric, f64)> {
    let mut unique = BTreeMap::new();
    for (labels, value) in samples {
        unique.entry(labels).and_modify(|known| *known = merge(*known, value)).or_insert(value);
    }
    unique.into_iter().map(|(labels, value)| (metric(labels), value))
}

fn metric(mut labels: Labels) -> Metric {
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

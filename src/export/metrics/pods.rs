//! The metrics of `run`, about each pod.

use crate::model::stages::Severity;
use prometheus::proto::MetricFamily;

use super::family::{self, MetricLabels, Sample, counter, gauge};
use super::label_value;
use crate::daemon::Snapshot;
use crate::model::observation::RequestPath;
use crate::model::probers::Role;
use crate::render::traffic::probe_path;
use crate::verdict::{Assessment, CheckRow, CodeCounts, DURATION_BUCKETS, Divergence, ProberRow};

pub fn families(snapshot: &Snapshot) -> Vec<MetricFamily> {
    let each_pod = |samples: &dyn Fn(&Assessment) -> Vec<Sample>| {
        let with_pod = |pod| {
            samples(pod).into_iter().map(move |(labels, value)| (pod_labels(pod, labels), value))
        };
        snapshot.targets.iter().flat_map(with_pod).collect::<Vec<_>>()
    };
    let skew = snapshot.clock_skew.as_secs_f64();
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
            each_pod(&dropped_series),
        ),
    ]
}

fn requests(pod: &Assessment) -> Vec<Sample> {
    let by_code = |labels: MetricLabels, codes: &CodeCounts| {
        let sample = |(code, count): (Option<u16>, u64)| {
            let code = ("code", code.map_or("none".to_owned(), |code| code.to_string()));
            ([labels.clone(), vec![code]].concat(), count as f64)
        };
        codes.iter().map(sample).collect::<Vec<_>>()
    };
    let known = pod
        .checks
        .iter()
        .filter_map(|check| Some(by_code(check_labels(check), check.codes.as_ref()?)));
    let other = pod.probers.iter().map(|row| {
        by_code(
            vec![("prober", row.prober.name.into()), ("path", "other".into())],
            &row.other_paths,
        )
    });
    known.chain(other).flatten().collect()
}

fn passing(pod: &Assessment) -> Vec<Sample> {
    let current = pod.checks.iter().filter(|check| check.current);
    current.filter_map(|check| Some((check_labels(check), f64::from(check.passing?)))).collect()
}

fn last_statuses(pod: &Assessment) -> Vec<Sample> {
    let current = pod.checks.iter().filter(|check| check.current);
    current.filter_map(|check| Some((check_labels(check), f64::from(check.status?)))).collect()
}

fn last_requests(pod: &Assessment, skew: f64) -> Vec<Sample> {
    let sample = |check: &CheckRow| {
        Some((check_labels(check), check.last_seen?.as_millisecond() as f64 / 1000.0 + skew))
    };
    pod.checks.iter().filter_map(sample).collect()
}

fn divergence(pod: &Assessment) -> Vec<Sample> {
    let balancers = pod.probers.iter().filter(|row| row.prober.role == Role::LoadBalancer);
    let samples = |&ProberRow { prober, .. }| {
        Divergence::ALL.map(|(divergence, kind)| {
            let holds = pod.findings.iter().any(|finding| {
                finding.symptom.checker() == prober && finding.divergence() == Some(divergence)
            });
            (vec![("prober", prober.name.into()), ("kind", kind.into())], f64::from(holds))
        })
    };
    balancers.flat_map(samples).collect()
}

fn findings(pod: &Assessment) -> Vec<Sample> {
    let labels = pod.findings.iter().map(|finding| {
        vec![
            ("finding", finding.rule.code.into()),
            ("finding_severity", finding.severity.to_string()),
            ("prober", finding.symptom.checker().name.into()),
            ("lb_path", path_label(finding.symptom.path.as_ref())),
            ("probe_path", probe_path(finding).unwrap_or_else(|| path_label(None))),
        ]
    });
    labels.map(|labels| (labels, 1.0)).collect()
}

fn verdict(pod: &Assessment) -> Vec<Sample> {
    let worst = pod.findings.first().filter(|finding| finding.severity > Severity::Info);
    let reason = pod.reason.map(label_value).or(worst.map(|finding| finding.rule.code.into()));
    vec![(vec![("verdict", label_value(pod.verdict)), ("reason", reason.unwrap_or_default())], 1.0)]
}

fn dropped_series(pod: &Assessment) -> Vec<Sample> {
    let dropped: u64 = pod.probers.iter().map(|row| row.dropped_series).sum();
    vec![(Vec::new(), dropped as f64)]
}

fn durations(snapshot: &Snapshot) -> MetricFamily {
    let mut series = Vec::new();
    for pod in &snapshot.targets {
        for ProberRow { prober, durations, .. } in &pod.probers {
            if durations.count > 0 {
                series.push(family::HistogramSeries {
                    labels: pod_labels(pod, vec![("prober", prober.name.into())]),
                    count: durations.count,
                    sum: durations.seconds,
                    at_most: DURATION_BUCKETS.into_iter().zip(durations.at_most).collect(),
                });
            }
        }
    }
    family::histogram(
        "probelens_request_duration_seconds",
        "How long the app took to answer a check, where the source knows.",
        series,
    )
}

fn pod_labels(pod: &Assessment, mut labels: MetricLabels) -> MetricLabels {
    labels.extend([
        ("target_namespace", pod.name.namespace().into()),
        ("target_pod", pod.name.pod().into()),
        // A pod with no known workload stands for itself, so that alerts can always name one.
        ("target_workload", pod.workload.as_deref().unwrap_or(pod.name.pod()).into()),
    ]);
    labels
}

fn check_labels(check: &CheckRow) -> MetricLabels {
    let path = if check.codes.is_some() { path_label(check.path.as_ref()) } else { "other".into() };
    let mut labels = vec![("prober", check.prober.name.into()), ("path", path)];
    labels.extend(check.container.as_deref().map(|name| ("target_container", name.into())));
    labels.extend(check.port.map(|port| ("target_port", port.to_string())));
    labels
}

fn path_label(path: Option<&RequestPath>) -> String {
    path.map_or("none", RequestPath::as_str).to_owned()
}

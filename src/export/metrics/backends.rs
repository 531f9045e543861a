//! The metrics of `watch`, about each backend.

use std::collections::BTreeSet;

use crate::check::PodReport;
use prometheus::proto::MetricFamily;

use super::family::{MetricLabels, gauge};
use super::label_value;
use crate::daemon::watch::{BackendStatus, ClusterSnapshot};

pub fn families(snapshot: &ClusterSnapshot) -> Vec<MetricFamily> {
    let mut verdicts = Vec::new();
    let mut findings = Vec::new();
    let mut infos = Vec::new();
    let mut pods = Vec::new();
    let mut has_verdict = BTreeSet::new();
    for backend in &snapshot.backends {
        for (workload, target) in targets(backend) {
            let sample = |labels: MetricLabels| ([labels, target.clone()].concat(), 1.0);
            findings.extend(finding_labels(backend).map(sample));
            infos.extend(info_labels(backend).map(sample));
            // A port behind two kinds of load balancer has one verdict: the worse, which is first.
            if has_verdict.insert(target.clone()) {
                verdicts.push(sample(verdict_labels(backend)));
                pods.extend(
                    pod_counts(backend, workload).map(|(labels, count)| (sample(labels).0, count)),
                );
            }
        }
    }
    vec![
        gauge("probelens_backend_verdict", "1 for the current verdict.", f64::max, verdicts),
        gauge(
            "probelens_backend_pods",
            "The backend's Ready pods, by their result of the check.",
            f64::max,
            pods,
        ),
        gauge("probelens_backend_finding", "1 while the finding holds.", f64::max, findings),
        gauge(
            "probelens_backend_info",
            "1 for each Ingress, route or Service in front of the backend.",
            f64::max,
            infos,
        ),
    ]
}

/// The labels of a backend, once for each workload. With no pod, the Service stands in for one.
fn targets(backend: &BackendStatus) -> impl Iterator<Item = (&str, MetricLabels)> {
    let stand_in = std::slice::from_ref(&backend.service);
    let workloads = if backend.workloads.is_empty() { stand_in } else { &backend.workloads };
    workloads.iter().map(|workload| {
        let labels = vec![
            ("target_namespace", backend.namespace.clone()),
            ("target_service", backend.service.clone()),
            ("service_port", backend.port.clone()),
            ("target_workload", workload.clone()),
        ];
        (workload.as_str(), labels)
    })
}

fn verdict_labels(backend: &BackendStatus) -> MetricLabels {
    let stage = backend.stage.map(|stage| stage.label().replace(' ', "-")).unwrap_or_default();
    vec![
        ("verdict", label_value(backend.verdict)),
        ("reason", backend.reason.into()),
        ("stage", stage),
    ]
}

fn pod_counts(backend: &BackendStatus, workload: &str) -> [(MetricLabels, f64); 3] {
    let is_counted = |pod: &&PodReport| {
        pod.is_ready == Some(true) && pod.workload.as_ref().is_some_and(|it| it.name == workload)
    };
    [("passing", Some(true)), ("failing", Some(false)), ("unknown", None)].map(
        |(state, passing)| {
            let pods = backend.pods.iter().filter(is_counted).filter(|pod| pod.passing == passing);
            (vec![("state", state.to_owned())], pods.count() as f64)
        },
    )
}

fn finding_labels(backend: &BackendStatus) -> impl Iterator<Item = MetricLabels> {
    backend.findings.iter().map(|finding| {
        vec![("finding", finding.code.into()), ("finding_severity", finding.severity.to_string())]
    })
}

fn info_labels(backend: &BackendStatus) -> impl Iterator<Item = MetricLabels> {
    let path = |path: &Option<String>| path.as_deref().unwrap_or("none").to_owned();
    backend.frontends.iter().map(move |frontend| {
        vec![
            ("frontend", frontend.clone()),
            ("controller", backend.controller.into()),
            ("lb_path", path(&backend.lb_path)),
            ("probe_path", path(&backend.probe_path)),
        ]
    })
}

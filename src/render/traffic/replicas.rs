//! Groups the pods whose reports would read the same, so that each report is shown once.

use super::{finding_text, summary};
use crate::render::FindingText;
use crate::verdict::Assessment;

/// No group is empty, and the order of the pods is kept.
pub fn group_replicas(assessments: &[Assessment]) -> Vec<Vec<&Assessment>> {
    let mut groups: Vec<(ReportKey<'_>, Vec<&Assessment>)> = Vec::new();
    for pod in assessments {
        let key = ReportKey::of(pod);
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, replicas)) => replicas.push(pod),
            None => groups.push((key, vec![pod])),
        }
    }
    groups.into_iter().map(|(_, replicas)| replicas).collect()
}

/// The parts of a report that replicas must have in common to share it.
#[derive(PartialEq)]
struct ReportKey<'a> {
    namespace: &'a str,
    workload: Option<&'a str>,
    summary: String,
    findings: Vec<FindingText>,
    resolved: usize,
}

impl<'a> ReportKey<'a> {
    fn of(pod: &'a Assessment) -> Self {
        Self {
            namespace: pod.name.namespace(),
            workload: pod.workload.as_deref(),
            summary: summary(pod),
            findings: pod.findings.iter().map(|finding| finding_text(pod, finding)).collect(),
            resolved: pod.resolved.len(),
        }
    }
}

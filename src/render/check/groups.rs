//! Orders the Services that have a fault, and joins those that have the same one.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

use crate::check::BackendReport;
use crate::lb::Finding;
use crate::model::stages::Stage;

/// The ports of one Service.
pub type Ports<'a> = &'a [BackendReport];

/// The worst first. A group of one is a Service by itself.
pub fn of(backends: &[BackendReport]) -> Vec<Vec<Ports<'_>>> {
    let services = backends.chunk_by(|one, other| {
        (&one.folder, &one.id.service) == (&other.folder, &other.id.service)
    });
    let faulty = services.filter(|ports| ports.iter().any(BackendReport::has_fault));
    let mut groups = alike(faulty, |ports| causes(ports));
    groups.sort_by_cached_key(|group| Reverse(group[0].iter().map(urgency).max()));
    groups
}

/// Findings of different backends, in the order in which each cause first appears.
pub fn by_cause<'a>(
    findings: impl Iterator<Item = (&'a BackendReport, &'a Finding)>,
) -> Vec<Vec<(&'a BackendReport, &'a Finding)>> {
    alike(findings, |(backend, finding)| {
        // A keep-alive and its setting differ from one server to the next.
        let words = (finding.stage == Stage::Connections).then(|| finding.message.clone());
        (backend.id.controller, finding.rule.code, finding.reason, words)
    })
}

/// The greater is the worse. A failure that was seen comes before one that is predicted.
pub fn urgency(backend: &BackendReport) -> impl Ord + use<> {
    (
        backend.judge().verdict,
        backend.passes == Some(false),
        backend.faults().next().map(|it| it.severity),
    )
}

fn alike<T, K: Eq + Hash>(
    items: impl Iterator<Item = T>,
    cause_of: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut by_cause: Vec<Vec<T>> = Vec::new();
    let mut places = HashMap::new();
    for item in items {
        let place = *places.entry(cause_of(&item)).or_insert(by_cause.len());
        match by_cause.get_mut(place) {
            Some(group) => group.push(item),
            None => by_cause.push(vec![item]),
        }
    }

    by_cause
}

fn causes(ports: Ports<'_>) -> impl Eq + Hash + use<> {
    let of_one = |backend: &BackendReport| {
        let faults =
            backend.faults().map(|one| (one.rule.code, one.reason, one.severity, one.verified));
        (backend.id.controller, backend.passes, Vec::from_iter(faults))
    };
    Vec::from_iter(ports.iter().filter(|backend| backend.has_fault()).map(of_one))
}

//! Orders the Services that have a fault, and joins those that have the same one.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::hash::Hash;

use crate::check::BackendReport;
use crate::lb::Problem;
use crate::model::findings::Severity;

/// Fewer Services with one cause are each told in full.
const LEAST_GROUPED: usize = 3;

/// The ports of one Service.
pub type Ports<'a> = &'a [BackendReport];

/// The greater is the worse: a check that is seen to fail, and then the severity.
pub type Urgency = (bool, Option<Severity>);

/// The worst first. A group of one is a Service by itself.
pub fn of(backends: &[BackendReport]) -> Vec<Vec<Ports<'_>>> {
    let services = backends.chunk_by(|one, other| {
        (&one.folder, &one.id.service) == (&other.folder, &other.id.service)
    });
    let faulty = services.filter(|ports| ports.iter().any(BackendReport::has_fault));
    let mut groups = alike(faulty, |ports| causes(ports));
    groups.sort_by_key(|group| Reverse(urgency(group[0])));
    groups
}

/// Findings of different backends, in the order in which each cause first appears.
pub fn by_cause<'a>(
    findings: impl Iterator<Item = (&'a BackendReport, &'a Problem)>,
) -> Vec<Vec<(&'a BackendReport, &'a Problem)>> {
    alike(findings, |(backend, problem)| {
        (backend.id.controller, problem.kind().code, problem.cause.reason())
    })
}

pub fn urgency(ports: Ports<'_>) -> Urgency {
    let of_one = |backend: &BackendReport| {
        (backend.passes == Some(false), backend.problems.first().map(|problem| problem.severity))
    };
    ports.iter().map(of_one).max().unwrap_or_default()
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

    let mut groups = Vec::new();
    for group in by_cause {
        if group.len() < LEAST_GROUPED {
            groups.extend(group.into_iter().map(|item| vec![item]));
        } else {
            groups.push(group);
        }
    }
    groups
}

fn causes(ports: Ports<'_>) -> impl Eq + Hash + use<> {
    let of_one = |backend: &BackendReport| {
        let faults = backend.problems.iter().filter(|problem| problem.is_fault());
        let faults =
            faults.map(|one| (one.kind().code, one.cause.reason(), one.severity, one.verified));
        (backend.id.controller, backend.passes, Vec::from_iter(faults))
    };
    Vec::from_iter(ports.iter().filter(|backend| backend.has_fault()).map(of_one))
}

//! A Service that selects the pods of another app too. A canary of the same app is no fault.

use std::collections::BTreeMap;

use crate::k8s::Pod;
use crate::lb::cause::Shared;
use crate::lb::fixes::likeness::similarity;
use crate::lb::{Case, Problem, Target};

/// Words that tell the releases of one app apart.
const TRACKS: [&str; 12] = [
    "canary", "stable", "primary", "preview", "blue", "green", "beta", "next", "new", "old",
    "legacy", "baseline",
];

pub fn problem(case: &Case<'_, '_>) -> Option<Problem> {
    let target = case.target;
    let service = target.service;
    let by_owner: BTreeMap<_, _> = target.endpoints().map(|pod| (&pod.owner, pod)).collect();
    if by_owner.len() < 2 {
        return None;
    }
    let likeness = |pod: &Pod| similarity(&pod.owner.name, &service.object.name.name);
    let meant = *by_owner
        .values()
        .max_by_key(|pod| (serves(target, pod), !pod.is_of_job(), likeness(pod)))?;
    let (others, kept): (Vec<_>, Vec<_>) =
        by_owner.into_values().partition(|pod| is_another_app(target, meant, pod));

    let cause = Shared::SelectsOtherApp {
        meant: meant.owner.clone(),
        other: others.first()?.owner.clone(),
        more: others.len() - 1,
    };
    let problem = Problem::new(cause, &service.object, service.spec_line("selector"));
    // Labelling the server's pods would restart them, which a Job is not worth.
    let remedy = if others.iter().all(|pod| pod.is_of_job()) {
        target.relabel_jobs(&others)
    } else {
        target.narrow_selector(meant, &kept, &others)
    };
    Some(problem.fix(remedy))
}

fn serves(target: &Target<'_>, pod: &Pod) -> bool {
    pod.spec.ports().any(|port| port.is(&target.port.target))
}

fn is_another_app(target: &Target<'_>, meant: &Pod, other: &Pod) -> bool {
    let image = |pod: &Pod| {
        let image = pod.spec.container_for(&target.port.target).map_or("", |one| &one.image);
        let name = image.rsplit('/').next().and_then(|last| last.split([':', '@']).next());
        stem(name.unwrap_or_default())
    };
    // Each has a Service of its own name, and each of those selects both.
    let others_service = target.store.services().get(&other.object.name.sibling(&other.owner.name));
    let is_crossed = meant.owner.name == target.service.object.name.name
        && others_service
            .is_some_and(|one| !one.selector.is_empty() && meant.has_labels(&one.selector));
    let is_release = stem(&meant.owner.name) == stem(&other.owner.name);
    let cannot_answer = serves(target, meant) && !serves(target, other);
    !is_release && (cannot_answer || is_crossed || image(meant) != image(other))
}

/// A name without the words for a track or a version.
fn stem(name: &str) -> String {
    let is_version = |word: &str| word.trim_start_matches('v').chars().all(|c| c.is_ascii_digit());
    let words =
        name.split(['-', '_', '.']).filter(|word| !TRACKS.contains(word) && !is_version(word));
    words.collect::<Vec<_>>().join("-")
}

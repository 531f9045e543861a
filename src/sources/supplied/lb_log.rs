//! Finds the backend that each part of a load balancer's own log belongs to.

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use crate::check::{AllEvidence, BackendReport, Report, backends_with_check_named};
use crate::k8s::Store;
use crate::model::lb_log::{BackendLog, LbLog};
use crate::model::phrases::listed;

const MAX_NAMED: usize = 3;

/// `named` are the backends that the user said the log is for. Gives a sentence on what fits none,
/// and whether anything did.
pub fn attach(
    store: &Store,
    report: &Report,
    named: &[&BackendReport],
    log: &LbLog,
    evidence: &mut AllEvidence,
) -> (Option<String>, bool) {
    let names = Vec::from_iter(log.backends.keys().map(String::as_str));
    let fitting = backends_with_check_named(store, &names);

    let mut left_over = Vec::new();
    for (place, (name, part)) in log.backends.iter().enumerate() {
        let has_name = |backend: &&BackendReport| {
            fitting.get(&backend.id).is_some_and(|it| it.contains(&place))
        };
        let addresses = BTreeSet::from_iter(part.addresses());
        let has_pod = |backend: &&BackendReport| {
            backend.controller.prober.provider == Some(part.provider)
                && runs_at(store, backend, &addresses)
        };

        // Names can be cut short, and then only the pods tell two backends apart.
        let by_name = Vec::from_iter(report.backends.iter().filter(has_name));
        let by_both = Vec::from_iter(by_name.iter().copied().filter(has_pod));
        let is_anothers = fitting.values().any(|places| places.contains(&place));
        let backends = match (by_both, by_name) {
            (both, _) if !both.is_empty() => both,
            (_, by_name) if is_anothers => by_name,
            _ => Vec::from_iter(report.backends.iter().filter(has_pod)),
        };
        let is_alone = log.backends.len() == 1 && !is_anothers;
        match backends[..] {
            [] if is_alone && !named.is_empty() => add(named, part, evidence),
            [] => left_over.push(if name.is_empty() { "entries with no backend" } else { name }),
            _ => add(&backends, part, evidence),
        }
    }

    let note = (!left_over.is_empty()).then(|| {
        format!(
            "The load balancer's log also has {}, which nothing here leads to. `probelens analyze` \
            reads it whole, and `--logs SERVICE=FILE` says whose it is.",
            listed(left_over.iter(), MAX_NAMED)
        )
    });
    (note, left_over.len() < log.backends.len())
}

fn runs_at(store: &Store, backend: &BackendReport, addresses: &BTreeSet<IpAddr>) -> bool {
    let pods = backend.endpoints.iter().filter_map(|name| store.pod(name));
    pods.flat_map(|pod| &pod.status.addresses).any(|address| addresses.contains(address))
}

fn add(backends: &[&BackendReport], part: &BackendLog, evidence: &mut AllEvidence) {
    for backend in backends {
        let known = evidence.entry(backend.id.clone()).or_default().lb_log.get_or_insert_default();
        Arc::make_mut(known).merge(part);
    }
}

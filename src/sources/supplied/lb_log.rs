//! Finds the backend that each part of a load balancer's own log belongs to.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::logs::LogsRead;
use crate::check::{AllEvidence, BackendReport, Report};
use crate::clouds;
use crate::k8s::Store;
use crate::lb::{Backend, BackendId, Modelled};
use crate::model::lb_log::{BackendLog, LbLog};
use crate::model::phrases::listed;

const MAX_NAMED: usize = 3;

/// `named` are the backends that the user said the log is for.
pub fn attach(
    store: &Store,
    report: &Report,
    named: &[&BackendReport],
    log: &LbLog,
    evidence: &mut AllEvidence,
    read: &mut LogsRead,
) {
    // The backends that are not judged count too, so that their errors go to no other.
    let topology = clouds::topology(store, None);
    let all = topology.model();
    let judged = BTreeSet::from_iter(report.backends.iter().map(|backend| &backend.id));

    let mut left_over = Vec::new();
    let mut doubtful = BTreeSet::new();
    let mut first_names = BTreeMap::new();
    for (name, part) in &log.backends {
        let mut owners = owners(&all, name, part);
        let is_shared = owners.len() > 1;
        if owners.is_empty() && log.backends.len() == 1 {
            owners.extend(named.iter().map(|backend| &backend.id));
        }
        owners.retain(|id| judged.contains(id));

        let name = if name.is_empty() { "entries with no backend" } else { name };
        if owners.is_empty() {
            left_over.push(name);
        }
        for id in owners {
            let known = evidence.entry(id.clone()).or_default().lb_log.get_or_insert_default();
            Arc::make_mut(known).merge(part);
            // Google logs a backend's checks under another name than its requests.
            if part.requests().count > 0 {
                let first = *first_names.entry(id).or_insert(name);
                if is_shared || first != name {
                    doubtful.extend([first, name]);
                }
            }
        }
    }

    read.has_blank |= left_over.len() == log.backends.len() || log.has_left_out_backends;
    if !left_over.is_empty() {
        read.notes.push(format!(
            "The load balancer's log also has {}, which nothing here leads to. `probelens analyze` \
            reads it whole, and `--logs SERVICE=FILE` says whose it is.",
            listed(left_over.iter(), MAX_NAMED)
        ));
    }
    if !doubtful.is_empty() {
        read.notes.push(format!(
            "The errors of {} count for each backend that they fit, and may be another port's, \
            Service's or cluster's. `probelens analyze` shows each name apart.",
            listed(doubtful.iter(), MAX_NAMED)
        ));
    }
}

fn owners<'a>(
    all: &[(&'a Backend<'a>, Modelled<'a>)],
    name: &str,
    part: &BackendLog,
) -> Vec<&'a BackendId> {
    let has_pod = |backend: &&Backend<'_>| {
        let mut statuses = backend.pods().iter().map(|pod| &pod.status);
        backend.controller.info().prober.provider == Some(part.provider)
            && statuses.any(|pod| pod.addresses.iter().any(|&it| part.is_of_pod(it, pod.created)))
    };
    let by_name = all.iter().filter(|(backend, modelled)| {
        backend.controller.names_check(backend, &modelled.reported, name)
    });
    let mut owners = Vec::from_iter(by_name.map(|(backend, _)| *backend));

    if owners.is_empty() && !names_a_service(name) {
        owners.extend(all.iter().map(|(backend, _)| *backend).filter(has_pod));
    }
    // Names can be cut short, and then only the pods tell two backends apart.
    if owners.iter().any(has_pod) {
        owners.retain(has_pod);
    }
    owners.into_iter().map(|backend| &backend.id).collect()
}

/// Whether GKE's Ingress controller or AWS's made this name from a Service's. If it fits none here,
/// it is another's, whose pods can have had the same addresses.
fn names_a_service(name: &str) -> bool {
    let is_hash = |text: &str| text.len() == 10 && text.chars().all(|it| it.is_ascii_hexdigit());
    name.starts_with("k8s1-")
        || (name.starts_with("k8s-") && name.rsplit('-').next().is_some_and(is_hash))
}

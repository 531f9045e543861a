//! Applies the rules to every backend and Ingress.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::accepted::Filter;
use super::backend::Backend;
use super::decode::{IngressStatus, decode};
use super::fixes::Kubectl;
use super::names::Health;
use super::objects::Event;
use super::prediction::{Check, Origin};
use super::problem::Problem;
use super::rules::{self, Context};
use super::topology::Topology;
use crate::model::findings::Kind;
use crate::model::findings::traffic::LB_SILENT;

#[derive(Debug)]
pub struct Diagnosis<'a> {
    /// About Ingresses as a whole.
    pub problems: Vec<Problem>,
    pub backends: Vec<Examined<'a>>,
    pub ingresses: Vec<IngressStatus>,
    /// Recent warnings about the objects that were examined, the newest first.
    pub events: Vec<&'a Event>,
    /// How many findings a flag or an annotation accepted.
    pub accepted: usize,
    pub notes: BTreeSet<String>,
}

#[derive(Debug)]
pub struct Examined<'a> {
    pub backend: &'a Backend<'a>,
    pub check: Option<Check>,
    /// The worst first.
    pub problems: Vec<Problem>,
}

impl Examined<'_> {
    /// Whether its log shows that no check arrives.
    pub fn is_silent(&self) -> bool {
        self.problems.iter().any(|problem| *problem.kind == LB_SILENT)
    }
}

impl Diagnosis<'_> {
    /// The findings above `info`, in the order in which their fixes apply.
    pub fn faults(&self) -> impl Iterator<Item = &Problem> {
        let of_backends = self.backends.iter().flat_map(|examined| &examined.problems);
        of_backends.chain(&self.problems).filter(|problem| problem.is_fault())
    }

    /// Whether having no findings falls short of an all-clear.
    pub fn is_inconclusive(&self, topology: &Topology<'_>) -> bool {
        let inventory = topology.inventory;
        let is_hidden = |examined: &Examined| {
            inventory.is_from_cluster
                && examined.check.as_ref().is_some_and(|check| check.origin == Origin::Unknown)
                && !inventory.unread_kinds.is_empty()
        };
        (topology.frontends.is_empty()
            && (topology.foreign.is_empty() || inventory.unread_kinds.contains("Ingress")))
            || self.backends.iter().any(is_hidden)
            || self.backends.iter().flat_map(|one| &one.problems).any(Problem::is_unexplained)
            || self.has_sync_error()
            || self.has_failing_default_backend()
    }

    pub fn has_sync_error(&self) -> bool {
        self.events.iter().any(|event| ["Sync", "Translate"].contains(&event.reason.as_str()))
    }

    pub fn has_failing_default_backend(&self) -> bool {
        let mut all = self.ingresses.iter().flat_map(|ingress| &ingress.backends);
        all.any(|one| one.is_default_backend() && one.health == Health::Unhealthy)
    }
}

pub fn diagnose<'a>(
    topology: &'a Topology<'a>,
    ignored: &[&'static Kind],
    kubectl: &Kubectl,
) -> Diagnosis<'a> {
    let context = Context::new(topology, kubectl);
    let mut filter = Filter { ignored, accepted: 0, notes: BTreeSet::new() };
    let mut examine = |backend: &'a Backend<'a>| {
        let service =
            topology.inventory.services.get(&backend.service).map(|service| &service.object);
        let objects =
            service.into_iter().chain(backend.workloads().iter().map(|workload| &workload.object));
        let mut accepted: Vec<_> = objects.flat_map(|object| filter.accepted_by(object)).collect();
        // One Ingress cannot accept a fault on behalf of another.
        let by_frontends =
            backend.uses.iter().map(|(frontend, _)| filter.accepted_by(&frontend.object));
        let by_all = by_frontends
            .reduce(|all, one| all.into_iter().filter(|kind| one.contains(kind)).collect());
        accepted.extend(by_all.into_iter().flatten());
        let problems = filter.apply(rules::of_backend(&context, backend), &accepted);
        let is_unseen = service.is_none() && !topology.inventory.has_every("Service");
        Examined {
            backend,
            check: backend.check().or_else(|| is_unseen.then(Check::unknown)),
            problems,
        }
    };
    let backends = topology.backends.iter().map(&mut examine).collect();
    let of_frontends =
        topology.frontends.iter().flat_map(|(frontend, _)| rules::of_frontend(&context, frontend));
    let problems = filter.apply(of_frontends.collect(), &[]);
    let ingresses = topology.frontends.iter().filter(|(_, statuses)| !statuses.entries.is_empty());
    Diagnosis {
        problems,
        backends,
        ingresses: ingresses
            .map(|(ingress, statuses)| decode(topology, ingress, statuses))
            .collect(),
        events: events(topology),
        accepted: filter.accepted,
        notes: filter.notes,
    }
}

fn events<'a>(topology: &'a Topology<'a>) -> Vec<&'a Event> {
    let mut examined = BTreeSet::new();
    for (frontend, _) in &topology.frontends {
        examined.insert((frontend.object.kind.as_str(), &frontend.object.name));
        examined.extend(frontend.gateways().iter().map(|gateway| ("Gateway", gateway)));
    }
    examined.extend(topology.backends.iter().map(|backend| ("Service", &backend.service)));
    let all = topology.inventory.events.iter();
    let mut events: Vec<_> =
        all.filter(|event| examined.contains(&(event.kind.as_str(), &event.name))).collect();
    events.sort_by_key(|event| Reverse(event.time));
    let mut seen = BTreeSet::new();
    events.retain(|&event| seen.insert((&event.kind, &event.name, &event.reason)));
    events
}

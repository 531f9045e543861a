//! Applies the rules to every backend and Ingress, and sets aside the findings that are accepted.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::backend::Backend;
use super::fixes::Kubectl;
use super::names::{Health, Identity, Statuses, default_backend};
use super::objects::{Event, Frontend};
use super::prediction::{Check, Origin};
use super::problem::Problem;
use super::rules::{self, Context};
use super::topology::Topology;
use crate::catalog::findings::{Kind, by_code};
use crate::manifests::{Name, Object, Port};

const IGNORE: &str = "probelens.io/ignore";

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

/// An Ingress's annotation of backends, decoded.
#[derive(Debug, Serialize)]
pub struct IngressStatus {
    pub name: Name,
    pub backends: Vec<Decoded>,
}

#[derive(Debug, Serialize)]
pub struct Decoded {
    pub name: String,
    pub health: Health,
    /// `None` where the name fits no Service port that is known.
    pub service: Option<Name>,
    pub port: Option<Port>,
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
        let is_unexplained = |examined: &Examined| {
            examined.backend.health() == Some(Health::Unhealthy)
                && examined.backend.passes() == Some(false)
                && self.accepted == 0
        };
        (topology.frontends.is_empty()
            && (topology.foreign.is_empty() || inventory.unread_kinds.contains("Ingress")))
            || self.backends.iter().any(|examined| is_hidden(examined) || is_unexplained(examined))
    }
}

impl Decoded {
    pub fn is_default_backend(&self) -> bool {
        self.service == Some(default_backend().0)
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

struct Filter<'a> {
    ignored: &'a [&'static Kind],
    accepted: usize,
    notes: BTreeSet<String>,
}

impl Filter<'_> {
    /// Reads the annotation of an object, or of its pod template.
    fn accepted_by(&mut self, object: &Object) -> Vec<&'static Kind> {
        let on_template = object.tree.at(&["spec", "template", "metadata", "annotations"]);
        let text = [object.annotations(), on_template]
            .map(|annotations| annotations[IGNORE].text())
            .join(",");
        let codes = text.split(',').map(str::trim).filter(|code| !code.is_empty());
        let mut note = |code, error| {
            self.notes.insert(format!("{object} accepts `{code}` in {IGNORE}: {error}."))
        };
        codes.filter_map(|code| by_code(code).map_err(|error| note(code, error)).ok()).collect()
    }

    fn apply(&mut self, mut problems: Vec<Problem>, accepted: &[&'static Kind]) -> Vec<Problem> {
        let before = problems.len();
        problems.retain(|problem| {
            let own = self.accepted_by(&problem.object);
            ![self.ignored, accepted, &own].iter().any(|kinds| kinds.contains(&problem.kind))
        });
        self.accepted += before - problems.len();
        problems.sort_by_key(|problem| Reverse(problem.severity));
        problems
    }
}

fn decode(topology: &Topology<'_>, ingress: &Frontend, statuses: &Statuses) -> IngressStatus {
    let services = &topology.inventory.services;
    let mut known = HashMap::new();
    let mut identify = |service: &Name, port: &Port| {
        let found = services.get(service).and_then(|service| service.port(port));
        let number = found.map(|port| port.number).or(if let Port::Number(number) = port {
            Some(*number)
        } else {
            None
        })?;
        let reported = statuses.find(service, number, found.and_then(|port| port.node_port))?;
        known.insert(reported.name.as_str(), (service.clone(), Port::Number(number)));
        Some(())
    };
    let unidentified = ingress
        .backends
        .iter()
        .filter(|one| !one.is_replaced && identify(&one.service, &one.port).is_none());
    let is_all_identified = unidentified.count() == 0;
    let (default, default_port) = default_backend();
    let is_default_found = identify(&default, &Port::Number(default_port)).is_some();
    // Its nodePort is seldom in the input, but it is the one name that is left over.
    let left: Vec<_> =
        statuses.entries.iter().filter(|entry| !known.contains_key(entry.name.as_str())).collect();
    if let [only] = left[..]
        && matches!(only.identity, Some(Identity::NodePort(_)))
        && is_all_identified
        && !is_default_found
        && ingress.gets_default_backend()
    {
        known.insert(&only.name, (default, Port::Number(default_port)));
    }
    let backends = statuses.entries.iter().map(|entry| {
        let (service, port) = known.remove(entry.name.as_str()).unzip();
        Decoded { name: entry.name.clone(), health: entry.health, service, port }
    });
    IngressStatus { name: ingress.object.name.clone(), backends: backends.collect() }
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

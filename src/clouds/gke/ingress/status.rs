//! Matches the names in an Ingress's annotation of backends with Services.

use foldhash::HashMap;

use super::names::{Entry, Identity, ReportedBackends, default_backend};
use crate::k8s::{Frontend, Name, Store};
use crate::lb::{Backend, StatusEntry};
use crate::yaml::Port;

/// Reads the annotation of each Ingress once, however many backends it has.
pub fn by_ingress<'a>(backends: &[&'a Backend<'a>]) -> HashMap<&'a Name, ReportedBackends> {
    let mut statuses = HashMap::default();
    for ingress in backends.iter().flat_map(|backend| backend.frontends()) {
        statuses
            .entry(&ingress.object.name)
            .or_insert_with(|| ReportedBackends::of(&ingress.object));
    }
    statuses
}

/// Several Ingresses can each report on one backend.
pub fn worst_entry<'s>(
    backend: &Backend<'_>,
    statuses: &'s HashMap<&Name, ReportedBackends>,
) -> Option<&'s Entry> {
    let Port::Number(port) = backend.id.port else { return None };
    let node_port = backend.target.as_ref().and_then(|target| target.port.node_port);
    let entries = backend.frontends().filter_map(|ingress| {
        statuses.get(&ingress.object.name)?.find(&backend.id.service, port, node_port)
    });
    entries.min_by_key(|entry| std::cmp::Reverse(entry.health))
}

pub fn decode(store: &Store, ingress: &Frontend) -> Vec<StatusEntry> {
    let statuses = ReportedBackends::of(&ingress.object);
    let identify = |service: &Name, port: &Port| {
        let found = store.services().get(service).and_then(|service| service.first_port(port));
        let number = match (found, port) {
            (Some(found), _) => found.number,
            (None, Port::Number(number)) => *number,
            (None, Port::Name(_)) => return None,
        };
        let entry = statuses.find(service, number, found.and_then(|port| port.node_port))?;
        Some((entry.name.as_str(), (service.clone(), Port::Number(number))))
    };
    let references = ingress.backends.iter().filter(|one| !one.has_later_rule);
    let identified: Vec<_> = references.map(|one| identify(&one.service, &one.port)).collect();
    let is_all_identified = identified.iter().all(Option::is_some);
    let mut known: HashMap<_, _> = identified.into_iter().flatten().collect();

    let (default, default_port) = default_backend();
    let default_port = Port::Number(default_port);
    if let Some((name, backend)) = identify(&default, &default_port) {
        known.insert(name, backend);
    } else if is_all_identified && !ingress.has_default_backend() {
        // Its nodePort is seldom in the input, but it is the one name that is left over.
        let left = statuses.entries.iter().filter(|entry| !known.contains_key(entry.name.as_str()));
        if let [only] = Vec::from_iter(left)[..]
            && matches!(only.identity, Some(Identity::NodePort(_)))
        {
            known.insert(&only.name, (default.clone(), default_port));
        }
    }

    let decode = |entry: &Entry| {
        let backend = known.remove(entry.name.as_str());
        StatusEntry {
            name: entry.name.clone(),
            health: entry.health,
            is_default_backend: backend.as_ref().is_some_and(|(service, _)| *service == default),
            backend,
        }
    };
    statuses.entries.iter().map(decode).collect()
}

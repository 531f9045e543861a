//! Who else uses a backend's settings, so that a fix for one leaves the others' checks as they are.

use std::collections::{HashMap, HashSet};

use super::annotations::{BACKEND_CONFIG, backend_config_for};
use super::backend::{Backend, Resolved};
use super::inventory::Inventory;
use super::objects::Settings;
use crate::k8s::Name;

/// Of a namespace's unused settings, only this many are searched for a likely name.
const MAX_UNUSED_SEARCHED: usize = 64;

/// `backends` are in order of Service.
pub fn mark<'a>(inventory: &'a Inventory, backends: &mut [Backend<'a>]) {
    let users = config_users(inventory);
    let resolved = backends.iter_mut().filter_map(|backend| backend.resolved.as_mut());
    let (mut routed, mut behind_ingress): (Vec<_>, Vec<_>) =
        resolved.partition(|one| one.is_behind_gateway);

    for ports in behind_ingress.chunk_by_mut(|one, other| is_same_service(one, other)) {
        let configs =
            Vec::from_iter(ports.iter().map(|port| port.settings().map(|set| &set.object.name)));
        for (port, config) in ports.iter_mut().zip(&configs) {
            port.has_sibling_ports = configs.len() > 1;
            port.shares_config = config.is_some_and(|name| {
                users.get(name).is_some_and(|services| services.len() > 1)
                    || configs.iter().filter(|other| *other == config).count() > 1
            });
        }
    }
    // A HealthCheckPolicy has no port selector.
    for ports in routed.chunk_by_mut(|one, other| is_same_service(one, other)) {
        let probed =
            ports.iter().map(|port| port.readiness.map(|it| (it.probed.path(), it.probed.port())));
        let differ = probed.collect::<HashSet<_>>().len() > 1;
        ports.iter_mut().for_each(|port| port.shares_config = differ);
    }

    let unused = unused_settings(inventory, &users);
    for port in routed.into_iter().chain(behind_ingress).filter(|port| port.settings().is_none()) {
        let Name { namespace, name } = &port.service.object.name;
        let candidates = unused.get(&(namespace.as_str(), port.is_behind_gateway));
        let mut candidates = candidates.into_iter().flatten().take(MAX_UNUSED_SEARCHED).copied();
        let is_only_service = inventory.services.len() == 1;
        port.unattached =
            candidates.find(|set| is_only_service || set.object.name.name.contains(name));
    }
}

fn is_same_service(one: &Resolved<'_>, other: &Resolved<'_>) -> bool {
    one.service.object.name == other.service.object.name
}

/// The Services that name each BackendConfig. Their Ingress need not be in the input.
fn config_users(inventory: &Inventory) -> HashMap<Name, HashSet<&Name>> {
    let mut users: HashMap<_, HashSet<_>> = HashMap::new();
    for (name, service) in &inventory.services {
        let Some(Ok(entries)) = BACKEND_CONFIG.read(&service.object).map(|it| it.entries) else {
            continue;
        };
        for config in service.ports.iter().filter_map(|port| backend_config_for(&entries, port)) {
            users.entry(name.sibling(config)).or_default().insert(name);
        }
    }
    users
}

/// By namespace, and by whether they are for a Gateway.
fn unused_settings<'a>(
    inventory: &'a Inventory,
    users: &HashMap<Name, HashSet<&Name>>,
) -> HashMap<(&'a str, bool), Vec<&'a Settings>> {
    let configs = inventory.backend_configs.iter().filter(|(name, _)| !users.contains_key(name));
    let policies = inventory.policies.iter().filter(|(_, policy)| {
        policy.policy_target().is_some_and(|target| !inventory.services.contains_key(&target))
    });
    let mut unused: HashMap<_, Vec<_>> = HashMap::new();
    for ((name, settings), is_policy) in
        configs.map(|it| (it, false)).chain(policies.map(|it| (it, true)))
    {
        unused.entry((name.namespace.as_str(), is_policy)).or_default().push(settings);
    }
    unused
}

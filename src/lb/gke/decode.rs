//! Turns the names in an Ingress's annotation of backends into Services.

use std::collections::HashMap;

use serde::Serialize;

use super::names::{Health, Identity, Statuses, default_backend};
use super::objects::Frontend;
use super::topology::Topology;
use crate::k8s::Name;
use crate::yaml::Port;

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

impl Decoded {
    pub fn is_default_backend(&self) -> bool {
        self.service == Some(default_backend().0)
    }
}

pub fn decode(topology: &Topology<'_>, ingress: &Frontend, statuses: &Statuses) -> IngressStatus {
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

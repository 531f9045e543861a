//! Joins Ingresses and routes to their Services, pods and settings.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::adoption::Readiness;
use super::annotations::{APP_PROTOCOLS, BACKEND_CONFIG, NEG, backend_config_for, field};
use super::backend::{Backend, Config, Mode, Resolved};
use super::inventory::{Inventory, WorkloadIndex};
use super::names::{Identity, Statuses};
use super::objects::{Frontend, NetworkPolicy, Protocol, Service, ServicePort, Settings, Workload};
use super::sharing;
use crate::k8s::Name;
use crate::model::observation::RequestPath;
use crate::yaml::Port;

#[derive(Debug)]
pub struct Topology<'a> {
    pub inventory: &'a Inventory,
    /// The Ingresses and routes that are GKE's, each with the health that GKE wrote on it.
    pub frontends: Vec<(&'a Frontend, Statuses)>,
    /// The others, each with why it is not.
    pub foreign: Vec<(&'a Frontend, String)>,
    /// In order of Service and port.
    pub backends: Vec<Backend<'a>>,
    /// For each workload, the paths that its backends are predicted to be checked on.
    pub paths_at: HashMap<&'a Name, Vec<RequestPath>>,
}

impl<'a> Topology<'a> {
    pub fn new(inventory: &'a Inventory) -> Self {
        let (mut frontends, mut foreign, mut backends) = (Vec::new(), Vec::new(), BTreeMap::new());
        for frontend in inventory.frontends.values() {
            if let Some(why) = inventory.why_foreign(frontend) {
                foreign.push((frontend, why));
                continue;
            }
            let statuses = Statuses::of(&frontend.object);
            for reference in &frontend.backends {
                let known = inventory
                    .services
                    .get(&reference.service)
                    .and_then(|service| service.port(&reference.port));
                let port = known.map_or(reference.port.clone(), |port| Port::Number(port.number));
                let reported = match port {
                    Port::Number(number) => statuses.find(
                        &reference.service,
                        number,
                        known.and_then(|port| port.node_port),
                    ),
                    Port::Name(_) => None,
                };
                let key = (&reference.service, port.clone(), frontend.is_route());
                let backend = backends.entry(key).or_insert_with(|| Backend {
                    service: reference.service.clone(),
                    port,
                    is_behind_gateway: frontend.is_route(),
                    uses: Vec::new(),
                    resolved: None,
                    reported: None,
                    traffic: Vec::new(),
                    live_check: None,
                });
                backend.uses.push((frontend, reference));
                if reported.map(|reported| reported.health) > backend.health() {
                    backend.reported = reported.cloned();
                }
            }
            frontends.push((frontend, statuses));
        }
        let mut backends: Vec<_> = backends.into_values().collect();
        let joiner = Joiner::new(inventory);
        backends.iter_mut().for_each(|backend| backend.resolved = joiner.resolve(backend));
        sharing::mark(inventory, &mut backends);
        Self { inventory, frontends, foreign, paths_at: predicted_paths(&backends), backends }
    }

    /// Leaves only the frontends that `is_wanted`, and their backends.
    pub fn narrow(&mut self, is_wanted: impl Fn(&Frontend) -> bool) {
        self.frontends.retain(|(frontend, _)| is_wanted(frontend));
        self.foreign.retain(|(frontend, _)| is_wanted(frontend));
        self.backends
            .retain(|backend| backend.uses.iter().any(|(frontend, _)| is_wanted(frontend)));
    }
}

fn predicted_paths<'a>(backends: &[Backend<'a>]) -> HashMap<&'a Name, Vec<RequestPath>> {
    let mut paths: HashMap<_, Vec<_>> = HashMap::new();
    for resolved in backends.iter().filter_map(|backend| backend.resolved.as_ref()) {
        let path = resolved.check().path;
        for workload in &resolved.workloads {
            paths.entry(&workload.object.name).or_default().extend(path.clone());
        }
    }
    paths
}

struct Joiner<'a> {
    inventory: &'a Inventory,
    workloads: WorkloadIndex<'a>,
    /// By the Service that each is for.
    policies: HashMap<Name, &'a Settings>,
    /// By the name and kind of the workload that they select.
    network_policies: HashMap<(&'a Name, &'a str), Vec<&'a NetworkPolicy>>,
}

impl<'a> Joiner<'a> {
    fn new(inventory: &'a Inventory) -> Self {
        let workloads = WorkloadIndex::new(inventory);
        let mut network_policies: HashMap<_, Vec<_>> = HashMap::new();
        for (name, policy) in
            inventory.network_policies.iter().filter(|(_, policy)| policy.limits_ingress)
        {
            let selected = workloads.select(&name.namespace, &policy.match_labels).into_iter();
            for workload in
                selected.filter(|workload| policy.expressions_match(&workload.spec.labels))
            {
                network_policies.entry(key_of(workload)).or_default().push(policy);
            }
        }
        // Of several policies for one Service, the oldest counts, and so is inserted last.
        let mut policies: Vec<_> = inventory.policies.values().collect();
        policies.sort_by_cached_key(|policy| {
            policy.object.tree["metadata"]["creationTimestamp"].text()
        });
        let policies =
            policies.into_iter().rev().filter_map(|policy| Some((policy.policy_target()?, policy)));
        Self { inventory, workloads, policies: policies.collect(), network_policies }
    }

    fn resolve(&self, backend: &Backend<'a>) -> Option<Resolved<'a>> {
        let service = self.inventory.services.get(&backend.service)?;
        let port = service.port(&backend.port)?;
        let workloads = self.select(service);
        let policies_of =
            |workload| self.network_policies.get(&key_of(workload)).cloned().unwrap_or_default();
        let (config, protocol) = if backend.is_behind_gateway {
            let policy = self.policies.get(&backend.service).copied();
            (policy.map_or(Config::None, Config::Found), Protocol::named(&port.app_protocol))
        } else {
            let entries =
                APP_PROTOCOLS.read(&service.object).and_then(|annotation| annotation.entries.ok());
            let named =
                entries.and_then(|entries| Protocol::named(entries.get(&port.name)?.as_str()?));
            (self.backend_config(service, port), named)
        };
        let protocol = protocol.filter(|protocol| protocol.has_paths()).unwrap_or(Protocol::Http);
        Some(Resolved {
            inventory: self.inventory,
            service,
            port,
            is_behind_gateway: backend.is_behind_gateway,
            mode: mode(backend, service),
            network_policies: workloads.iter().copied().map(policies_of).collect(),
            config,
            shares_config: false,
            unattached: None,
            has_sibling_ports: false,
            protocol,
            readiness: Readiness::find(
                self.inventory,
                &workloads,
                &backend.service.name,
                &port.target,
                protocol,
            ),
            workloads,
        })
    }

    fn select(&self, service: &'a Service) -> Vec<&'a Workload> {
        // With no selector, someone else supplies the endpoints.
        if service.selector.is_empty() {
            return Vec::new();
        }
        let mut workloads =
            self.workloads.select(&service.object.name.namespace, &service.selector);
        // A dump of a cluster holds a Deployment, its ReplicaSets and its pods. The pods are what GKE reads.
        let with_pods = workloads.iter().filter(|workload| workload.is_pod());
        let with_pods: HashSet<_> = with_pods.map(|pod| pod.owner_name.as_str()).collect();
        workloads.retain(|workload| {
            let is_owned = workload.owner_kind != workload.object.kind;
            workload.is_pod()
                || !(is_owned
                    || workload.is_gone
                    || with_pods.contains(workload.owner_name.as_str()))
        });
        workloads.sort_by_key(|workload| (workload.created, &workload.object.name));
        workloads
    }

    fn backend_config(&self, service: &Service, port: &ServicePort) -> Config<'a> {
        let Some(annotation) = BACKEND_CONFIG.read(&service.object) else { return Config::None };
        let Ok(entries) = annotation.entries else { return Config::Unreadable };
        let Some(name) = backend_config_for(&entries, port) else { return Config::None };
        let name = service.object.name.sibling(name);
        self.inventory.backend_configs.get(&name).map_or(Config::Missing(name), Config::Found)
    }
}

fn key_of(workload: &Workload) -> (&Name, &str) {
    (&workload.object.name, &workload.object.kind)
}

fn mode(backend: &Backend<'_>, service: &Service) -> Mode {
    if backend.uses.iter().any(|(frontend, _)| frontend.is_route() || frontend.needs_neg()) {
        return Mode::Neg;
    }
    let reported = backend.reported.as_ref().and_then(|reported| reported.identity.as_ref());
    match (NEG.read(&service.object).map(|annotation| annotation.entries), reported) {
        (Some(Ok(entries)), _) if field(&entries, "ingress") == true => Mode::Neg,
        (None, Some(Identity::Neg { .. })) if !service.object.is_live() => Mode::Neg,
        (None, None) if !service.object.is_live() => Mode::Unknown,
        _ => Mode::InstanceGroup,
    }
}

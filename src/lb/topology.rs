//! Joins frontends to their Services, pods and NetworkPolicies.
//!
//! A frontend is an Ingress, a route, or a Service that has a load balancer of its own.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use foldhash::{HashMap, HashSet};

use super::{Controller, Modelled, Spot};
use crate::k8s::resource::PODS;
use crate::k8s::{
    BackendRef, Event, Frontend, Gap, Name, Pod, PodIndex, PodPolicies, PolicyIndex, Service,
    ServicePort, Store,
};
use crate::yaml::Port;

#[derive(Debug)]
pub struct Topology<'a> {
    pub store: &'a Store,
    pub frontends: Vec<(&'a Frontend, &'static dyn Controller)>,
    /// The frontends that no controller claims.
    pub unclaimed: Vec<&'a Frontend>,

    /// In order of Service and port.
    pub backends: Vec<Backend<'a>>,
    /// These two are about the whole cluster, and only a few findings need them.
    node_ports: OnceCell<HashSet<u16>>,
    service_namespaces: OnceCell<HashMap<String, String>>,
}

/// What has one health check: a port of a Service, behind one kind of load balancer.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BackendId {
    pub service: Name,
    /// By number wherever the Service is known.
    pub port: Port,
    pub controller: &'static str,
    /// The frontend's name, only where the port has several that each get their own check.
    pub frontend: Option<String>,
}

#[derive(Debug)]
pub struct Backend<'a> {
    pub id: BackendId,
    pub controller: &'static dyn Controller,
    /// Never empty.
    pub uses: Vec<Use<'a>>,
    /// `None` if the Service or its port is not there.
    pub target: Option<Target<'a>>,
}

/// One place where a frontend names a backend.
#[derive(Debug, Clone, Copy)]
pub struct Use<'a> {
    pub frontend: &'a Frontend,
    pub reference: &'a BackendRef,
}

/// A port of a Service, and the pods that it leads to.
#[derive(Debug)]
pub struct Target<'a> {
    pub store: &'a Store,
    pub service: &'a Service,
    pub port: &'a ServicePort,
    /// Oldest first. Pods where they are known, and otherwise templates.
    pub pods: Vec<&'a Pod>,
    /// For each pod, the NetworkPolicies that limit what reaches it.
    network_policies: Vec<PodPolicies<'a>>,
}

impl<'a> Topology<'a> {
    /// With a namespace, it holds only the frontends and the Services of that one.
    pub fn new(
        store: &'a Store,
        namespace: Option<&str>,
        controller_of: fn(&Store, &Frontend) -> Option<&'static dyn Controller>,
    ) -> Self {
        let is_in_scope = |name: &Name| namespace.is_none_or(|only| name.namespace == only);
        let mut frontends = Vec::new();
        let mut unclaimed = Vec::new();
        let mut backends = BTreeMap::new();
        for frontend in store.all_frontends() {
            let is_listed = is_in_scope(&frontend.object.name);
            if !is_listed && !frontend.backends.iter().any(|one| is_in_scope(&one.service)) {
                continue;
            }
            let Some(controller) = controller_of(store, frontend) else {
                if is_listed && (!frontend.is_service() || frontend.is_load_balancer_service()) {
                    unclaimed.push(frontend);
                }
                continue;
            };
            frontends.extend(is_listed.then_some((frontend, controller)));
            let served = frontend.backends.iter().filter(|one| {
                (controller.takes_pools() || !one.is_pool())
                    && controller.serves(store, frontend, one)
            });
            for reference in served.filter(|one| is_in_scope(&one.service)) {
                let id = BackendId::of(store, reference, controller);
                let backend = backends.entry(id).or_insert_with_key(|id| Backend {
                    id: id.clone(),
                    controller,
                    uses: Vec::new(),
                    target: None,
                });
                backend.uses.push(Use { frontend, reference });
            }
        }

        let mut backends: Vec<_> = backends.into_values().flat_map(Backend::split).collect();
        let namespaces =
            backends.iter().map(|backend| &backend.uses[0].reference.service.namespace);
        let joiner = Joiner::new(store, &namespaces.map(String::as_str).collect());
        for backend in &mut backends {
            backend.target = joiner.target(backend.uses[0].reference, backend.controller);
        }

        Self {
            store,
            frontends,
            unclaimed,
            backends,
            node_ports: OnceCell::new(),
            service_namespaces: OnceCell::new(),
        }
    }

    /// Whether any Service is known to have this nodePort.
    pub fn has_node_port(&self, number: u16) -> bool {
        let ports = self.store.services().values().flat_map(|service| &service.ports);
        let all = self.node_ports.get_or_init(|| ports.filter_map(|port| port.node_port).collect());
        all.contains(&number)
    }

    /// A namespace that has a Service of this name.
    pub fn namespace_of_service(&self, name: &str) -> Option<&str> {
        let names = self.store.services().keys();
        let pairs = names.map(|one| (one.name.clone(), one.namespace.clone()));
        self.service_namespaces.get_or_init(|| pairs.collect()).get(name).map(String::as_str)
    }

    /// Whether a refusal narrows the answer. Few users may read what belongs to the whole cluster,
    /// and most controllers have no use for it.
    pub fn is_narrowed_by(&self, gap: &Gap) -> bool {
        let reads = |(frontend, controller): &(&Frontend, &dyn Controller)| {
            controller.info().resources.contains(&gap.resource)
                && controller.reads(frontend, gap.resource)
        };
        gap.resource.is_namespaced || self.frontends.iter().any(reads)
    }

    /// Has each controller predict its backends. The order stays that of [`Self::backends`].
    pub fn model(&'a self) -> Vec<(&'a Backend<'a>, Modelled<'a>)> {
        self.model_only(self.backends.iter().collect())
    }

    /// The same for the wanted backends and those that bear on them: the other ports of their
    /// Services, and whatever else leads to their pods.
    pub fn model_around(
        &'a self,
        is_wanted: impl Fn(&Backend<'_>) -> bool,
    ) -> Vec<(&'a Backend<'a>, Modelled<'a>)> {
        let wanted: Vec<_> = self.backends.iter().filter(|backend| is_wanted(backend)).collect();
        if wanted.len() == self.backends.len() {
            return self.model_only(wanted);
        }
        let pods = wanted.iter().flat_map(|backend| backend.pods());
        let pods: HashSet<_> = pods.map(|pod| &pod.object.name).collect();
        let shares_a_pod =
            |backend: &&Backend| backend.pods().iter().any(|pod| pods.contains(&pod.object.name));
        let near = self.backends.iter().filter(shares_a_pod).chain(wanted.iter().copied());
        let services: HashSet<_> = near.map(|backend| &backend.id.service).collect();
        let is_of_service = |backend: &&Backend| services.contains(&backend.id.service);
        self.model_only(self.backends.iter().filter(is_of_service).collect())
    }

    fn model_only(
        &'a self,
        backends: Vec<&'a Backend<'a>>,
    ) -> Vec<(&'a Backend<'a>, Modelled<'a>)> {
        let mut modelled = Vec::with_capacity(backends.len());
        let mut by_controller: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for backend in backends {
            by_controller.entry(backend.id.controller).or_default().push(backend);
        }
        for own in by_controller.into_values() {
            modelled.extend(own.iter().copied().zip(own[0].controller.model(self, &own)));
        }
        modelled.sort_by_key(|(backend, _)| &backend.id);
        modelled
    }
}

impl BackendId {
    fn of(store: &Store, reference: &BackendRef, controller: &dyn Controller) -> Self {
        let service = store.services().get(&reference.service);
        let known = service.and_then(|service| controller.port_meant(service, &reference.port));
        Self {
            service: reference.service.clone(),
            port: known.map_or(reference.port.clone(), |port| Port::Number(port.number)),
            controller: controller.info().name,
            frontend: None,
        }
    }
}

impl fmt::Display for BackendId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.service, self.port)?;
        self.frontend.as_ref().map_or(Ok(()), |frontend| write!(f, " ({frontend})"))
    }
}

impl<'a> Backend<'a> {
    /// One backend for each check that the controller makes of this port.
    fn split(self) -> Vec<Self> {
        let by_frontend =
            || self.uses.chunk_by(|one, other| std::ptr::eq(one.frontend, other.frontend));
        if !self.controller.has_check_per_frontend() || by_frontend().count() == 1 {
            return vec![self];
        }
        let part = |uses: &[Use<'a>]| Self {
            id: BackendId {
                frontend: Some(uses[0].frontend.object.name.name.clone()),
                ..self.id.clone()
            },
            controller: self.controller,
            uses: uses.to_vec(),
            target: None,
        };
        by_frontend().map(part).collect()
    }

    pub fn frontends(&self) -> impl Iterator<Item = &'a Frontend> {
        self.uses.iter().map(|one| one.frontend)
    }

    pub fn pods(&self) -> &[&'a Pod] {
        self.target.as_ref().map_or(&[], |target| &target.pods)
    }
}

impl Use<'_> {
    pub fn spot(&self) -> Spot {
        Spot::new(&self.frontend.object, self.reference.line)
    }
}

impl<'a> Target<'a> {
    /// For judging settings alone, which needs no pods.
    pub fn without_pods(store: &'a Store, service: &'a Service, port: &'a ServicePort) -> Self {
        Self { store, service, port, pods: Vec::new(), network_policies: Vec::new() }
    }

    pub fn at_port(&self) -> Spot {
        Spot::new(&self.service.object, self.port.line)
    }

    /// A field of the Service's spec.
    pub fn at_spec(&self, key: &str) -> Spot {
        Spot::new(&self.service.object, self.service.spec_line(key))
    }

    /// gRPC-Web and a gRPC gateway do with HTTP/1.1, so they do not count.
    pub fn is_named_for_grpc(&self) -> bool {
        let is_grpc = |name: &str| {
            let has = |wanted: &[&str]| name.split('-').any(|word| wanted.contains(&word));
            has(&["grpc", "GRPC"]) && !has(&["web", "gateway", "gw", "http", "rest", "proxy"])
        };
        let name = match &self.port.target {
            Port::Name(target) if self.port.name.is_empty() => target,
            _ => &self.port.name,
        };
        is_grpc(name) || is_grpc(&self.port.app_protocol)
    }

    /// The Service's port by which a check through the nodes reaches a port of the pod.
    pub fn service_port_to(&self, pod_port: u16) -> Option<&'a ServicePort> {
        self.service.ports.iter().find(|port| self.pod_port(port) == Some(pod_port))
    }

    /// An Event about one of its pods. A pod that has gone is known by its workload's name.
    pub fn pod_event(&self, reason: &str) -> Option<&'a Event> {
        let is_of_target = |event: &&Event| {
            let known = self.store.pod(&event.name);
            self.pods.iter().any(|pod| match known {
                Some(known) => known.owner == pod.owner,
                None => pod.owner.could_name(&event.name.name),
            })
        };
        let events = self.store.events().in_namespace(self.namespace());
        events.filter(|event| event.kind == "Pod" && event.reason == reason).find(is_of_target)
    }
    pub fn namespace(&self) -> &'a str {
        &self.service.object.name.namespace
    }

    /// The pods that get traffic. One that lacks a named target port is no endpoint.
    pub fn endpoints(&self) -> impl Iterator<Item = &'a Pod> {
        let is_endpoint =
            |pod: &&Pod| !pod.is_gone() && pod.spec.port_number(&self.port.target).is_some();
        self.pods.iter().copied().filter(is_endpoint)
    }

    /// The pods that NetworkPolicies apply to, each with its policies.
    pub fn guarded_pods(&self) -> impl Iterator<Item = (&'a Pod, &PodPolicies<'a>)> {
        let all = self.pods.iter().copied().zip(&self.network_policies);
        all.filter(|(pod, policies)| {
            !(policies.count() == 0 || pod.is_gone() || pod.spec.uses_host_network)
        })
    }

    /// The number of a Service port's target.
    pub fn pod_port(&self, port: &ServicePort) -> Option<u16> {
        match &port.target {
            Port::Number(number) => Some(*number),
            name => self.pods.iter().rev().find_map(|pod| pod.spec.port_number(name)),
        }
    }

    /// The pod's port that gets users' requests.
    pub fn serving_port(&self) -> Option<u16> {
        self.pod_port(self.port)
    }

    /// Whether a probe could be there that the input does not show.
    pub fn may_have_unseen_pods(&self) -> bool {
        let has_every_pod = self.store.coverage.is_complete(&PODS, self.namespace());
        self.pods.is_empty() && (self.service.selector.is_empty() || !has_every_pod)
    }
}

struct Joiner<'a> {
    store: &'a Store,
    pods: PodIndex<'a>,
    network_policies: PolicyIndex<'a>,
}

impl<'a> Joiner<'a> {
    fn new(store: &'a Store, namespaces: &BTreeSet<&'a str>) -> Self {
        let pods = PodIndex::new(namespaces.iter().flat_map(|namespace| store.pods_in(namespace)));
        let policies = namespaces.iter().flat_map(|one| store.network_policies().in_namespace(one));
        Self { store, network_policies: PolicyIndex::new(policies, &pods), pods }
    }

    /// A Service can have one number for UDP and for TCP, so the port is found as it was written.
    fn target(&self, reference: &BackendRef, controller: &dyn Controller) -> Option<Target<'a>> {
        let service = self.store.services().get(&reference.service)?;
        let port = controller.port_meant(service, &reference.port)?;
        let pods = self.select(service);
        let network_policies = pods.iter().map(|pod| self.network_policies.of(pod)).collect();
        Some(Target { store: self.store, service, port, pods, network_policies })
    }

    fn select(&self, service: &'a Service) -> Vec<&'a Pod> {
        // With no selector, someone else supplies the endpoints.
        if service.selector.is_empty() {
            return Vec::new();
        }
        let mut pods = self.pods.select(&service.object.name.namespace, &service.selector);
        if pods.iter().any(|pod| pod.is_template()) {
            drop_covered_templates(&mut pods);
        }
        pods.sort_by_key(|pod| (pod.status.created, &pod.object.name));
        pods
    }
}

/// A dump of a cluster holds a Deployment, its ReplicaSets and its pods. Only the pods count.
fn drop_covered_templates(pods: &mut Vec<&Pod>) {
    let real_pods = pods.iter().filter(|pod| !pod.is_template());
    let owners_of_pods: HashSet<_> = real_pods.map(|pod| pod.owner.name.as_str()).collect();
    pods.retain(|pod| {
        let is_owned = pod.owner.kind != pod.object.kind;
        let has_pods = owners_of_pods.contains(pod.owner.name.as_str());
        !pod.is_template() || !(is_owned || has_pods || pod.is_gone())
    });
}

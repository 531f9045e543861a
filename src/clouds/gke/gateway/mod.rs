//! GKE Gateway: the classes that start with `gke-l7`.
//!
//! It never reads probes. It checks `/` unless a HealthCheckPolicy says otherwise, and always
//! through NEGs.

mod backend;
mod backend_policy;
mod fixes;
mod policy;

use super::{IF_MEANT, reported_by_gates};
use crate::clouds::provider_of;
use crate::k8s::BackendRef;
use crate::lb::ProbeUse;
use crate::model::probers::Provider;
use crate::model::requests::Abilities;
use backend::GatewayBackend;
use foldhash::{HashMap, HashSet};

use super::{NEG_GATE, meant_for};
use crate::clouds::common;
use crate::clouds::gke::ingress::{self, Identity};
use crate::k8s::resource::{GATEWAYS, INFERENCE_POOLS};
use crate::k8s::{Frontend, Name, Object, Resource, Store};
use crate::lb::fixes::likeness::{MAX_SEARCHED, is_alike};
use crate::lb::{Backend, Controller, ControllerInfo, Modelled, Reported, Target, Topology};
use crate::model::probers::GOOGLE_HC;
use crate::yaml::{Invalid, Port};

static POLICIES: Resource = Resource::namespaced(
    "HealthCheckPolicy",
    "networking.gke.io/v1",
    "healthcheckpolicies",
    "what they set is unknown",
);

pub static INFO: ControllerInfo = ControllerInfo {
    name: "gke-gateway",
    builder: "GKE",
    cloud: "Google",
    prober: &GOOGLE_HC,
    resources: &[&POLICIES, &backend_policy::BACKEND_POLICIES, &INFERENCE_POOLS],
    settings_kind: "HealthCheckPolicy",
    settings_origin: "health-check-policy",
    pod_group: "NEG",
    gate: Some(NEG_GATE),
    error_reasons: &["Sync", "Translate"],
    status_annotations: &["cloud.google.com/neg-status"],
    stops_on_error: false,
    fails_open: false,
    probe_use: ProbeUse::Never,
    abilities: Abilities { host: true, grpc: true, tcp: true, statuses: false },
    interval_margin: Some(0),
    sends_from_ranges: true,
    firewall: "a firewall",
    has_live_state: true,
    check_follows_traffic: false,
};

#[derive(Debug)]
pub struct Gateway;

impl Controller for Gateway {
    fn info(&self) -> &'static ControllerInfo {
        &INFO
    }

    fn reads(&self, route: &Frontend, resource: &Resource) -> bool {
        *resource != INFERENCE_POOLS || route.backends.iter().any(BackendRef::is_pool)
    }

    fn takes_pools(&self) -> bool {
        true
    }

    fn check_shape(&self, object: &Object) -> Result<(), Invalid> {
        if (object.group.as_str(), object.kind.as_str()) == (POLICIES.group(), POLICIES.kind) {
            policy::validate(object)?;
        }
        Ok(())
    }

    /// A Gateway that is out of sight is taken to be GKE's only where something else shows GKE.
    fn claims(&self, store: &Store, route: &Frontend) -> bool {
        route.is_request_route()
            && route.gateways.iter().any(|gateway| match store.gateway_class(gateway) {
                Some(class) => class.starts_with("gke-l7") && !is_multi_cluster(class),
                None => {
                    !store.coverage.is_complete(&GATEWAYS, &gateway.namespace)
                        && shows_gke(store, route)
                }
            })
    }

    fn model<'a>(
        &self,
        topology: &'a Topology<'a>,
        backends: &[&'a Backend<'a>],
    ) -> Vec<Modelled<'a>> {
        let policies = Policies::new(topology.store);
        let mut modelled = Vec::new();
        for ports in backends.chunk_by(|one, other| one.id.service == other.id.service) {
            // A HealthCheckPolicy has no port selector.
            let siblings = common::Siblings::among(ports);
            for backend in ports {
                let model = backend
                    .target
                    .as_ref()
                    .map(|target| GatewayBackend::new(backend, target, &policies, siblings));
                let reported = Reported {
                    is_regional: is_regional(topology.store, backend),
                    ..reported_by_gates(&INFO, backend)
                };
                modelled.push(Modelled { reported, ..Modelled::of(model) });
            }
        }
        modelled
    }

    /// Gateway's names are not documented, but are seen to hold these parts.
    fn names_check(&self, backend: &Backend<'_>, _reported: &Reported, name: &str) -> bool {
        let Port::Number(port) = backend.id.port else { return false };
        let Name { namespace, name: service } = &backend.id.service;
        let parts = name.splitn(3, '-').nth(2).unwrap_or_default();
        Identity::in_name(name).is_none()
            && parts.starts_with(&format!("{namespace}-{service}-{port}-"))
    }
}

/// The controller of such a class is closed, and its backends may be in other clusters.
pub fn is_multi_cluster(class: &str) -> bool {
    class.starts_with("gke-l7") && class.ends_with("-mc")
}

/// The Services that a HealthCheckPolicy is for.
pub fn policy_targets(store: &Store) -> HashSet<Name> {
    store.objects(POLICIES.group(), POLICIES.kind).filter_map(policy::target_of).collect()
}

/// A Service's NEG annotation is no such sign: GKE gives one to the Services of Istio's routes too.
fn shows_gke(store: &Store, route: &Frontend) -> bool {
    let has_policy = |reference: &BackendRef| {
        store.objects_in(&POLICIES, &reference.service.namespace).next().is_some()
    };
    provider_of(store, route) == Some(Provider::Gke)
        || route.gateways.iter().any(|gateway| gateway.name.contains("gke"))
        || route.backends.iter().any(has_policy)
}

struct Policies<'a> {
    by_target: HashMap<Name, &'a Object>,
    /// By namespace, those whose Service was not seen.
    unused: HashMap<&'a str, Vec<&'a Object>>,
    /// Each Service's GCPBackendPolicy.
    of_backends: HashMap<Name, &'a Object>,
}

impl<'a> Policies<'a> {
    fn new(store: &'a Store) -> Self {
        let mut oldest_first: Vec<_> = store.objects(POLICIES.group(), POLICIES.kind).collect();
        oldest_first
            .sort_by_cached_key(|policy| policy.tree["metadata"]["creationTimestamp"].text());
        let mut policies = Self {
            by_target: HashMap::default(),
            unused: HashMap::default(),
            of_backends: backend_policy::by_service(store),
        };
        for policy in oldest_first {
            let Some(target) = policy::target_of(policy) else { continue };
            if !store.services().contains_key(&target) {
                policies.unused.entry(&policy.name.namespace).or_default().push(policy);
            }
            // Of several policies for one Service, the oldest counts.
            policies.by_target.entry(target).or_insert(policy);
        }
        policies
    }

    fn of(&self, target: &Target<'_>) -> Option<&'a Object> {
        self.by_target.get(&target.service.key()).copied()
    }

    /// A policy whose Service was not seen, and has a name like this one's.
    fn stray_for(&self, target: &Target<'_>) -> Option<&'a Object> {
        let service = &target.service.object.name.name;
        let mut unused = self.unused.get(target.namespace())?.iter().take(MAX_SEARCHED).copied();
        unused
            .find(|one| policy::target_of(one).is_some_and(|named| is_alike(&named.name, service)))
    }

    /// Settings that look meant for the Service, and have no effect on it.
    fn unused_by(&self, target: &Target<'_>) -> Option<String> {
        if ingress::BACKEND_CONFIG.read(&target.service.object).is_some() {
            return Some("A BackendConfig has no effect behind a Gateway".to_owned());
        }
        let policy = meant_for(target, self.unused.get(target.namespace())?)?;
        Some(format!("{policy} targets no Service that was seen: {IF_MEANT}"))
    }
}

fn is_regional(store: &Store, backend: &Backend<'_>) -> bool {
    classes(store, backend).any(|class| class.contains("rilb") || class.contains("regional"))
}

/// Whether it is behind Google's classic load balancer.
fn is_classic(store: &Store, backend: &Backend<'_>) -> bool {
    classes(store, backend).any(|class| class.starts_with("gke-l7-gxlb"))
}

fn classes<'a>(store: &'a Store, backend: &'a Backend<'_>) -> impl Iterator<Item = &'a str> {
    let gateways = backend.uses.iter().flat_map(|one| &one.frontend.gateways);
    gateways.filter_map(|gateway| store.gateway_class(gateway))
}

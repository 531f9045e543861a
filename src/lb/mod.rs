//! What load balancers' controllers do with Kubernetes objects, and what can go wrong with that.
//!
//! A [`Topology`] joins frontends to Services and pods, with no cloud in mind. Each
//! [`Controller`] claims its own frontends and predicts their checks. The `rules` here hold for every
//! controller, and each controller adds its own. A rule gives a [`Problem`]: a [`Cause`], and a remedy
//! that `fixes` derives from an intent. Nothing here writes a sentence or touches a cluster.

pub mod asked;
pub mod aws;
pub mod azure;
mod case;
pub mod cloud;
pub mod rollout;

pub mod cause;
pub mod common;
mod controller;
pub mod fixes;
pub mod gke;
mod health_check;
mod prediction;
mod probes;
mod problem;
mod provider;
pub mod rules;
pub mod settings;
#[cfg(test)]
mod tests;
mod topology;
pub mod unmodelled;

pub use case::{Case, Observed, Subject};
pub use cause::Cause;
pub use controller::{
    BackendModel, Controller, ControllerInfo, FrontendStatus, Modelled, Reported, StatusEntry,
};
pub use health_check::{Check, Health, LiveCheck, Origin, REPORTED_HEALTH_LAG, query_of};
pub use prediction::{NODE_PORTS, Prediction, TargetMode};
pub use probes::Probed;
pub use problem::Problem;
pub use provider::{has_class, provider_of, provider_of_node};
pub use topology::{Backend, BackendId, Target, Topology, Use};

use std::sync::LazyLock;

use crate::k8s::object::misspelt;
use crate::k8s::{Event, Frontend, LoadError, Object, Pod, Store};
use crate::model::probers::Prober;

/// The reasons of Normal events that can call for the user to act. Others only tell of progress.
const TELLING_REASONS: [&str; 2] = ["XPN", gke::gate_reason::WITHOUT_CHECK];

/// Every controller that is modelled. The first to claim a frontend has it.
pub static CONTROLLERS: &[&dyn Controller] = &[
    &gke::ingress::Ingress,
    &gke::gateway::Gateway,
    &gke::service::StandaloneNeg,
    &gke::service::LoadBalancer,
    &aws::Alb,
    &aws::Nlb,
    &azure::ApplicationGateway,
    &azure::LoadBalancer,
];

pub fn controller_of(store: &Store, frontend: &Frontend) -> Option<&'static dyn Controller> {
    // A class speaks for itself. Without one, the controllers of other clouds have no claim.
    let provider = if has_class(store, frontend) { None } else { provider_of(store, frontend) };
    let may_claim = |controller: &&dyn Controller| {
        provider.is_none() || controller.info().prober.provider == provider
    };
    let mut controllers = CONTROLLERS.iter().copied().filter(may_claim);
    controllers.find(|controller| controller.claims(store, frontend))
}

/// The Ingresses and routes of any class, and the Services that have a load balancer of their own.
pub fn frontends(store: &Store) -> impl Iterator<Item = &Frontend> {
    let has_load_balancer = |service: &&Frontend| {
        service.is_load_balancer_service() || controller_of(store, service).is_some()
    };
    store.frontends().chain(store.service_frontends().filter(has_load_balancer))
}

pub fn has_frontends(store: &Store) -> bool {
    frontends(store).next().is_some()
}

/// Adds an object to the store, unless it is a controller's own and has a shape that cannot be read.
/// Gives the object that it replaces.
pub fn add_to(store: &mut Store, object: Object) -> Result<Option<Object>, LoadError> {
    let is_progress = object.kind == "Event"
        && !Event::is_warning(&object)
        && !TELLING_REASONS.contains(&object.tree["reason"].text().as_str());
    if is_progress {
        return Ok(None);
    }
    static KINDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
        let resources = CONTROLLERS.iter().flat_map(|controller| controller.info().resources);
        resources.map(|resource| resource.kind).collect()
    });
    if let Some(meant) = misspelt(&object.kind, &KINDS) {
        return Err(object.error(object.tree["kind"].must_be("kind", meant)));
    }
    for controller in CONTROLLERS {
        controller.validate(&object).map_err(|invalid| object.error(invalid))?;
    }
    let further: Vec<_> =
        CONTROLLERS.iter().flat_map(|one| one.further_backends(&object)).collect();
    if further.is_empty() {
        return store.add(object);
    }
    let replaced = store.add(object.clone())?;
    store.add_backends(&object, further);
    Ok(replaced)
}

/// The checker that a pod's readiness gate says it is waiting for.
pub fn expected_checker(pod: &Pod) -> Option<&'static Prober> {
    let controllers = CONTROLLERS.iter().filter(|controller| controller.gate_implies_requests());
    let mut infos = controllers.map(|controller| controller.info());
    infos.find(|info| info.gate_of(pod).is_some()).map(|info| info.prober)
}

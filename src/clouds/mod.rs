//! The controllers of each cloud: which frontends they claim, and what check they make of a
//! backend.
//!
//! A controller predicts and edits. It also raises the findings for what only it refuses or
//! ignores. Whatever holds on every cloud is a rule in `findings/`.

pub mod aws;
pub mod azure;
mod common;
pub mod gke;
mod provider;
#[cfg(test)]
mod tests;
pub mod unmodelled;

use std::sync::LazyLock;

use crate::findings::no_health_check;
use crate::k8s::object::misspelt;
use crate::k8s::{Event, Frontend, LoadError, Object, Pod, Store};
use crate::lb::fixes::Placeholders;
use crate::lb::{Controller, Fix, Topology};
use crate::model::intent::Intent;
use crate::model::probers::Prober;

pub use provider::{by_marks, has_class, provider_of, provider_of_node};

/// The reasons of Normal events that can call for the user to act. Others only tell of progress.
const TELLING_REASONS: [&str; 2] = ["XPN", no_health_check::WITHOUT_CHECK];

/// The reasons of the Events about pods that a rule reads.
pub const POD_EVENT_REASONS: [&str; 2] = ["FailedPreStopHook", no_health_check::WITHOUT_CHECK];

/// Every controller that is modelled. The first to claim a frontend has it.
pub static CONTROLLERS: &[&dyn Controller] = &[
    &gke::ingress::Ingress,
    &gke::gateway::Gateway,
    &gke::service::StandaloneNeg,
    &gke::service::LoadBalancer,
    &aws::Alb,
    &aws::Nlb,
    &aws::PROVIDER_NLB,
    &aws::CLASSIC,
    &aws::ALB_GATEWAY,
    &aws::NLB_GATEWAY,
    &aws::OwnBinding,
    &azure::ApplicationGateway,
    &azure::LoadBalancer,
];

/// With a namespace, it holds only the frontends and the Services of that one.
pub fn topology<'a>(store: &'a Store, namespace: Option<&str>) -> Topology<'a> {
    Topology::new(store, namespace, controller_of)
}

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

/// Adds an object to the store, unless it is a controller's own and has a shape that cannot be
/// read. Gives the object that it replaces.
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
        controller.check_shape(&object).map_err(|invalid| object.error(invalid))?;
    }
    let further = Vec::from_iter(CONTROLLERS.iter().flat_map(|one| one.further_backends(&object)));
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

/// Traffic does not show which controller made a check, so each that sends this checker has a say.
pub fn fix_with_placeholders(
    checker: &Prober,
    intent: &Intent,
    placeholders: &Placeholders<'_>,
) -> Fix {
    let controllers = CONTROLLERS.iter().filter(|one| one.info().prober == checker);
    controllers
        .map(|one| one.with_placeholders(intent, placeholders))
        .fold(Fix::default(), Fix::and)
}

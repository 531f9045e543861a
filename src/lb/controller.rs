//! What a load balancer must supply to get the shared rules, fixes and reports.

use std::fmt::Debug;

use super::fixes::{Placeholders, Remedy};
use super::{Backend, Case, Health, Prediction, Probed, Problem, Topology, common};
use crate::k8s::{
    BackendRef, Condition, Frontend, Name, Object, Pod, Resource, Service, ServicePort, Store,
};
use crate::model::intent::{CheckChange, Intent};
use crate::model::probers::Prober;
use crate::model::protocol::Protocol;
use crate::yaml::{Invalid, Port};

/// The program that turns Kubernetes objects into one kind of load balancer.
pub trait Controller: Debug + Sync {
    fn info(&self) -> &'static ControllerInfo;

    /// Whether one of [`ControllerInfo::resources`] bears on this frontend.
    fn reads(&self, _frontend: &Frontend, _resource: &Resource) -> bool {
        true
    }

    /// Refuses an object of its own whose shape cannot be read. Any other object is fine.
    fn validate(&self, _object: &Object) -> Result<(), Invalid> {
        Ok(())
    }

    /// Whether the frontend is meant for this controller, even if a mistake keeps it from being built.
    fn claims(&self, store: &Store, frontend: &Frontend) -> bool;

    /// The backends that an object names in a way of this controller's own.
    fn further_backends(&self, _object: &Object) -> Vec<BackendRef> {
        Vec::new()
    }

    /// Whether it sends traffic to what a frontend of its own names here.
    fn serves(&self, _store: &Store, _frontend: &Frontend, _reference: &BackendRef) -> bool {
        true
    }

    /// The Service's port that a frontend means.
    fn port_meant<'a>(&self, service: &'a Service, named: &Port) -> Option<&'a ServicePort> {
        service.port(named)
    }

    /// Whether two frontends of one Service port each get a check of their own.
    fn has_check_per_frontend(&self) -> bool {
        false
    }

    /// Whether a pod with its readiness gate is sure to be sent requests, and not only connections.
    fn gate_implies_requests(&self) -> bool {
        true
    }

    /// Gives one result for each backend. They come together since they can share settings, and are
    /// in order of Service and port.
    fn model<'a>(
        &self,
        topology: &'a Topology<'a>,
        backends: &[&'a Backend<'a>],
    ) -> Vec<Modelled<'a>>;

    /// Mistakes in a frontend as a whole.
    fn frontend_problems(&self, _store: &Store, _frontend: &Frontend) -> Vec<Problem> {
        Vec::new()
    }

    /// What the controller has written on the frontend.
    fn frontend_status(&self, _store: &Store, _frontend: &Frontend) -> FrontendStatus {
        FrontendStatus::default()
    }

    /// Whether the cloud would give this backend's health check that name.
    fn names_check(&self, _backend: &Backend<'_>, _reported: &Reported, _name: &str) -> bool {
        false
    }

    /// The fix for an intent where only traffic was seen, and no object is known.
    fn with_placeholders(&self, _intent: &Intent, _placeholders: &Placeholders<'_>) -> Remedy {
        Remedy::default()
    }
}

/// A controller's view of one backend whose Service and port are known.
pub trait BackendModel<'a> {
    fn prediction(&self) -> &Prediction<'a>;

    /// False where kube-proxy answers the check for the node, so that no pod ever sees it.
    fn checks_pods(&self) -> bool {
        true
    }

    /// Whether asking a pod what the predicted check says shows how the real one fares.
    fn can_be_asked(&self) -> bool {
        self.checks_pods()
    }

    /// Mistakes in how the Service is tied to the load balancer and to its settings.
    fn setup_problems(&self, _case: &Case<'_, 'a>) -> Vec<Problem> {
        Vec::new()
    }

    /// Mistakes in the check itself. It is asked only where the check is known.
    fn check_problems(&self, _case: &Case<'_, 'a>) -> Vec<Problem> {
        Vec::new()
    }

    /// What keeps the checks from the pods. It is asked only where the checked port is right.
    fn network_problems(&self, case: &Case<'_, 'a>) -> Vec<Problem> {
        Vec::from_iter(common::network::policy_problem(case))
    }

    /// What follows if nothing sets a path by hand, and the pods have this readiness probe.
    fn unread_probe(&self, case: &Case<'_, 'a>, probed: Probed<'a>) -> Option<Problem> {
        Some(common::default_check(case, probed)?.fix(case.aim_at_readiness()))
    }

    fn set_check(&self, change: &CheckChange) -> Remedy;

    /// Changes what the load balancer speaks to the serving port for users' requests. A
    /// layer-4 balancer has no say in that.
    fn set_traffic_protocol(&self, _protocol: Protocol) -> Remedy {
        Remedy::default()
    }

    fn admit_checkers(&self) -> Remedy;
}

/// The fixed facts of a controller, and the names by which reports speak of it.
#[derive(Debug)]
pub struct ControllerInfo {
    /// The name in JSON and metrics.
    pub name: &'static str,
    /// Who builds the load balancer, such as "GKE".
    pub builder: &'static str,
    /// Who runs it, such as "Google".
    pub cloud: &'static str,
    pub prober: &'static Prober,
    /// The kinds that it reads, beyond those that every backend is judged by.
    pub resources: &'static [&'static Resource],
    /// What sets the check by hand, such as "BackendConfig".
    pub settings_kind: &'static str,
    /// The same, as the `origin` of a check in JSON.
    pub settings_origin: &'static str,
    /// What lets it talk straight to pods, such as "NEG".
    pub pod_group: &'static str,
    /// How the name of its readiness gate starts, if it has one.
    pub gate: Option<&'static str>,
    /// The reasons of the Events by which it says that it has stopped applying changes.
    pub error_reasons: &'static [&'static str],
    /// The annotations that it writes, which a printed manifest leaves out.
    pub status_annotations: &'static [&'static str],
    /// One bad backend stops the whole frontend from being updated.
    pub stops_on_error: bool,
    /// It copies a readiness probe, once, when it creates the check.
    pub copies_probe: bool,
    pub can_set_host: bool,
    pub can_check_grpc: bool,
    /// The check's protocol follows that of users' requests unless it is set.
    pub check_follows_traffic: bool,
}

pub struct Modelled<'a> {
    pub reported: Reported,
    /// `None` if the Service or its port is not there.
    pub model: Option<Box<dyn BackendModel<'a> + 'a>>,
}

/// What the load balancer itself says of a backend, through the cluster.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Reported {
    pub health: Option<Health>,
    /// The cloud's name for the backend and its check.
    pub name: Option<String>,
    /// The pods' readiness gates show that the check has not passed.
    pub has_gate_failed: bool,
    /// The check belongs to a region, which the cloud's commands must be told.
    pub is_regional: bool,
}

#[derive(Debug, Clone, Default)]
pub struct FrontendStatus {
    pub entries: Vec<StatusEntry>,
    /// The controller adds a backend of its own, for requests that match no rule.
    pub gets_default_backend: bool,
}

/// The health of one backend, as the controller wrote it on a frontend.
#[derive(Debug, Clone)]
pub struct StatusEntry {
    pub name: String,
    pub health: Health,
    /// `None` where the name fits no Service port that is known.
    pub backend: Option<(Name, Port)>,
    /// It is the controller's own backend, and not the user's app.
    pub is_default_backend: bool,
}

impl<'a> Modelled<'a> {
    /// For a backend of which the cluster reports nothing.
    pub fn of(model: Option<impl BackendModel<'a> + 'a>) -> Self {
        Self { reported: Reported::default(), model: model.map(|model| Box::new(model) as _) }
    }
}

impl ControllerInfo {
    pub fn gate_of<'a>(&self, pod: &'a Pod) -> Option<&'a Condition> {
        let prefix = self.gate?;
        pod.status.gates.iter().find(|gate| gate.name.starts_with(prefix))
    }
}

//! What a load balancer must supply to get the shared rules, fixes and reports.

use std::fmt::Debug;

use jiff::Timestamp;
use serde::Serialize;

use super::evidence::{LiveCheck, LiveState};
use super::fixes::{Fix, Placeholders};
use super::{Backend, Facts, Finding, NotCopied, PodProbe, Prediction, TargetMode, Topology};
use crate::k8s::{
    BackendRef, Condition, Frontend, Name, Object, Pod, Resource, Service, ServicePort, Store,
};
use crate::model::check::{CheckFields, Timing};
use crate::model::intent::Intent;
use crate::model::probers::Prober;
use crate::model::protocol::Protocol;
use crate::model::requests::Abilities;
use crate::yaml::{Invalid, Port};

use super::{RequestLog, TimeoutChange, Timeouts};

/// The program that turns Kubernetes objects into one kind of load balancer.
pub trait Controller: Debug + Sync {
    fn info(&self) -> &'static ControllerInfo;

    /// Whether one of [`ControllerInfo::resources`] bears on this frontend.
    fn reads(&self, _frontend: &Frontend, _resource: &Resource) -> bool {
        true
    }

    /// The namespaces that can hold its settings for a frontend, beyond those of the backends.
    fn further_namespaces(&self, _store: &Store, _frontend: &Frontend) -> Vec<String> {
        Vec::new()
    }

    /// The reason of the Event on its own pod by which it says that the cloud refuses its update.
    fn own_pod_reason(&self) -> Option<&'static str> {
        None
    }

    /// Refuses an object of its own whose shape cannot be read. Any other object is fine.
    fn check_shape(&self, _object: &Object) -> Result<(), Invalid> {
        Ok(())
    }

    /// Whether the frontend is meant for this controller, even if a mistake keeps it from being
    /// built.
    fn claims(&self, store: &Store, frontend: &Frontend) -> bool;

    /// The backends that an object names in a way of this controller's own.
    fn further_backends(&self, _object: &Object) -> Vec<BackendRef> {
        Vec::new()
    }

    /// Whether it can send traffic to an InferencePool.
    fn takes_pools(&self) -> bool {
        false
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
    fn validate_frontend(&self, _store: &Store, _frontend: &Frontend) -> Vec<Finding> {
        Vec::new()
    }

    /// Mistakes that show only beside the other frontends of one load balancer. Each comes with the
    /// frontend that it keeps from being built.
    fn validate_groups<'s>(
        &self,
        _store: &'s Store,
        _frontends: &[&'s Frontend],
    ) -> Vec<(&'s Frontend, Finding)> {
        Vec::new()
    }

    /// What the controller has written on the frontend.
    fn frontend_status(&self, _store: &Store, _frontend: &Frontend) -> FrontendStatus {
        FrontendStatus::default()
    }

    /// Whether the cloud would give this backend, and so its health check, that name.
    fn names_check(&self, _backend: &Backend<'_>, _reported: &Reported, _name: &str) -> bool {
        false
    }

    /// The fix for an intent where only traffic was seen, and no object is known.
    fn with_placeholders(&self, _intent: &Intent, _placeholders: &Placeholders<'_>) -> Fix {
        Fix::default()
    }
}

/// A controller's view of one backend whose Service and port are known.
pub trait BackendModel<'a> {
    fn prediction(&self) -> &Prediction<'a>;

    /// Takes the check as the cloud describes it, where no object of the cluster sets it.
    fn adopt(&mut self, _live: &LiveCheck) {}

    /// What only this controller refuses or ignores in the backend's objects.
    fn validate(&self, _facts: &Facts<'_, 'a>) -> Vec<Finding> {
        Vec::new()
    }

    /// The check's timing in one mode, since the mode may be unknown.
    fn timing_in(&self, _mode: TargetMode) -> Timing {
        self.prediction().check.timing
    }

    /// Why a controller that copies probes does not copy this one.
    fn why_not_copied(&self, _probe: PodProbe<'a>) -> Option<NotCopied> {
        None
    }

    /// Lets a controller say more of why it checks its default path beside this probe, and what to
    /// do.
    fn explain_default(
        &self,
        _facts: &Facts<'_, 'a>,
        _probe: PodProbe<'a>,
        finding: Finding,
    ) -> Finding {
        finding
    }

    fn set_check(&self, change: &CheckFields) -> Fix;

    /// The same where the cloud may have described the check, which matters only if no object sets
    /// it.
    fn set_live_check(&self, change: &CheckFields, _live: Option<&LiveCheck>) -> Fix {
        self.set_check(change)
    }

    /// Changes what the load balancer speaks to the serving port for users' requests. A layer-4
    /// balancer has no say in that.
    fn set_traffic_protocol(&self, _protocol: Protocol) -> Fix {
        Fix::default()
    }

    /// Makes it speak HTTP/2 to a port that serves gRPC. `None` if the user has chosen a protocol,
    /// or it has no say. `is_plain` where the port is known to have no TLS.
    fn speak_grpc(&self, _is_plain: bool) -> Option<Fix> {
        None
    }

    /// Makes the load balancer talk straight to the pods, and not through the nodes.
    fn use_pod_targets(&self) -> Fix {
        Fix::default()
    }

    fn timeouts(&self) -> Timeouts {
        Timeouts::default()
    }

    fn set_timeout(&self, _change: TimeoutChange) -> Fix {
        Fix::default()
    }

    /// `None` where no one command reads it.
    fn request_log(&self, _reported: &Reported) -> Option<RequestLog> {
        None
    }

    /// Opens the cloud's firewall to the checkers.
    fn admit_checkers(&self) -> Fix;

    /// How to see the check that exists, which the cloud knows by this name.
    fn show_live_check(&self, _name: &str, _is_regional: bool) -> Fix {
        Fix::default()
    }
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
    /// When every target fails its check, all of them get traffic.
    pub fails_open: bool,
    pub probe_use: ProbeUse,
    pub abilities: Abilities,
    /// By how many seconds a check's interval must exceed its timeout. `None` if it need not.
    pub interval_margin: Option<i64>,
    /// Checks and users' requests come from its checker's published ranges.
    pub sends_from_ranges: bool,
    /// What keeps checks from pods in its cloud, such as "a firewall".
    pub firewall: &'static str,
    /// Whether `--cloud` can read its live state.
    pub has_live_state: bool,
    /// The check's protocol follows that of users' requests unless it is set.
    pub check_follows_traffic: bool,
}

/// What a controller makes of a readiness probe.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProbeUse {
    Never,
    /// It copies the probe when it creates the check, and never again.
    CopiedOnce,
    CopiedOnEverySync,
}

/// The worse is the greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Health {
    Unknown,
    Healthy,
    Unhealthy,
}

/// A readiness gate that stays closed for as long as the check fails.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClosedGate {
    pub pod: String,
    pub reason: String,
    pub message: String,
    /// The check gets no answer at all.
    pub is_timeout: bool,
    pub since: Option<Timestamp>,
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
    /// When a gate last gave up waiting, where gates do that.
    pub gate_gave_up_at: Option<Timestamp>,
    pub closed_gates: Vec<ClosedGate>,
    /// A pod that its gate let through before any check existed.
    pub unchecked_pod: Option<String>,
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

impl StatusEntry {
    /// Whether it is unhealthy, and belongs to none of the user's backends.
    pub fn is_unmatched_failure(&self) -> bool {
        self.health == Health::Unhealthy && (self.backend.is_none() || self.is_default_backend)
    }
}

impl<'a> Modelled<'a> {
    /// For a backend of which the cluster reports nothing.
    pub fn of(model: Option<impl BackendModel<'a> + 'a>) -> Self {
        Self { reported: Reported::default(), model: model.map(|model| Box::new(model) as _) }
    }
}

impl Reported {
    /// Whether some endpoint passes. A report of health says no more than that.
    pub fn passes(&self) -> Option<bool> {
        match self.health {
            Some(Health::Healthy) => Some(true),
            Some(Health::Unhealthy) => Some(false),
            Some(Health::Unknown) | None => self.has_gate_failed.then_some(false),
        }
    }

    /// Prefers what the cloud says now to what the controller wrote, which can be minutes old.
    pub fn refined_by(&self, cloud: Option<&LiveState>) -> Self {
        let mut refined = self.clone();
        if let Some(cloud) = cloud {
            if cloud.count(true) > 0 {
                refined.health = Some(Health::Healthy);
            } else if cloud.count(false) > 0 {
                refined.health = Some(Health::Unhealthy);
            }
            refined.name = Some(cloud.name.clone());
            refined.is_regional = cloud.is_regional;
        }
        refined
    }
}

impl ControllerInfo {
    pub fn gate_of<'a>(&self, pod: &'a Pod) -> Option<&'a Condition> {
        let prefix = self.gate?;
        pod.status.gates.iter().find(|gate| gate.name.starts_with(prefix))
    }
}

//! ALB Ingresses. Each has a target group of its own for each Service port.

mod actions;
mod backend;
mod class;
mod idle_timeout;

pub use class::is_its_class;

use super::open_security_groups;
use crate::clouds::common;
use crate::lb::ProbeUse;
use crate::lb::Reported;
use crate::model::requests::Abilities;
use backend::AlbBackend;

use super::keys::{
    ALB, {self},
};
use super::{gate, target_group};
use crate::k8s::resource::INGRESS_CLASSES;
use crate::k8s::{BackendRef, Frontend, Object, Resource, Store};
use crate::lb::fixes::{Fix, Placeholders};
use crate::lb::{Backend, Controller, ControllerInfo, Finding, Modelled, Topology};
use crate::model::intent::Intent;
use crate::model::probers::AWS_ELB;
use crate::model::protocol::Protocol;

const BACKEND_PROTOCOL: &str = "backend-protocol";
const PROTOCOL_VERSION: &str = "backend-protocol-version";

pub(super) static INFO: ControllerInfo = ControllerInfo {
    name: "aws-alb",
    builder: "AWS",
    cloud: "AWS",
    prober: &AWS_ELB,
    resources: &[&INGRESS_CLASSES, &class::PARAMETERS],
    settings_kind: common::SETTINGS_KIND,
    settings_origin: common::SETTINGS_ORIGIN,
    pod_group: "target group of type ip",
    gate: Some(gate::GATE),
    error_reasons: &["FailedBuildModel", "FailedDeployModel"],
    status_annotations: &[],
    stops_on_error: false,
    probe_use: ProbeUse::Never,
    abilities: Abilities { statuses: true, ..Abilities::NONE },
    interval_margin: Some(ALB.interval_margin),
    sends_from_ranges: false,
    firewall: "a security group",
    has_live_state: false,
    check_follows_traffic: true,
};

#[derive(Debug)]
pub struct Alb;

impl Controller for Alb {
    fn info(&self) -> &'static ControllerInfo {
        &INFO
    }

    fn reads(&self, ingress: &Frontend, _resource: &Resource) -> bool {
        ingress.annotated_class().is_none()
    }

    fn claims(&self, store: &Store, frontend: &Frontend) -> bool {
        class::claims(store, frontend)
    }

    fn further_backends(&self, object: &Object) -> Vec<BackendRef> {
        actions::backends(object)
    }

    fn serves(&self, _store: &Store, _ingress: &Frontend, reference: &BackendRef) -> bool {
        !actions::is_action(reference)
    }

    fn has_check_per_frontend(&self) -> bool {
        true
    }

    /// An NLB has the same gate, and by default only connects.
    fn gate_implies_requests(&self) -> bool {
        false
    }

    fn model<'a>(
        &self,
        topology: &'a Topology<'a>,
        backends: &[&'a Backend<'a>],
    ) -> Vec<Modelled<'a>> {
        let idle_timeouts = idle_timeout::of_groups(topology.store);
        let mut modelled = Vec::new();
        for ports in backends.chunk_by(|one, other| one.id.service == other.id.service) {
            modelled.extend(common::model_each(ports, gate::reported, |backend, target| {
                let ingress = backend.uses[0].frontend;
                let idle_timeout =
                    idle_timeout::IdleTimeout::of(topology.store, ingress, &idle_timeouts);
                AlbBackend::new(ingress, target, ports, idle_timeout)
            }));
        }
        modelled
    }

    fn validate_frontend(&self, store: &Store, ingress: &Frontend) -> Vec<Finding> {
        let object = &ingress.object;
        let mut findings = Vec::from_iter(class::finding(store, ingress));
        findings.extend(ALB.misspelt(object, &[BACKEND_PROTOCOL, PROTOCOL_VERSION]));
        let annotations = common::Annotations::new(ALB.prefix, object);
        findings.extend(ALB.foreign(&keys::NLB, object, &annotations));
        findings
    }

    fn names_check(&self, backend: &Backend<'_>, _reported: &Reported, name: &str) -> bool {
        name.starts_with(&gate::start_of_group_name(backend))
    }

    fn with_placeholders(&self, intent: &Intent, placeholders: &Placeholders<'_>) -> Fix {
        const BEHIND: &str = "an ALB";
        match intent {
            Intent::SetCheck(change) => {
                target_group::with_placeholders(&ALB, BEHIND, change, placeholders)
            }
            Intent::SpeakTls(is_tls) => {
                let protocol = Protocol::over(*is_tls).to_string();
                let keys = [BACKEND_PROTOCOL, keys::PROTOCOL];
                let settings = keys.map(|key| (ALB.full(key), protocol.clone()));
                Fix::saying(format!("Behind {BEHIND}:"))
                    .then(placeholders.annotate("service", settings))
            }
            Intent::AdmitCheckers => open_security_groups(),
            _ => Fix::default(),
        }
    }
}

//! ALB Ingresses. Each has a target group of its own for each Service port.

mod actions;
mod backend;
mod class;

pub use class::is_its_class;

use backend::AlbBackend;

use super::keys::{self, ALB};
use super::{Advice, gate, target_group};
use crate::k8s::resource::INGRESS_CLASSES;
use crate::k8s::{BackendRef, Frontend, Object, Resource, Store};
use crate::lb::fixes::{Placeholders, Remedy};
use crate::lb::{Backend, Controller, ControllerInfo, Modelled, Problem, Topology, common};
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
    copies_probe: false,
    can_set_host: false,
    can_check_grpc: false,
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
        _topology: &'a Topology<'a>,
        backends: &[&'a Backend<'a>],
    ) -> Vec<Modelled<'a>> {
        let mut modelled = Vec::new();
        for ports in backends.chunk_by(|one, other| one.id.service == other.id.service) {
            let do_ports_differ = common::do_probes_differ(ports);
            modelled.extend(common::model_each(ports, gate::reported, |backend, target| {
                AlbBackend::new(backend.uses[0].frontend, target, do_ports_differ)
            }));
        }
        modelled
    }

    fn frontend_problems(&self, store: &Store, ingress: &Frontend) -> Vec<Problem> {
        let object = &ingress.object;
        let mut problems = Vec::from_iter(class::problem(store, ingress));
        problems.extend(ALB.misspelt(object, &[BACKEND_PROTOCOL, PROTOCOL_VERSION]));
        let annotations = common::Annotations::new(ALB.prefix, object);
        problems.extend(ALB.foreign(&keys::NLB, object, &annotations));
        problems
    }

    fn with_placeholders(&self, intent: &Intent, placeholders: &Placeholders<'_>) -> Remedy {
        const BEHIND: &str = "an ALB";
        match intent {
            Intent::SetCheck(change) => {
                target_group::with_placeholders(&ALB, BEHIND, change, placeholders)
            }
            Intent::SpeakTls(is_tls) => {
                let protocol = Protocol::over(*is_tls).to_string();
                let keys = [BACKEND_PROTOCOL, keys::PROTOCOL];
                let settings = keys.map(|key| (ALB.full(key), protocol.clone()));
                Remedy::of(common::Advice::Behind(BEHIND))
                    .then(placeholders.annotate("service", settings))
            }
            Intent::AdmitCheckers => Remedy::of(Advice::OpenSecurityGroups),
            _ => Remedy::default(),
        }
    }
}

//! ALB Ingresses. Each has a target group of its own for each Service port.

mod actions;
mod backend;
mod class;
mod group;
mod idle_timeout;
mod member;

use std::collections::BTreeSet;
use std::rc::Rc;

pub use class::{depends_on_classes, is_its_class};

use super::keys::{self, ALB};
use super::registration::{self, Registration};
use super::{binding, security_groups, target_group};
use crate::clouds::common::{self, Siblings};
use crate::findings::invalid_ingress;
use crate::k8s::resource::INGRESS_CLASSES;
use crate::k8s::{BackendRef, Frontend, Object, Resource, Store};
use crate::lb::fixes::{Fix, Placeholders};
use crate::lb::{
    Backend, Controller, ControllerInfo, Finding, Modelled, ProbeUse, Reported, Spot, Target,
    Topology,
};
use crate::model::intent::Intent;
use crate::model::probers::AWS_ELB;
use crate::model::protocol::Protocol;
use crate::model::requests::Abilities;
use crate::model::stages::Severity;
use backend::AlbBackend;
use group::{Group, Groups};
use member::Member;

const BACKEND_PROTOCOL: &str = "backend-protocol";
const PROTOCOL_VERSION: &str = "backend-protocol-version";

pub(super) static INFO: ControllerInfo = ControllerInfo {
    name: "aws-alb",
    builder: "AWS",
    cloud: "AWS",
    prober: &AWS_ELB,
    resources: &[
        &INGRESS_CLASSES,
        &class::PARAMETERS,
        &class::AUTO_MODE_PARAMETERS,
        &binding::OF_CONTROLLER,
        &binding::OF_AUTO_MODE,
    ],
    settings_kind: common::SETTINGS_KIND,
    settings_origin: common::SETTINGS_ORIGIN,
    pod_group: "target group of type ip",
    gate: Some(registration::GATE),
    error_reasons: &["FailedBuildModel", "FailedDeployModel", "FailedLoadGroupID"],
    fails_open: true,
    status_annotations: &[],
    stops_on_error: false,
    probe_use: ProbeUse::Never,
    abilities: Abilities { statuses: true, ..Abilities::NONE },
    interval_margin: Some(ALB.limits.interval_margin),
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

    /// Bindings only add to a report, and are listed with the frontends.
    fn reads(&self, ingress: &Frontend, resource: &Resource) -> bool {
        ingress.annotated_class().is_none() && !resource.is_namespaced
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
        let (store, groups) = (topology.store, Groups::new(topology.store));
        let ports_of = common::by_service(backends);
        registration::model_each(store, backends, |backend, target, registration| {
            let member = Member::of(store, backend.uses[0].frontend);
            let mut model = AlbBackend::new(member, groups.of(member), target, registration);
            model.siblings = Siblings::among(ports_of[&backend.id.service]);
            model
        })
    }

    fn validate_groups<'s>(
        &self,
        store: &'s Store,
        ingresses: &[&'s Frontend],
    ) -> Vec<(&'s Frontend, Finding)> {
        let groups = Groups::new(store);
        let mut judged = BTreeSet::new();
        let mut findings = Vec::new();
        for group in ingresses.iter().map(|ingress| groups.of(Member::of(store, ingress))) {
            if group.name.is_none() || judged.insert(group.name.clone()) {
                findings.extend(group.findings(|member| first_error(store, member, &group)));
            }
        }
        findings
    }

    fn validate_frontend(&self, store: &Store, ingress: &Frontend) -> Vec<Finding> {
        let object = &ingress.object;
        let mut findings = Vec::from_iter(class::finding(store, ingress));
        findings.extend(ALB.misspelt(object, &[BACKEND_PROTOCOL, PROTOCOL_VERSION]));
        let annotations = common::Annotations::new(ALB.prefix, object);
        findings.extend(ALB.foreign(&keys::NLB, object, &annotations));
        let member = Member::of(store, ingress);
        findings.extend(member.refusals());
        if let Some(name) = annotations.get(member::GROUP).filter(|_| member.is_auto_mode) {
            let message = format!("EKS Auto Mode does not read {}", name.key);
            let fix = Fix::saying("Name the group in the class's IngressClassParams.");
            findings.push(name.invalid("ignored", message).severity(Severity::Info).fix(fix));
        }
        findings
    }

    fn names_check(&self, backend: &Backend<'_>, _reported: &Reported, name: &str) -> bool {
        registration::could_name(backend, name)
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
            Intent::AdmitCheckers => security_groups::advice(),
            _ => Fix::default(),
        }
    }
}

/// Whether one of its Ingresses may share an ALB with those of other namespaces.
pub fn has_group_member(store: &Store, namespace: &str) -> bool {
    let has_group = |ingress| Member::of(store, ingress).setting(member::GROUP).is_some();
    store.frontends_in(namespace).any(has_group)
}

/// The first mistake of one Ingress that keeps the controller from building its group's model.
fn first_error<'a>(store: &'a Store, member: Member<'a>, group: &Rc<Group<'a>>) -> Option<Finding> {
    let of_backend = |reference: &BackendRef| {
        // A Service that is not there only makes its own path answer 503.
        let service = store.services().get(&reference.service)?;
        let Some(port) = service.port(&reference.port) else {
            let message = format!("{} has no port {}", service.object, reference.port);
            let at = Spot::new(&member.ingress.object, reference.line);
            return Some(invalid_ingress::RULE.finding(at, message));
        };
        let target = Target::without_pods(store, service, port);
        AlbBackend::new(member, group.clone(), &target, Registration::default()).first_error()
    };
    let is_error =
        |it: &Finding| it.severity == Severity::Critical && it.reason != Some("no-such-action");
    let references = member.ingress.backends.iter().filter(|one| !actions::is_action(one));
    member.refusals().into_iter().chain(references.filter_map(of_backend)).find(is_error)
}

//! NLB Services. One set of annotations covers all ports, and by default the check only connects.

use super::keys::{ALB, NLB, PATH, PORT, PROTOCOL, TRAFFIC_PORT};
use super::target_group::{
    TargetGroup, mode_of, {self},
};
use super::{alb, gate, open_security_groups};
use crate::clouds::common::{
    AnnotatedCheck, Annotations, path_with_tcp, probed_protocol, {self},
};
use crate::findings::protocol_mismatch;
use crate::k8s::{Frontend, Store};
use crate::lb::fixes::{Fix, Placeholders};
use crate::lb::{
    Backend, BackendModel, Controller, ControllerInfo, Facts, Finding, Modelled, Prediction,
    Target, TargetMode, TimeoutChange, Timeouts, Topology,
};
use crate::model::check::{CheckFields, Timing};
use crate::model::intent::Intent;
use crate::model::protocol::Protocol;
use crate::model::requests::Abilities;
use crate::model::stages::Severity;

const DEFAULT_TIMING: Timing = Timing { interval_seconds: 10, timeout_seconds: 10 };
const AUTO_MODE_CLASS: &str = "eks.amazonaws.com/nlb";

static INFO: ControllerInfo = ControllerInfo {
    name: "aws-nlb",
    resources: &[],
    abilities: Abilities { tcp: true, statuses: true, ..Abilities::NONE },
    interval_margin: Some(NLB.interval_margin),
    check_follows_traffic: false,
    ..alb::INFO
};

#[derive(Debug)]
pub struct Nlb;

impl Controller for Nlb {
    fn info(&self) -> &'static ControllerInfo {
        &INFO
    }

    /// With neither a class nor a type, a Service may be the older cloud provider's.
    fn claims(&self, _store: &Store, frontend: &Frontend) -> bool {
        if !frontend.is_service() {
            return false;
        }
        if let Some(class) = frontend.load_balancer_class() {
            return matches!(class, "service.k8s.aws/nlb" | AUTO_MODE_CLASS);
        }
        let annotations = Annotations::new(NLB.prefix, &frontend.object);
        match annotations.text("type").as_deref() {
            Some("nlb-ip") => true,
            Some("external") => {
                annotations.text(NLB.target_type).is_some_and(|it| mode_of(&it).is_some())
            }
            _ => false,
        }
    }

    fn gate_implies_requests(&self) -> bool {
        false
    }

    fn model<'a>(
        &self,
        _topology: &'a Topology<'a>,
        backends: &[&'a Backend<'a>],
    ) -> Vec<Modelled<'a>> {
        common::model_each(backends, gate::reported, |backend, target| {
            NlbBackend::new(backend.uses[0].frontend, target)
        })
    }

    fn validate_frontend(&self, store: &Store, service: &Frontend) -> Vec<Finding> {
        let object = &service.object;
        let mut findings = NLB.misspelt(object, &[]);

        let foreign = NLB.foreign(&ALB, object, &Annotations::new(NLB.prefix, object));
        // An ALB reads its annotations on a Service too.
        if !foreign.is_empty() && store.frontends_of(&object.name).next().is_none() {
            findings.extend(foreign);
        }
        findings
    }

    fn with_placeholders(&self, intent: &Intent, placeholders: &Placeholders<'_>) -> Fix {
        let change = match intent {
            Intent::SetCheck(change) => change.clone(),
            Intent::SpeakTls(is_tls) => CheckFields::of_protocol(Protocol::over(*is_tls)),
            _ => return Fix::default(),
        };
        target_group::with_placeholders(&NLB, "an NLB", &change, placeholders)
    }
}

#[derive(Debug)]
struct NlbBackend<'a> {
    prediction: Prediction<'a>,
    group: TargetGroup<'a>,
    /// Every connection starts with a PROXY header, those of checks too.
    has_proxy_protocol: bool,
}

impl<'a> NlbBackend<'a> {
    fn new(frontend: &Frontend, target: &'a Target<'a>) -> Self {
        let service = target.service;
        let mut annotations = Annotations::new(NLB.prefix, &service.object);
        let annotated = annotations.one_of(NLB.target_type, &["instance", "ip"]).and_then(mode_of);
        let mode = match annotated {
            _ if annotations.text("type").as_deref() == Some("nlb-ip") => TargetMode::Pods,
            Some(mode) => mode,
            None if frontend.load_balancer_class() == Some(AUTO_MODE_CLASS) => TargetMode::Pods,
            None => TargetMode::Nodes,
        };
        let is_local = mode == TargetMode::Nodes
            && service.is_load_balancer()
            && service.has_local_traffic_policy;
        let protocol = annotations
            .one_of_any_case(PROTOCOL, &["TCP", "HTTP", "HTTPS"])
            .and_then(Protocol::named);
        let protocol = protocol.unwrap_or(if is_local { Protocol::Http } else { Protocol::Tcp });
        let mut defaults = AnnotatedCheck::new(protocol, DEFAULT_TIMING, &[200..=399]);
        defaults.protocol_from = annotations.get(PROTOCOL);
        if is_local {
            defaults.ask_kube_proxy(service.health_check_node_port());
            defaults.timing.timeout_seconds = 6;
        }
        let has_proxy_protocol = annotations.text("proxy-protocol").as_deref() == Some("*");

        let mut group =
            TargetGroup { target, keys: &NLB, annotations, mode, can_change_mode: true };
        let settings = group.read(defaults);
        let mut prediction = group.predict(&settings, Protocol::Tcp);
        prediction.can_be_asked &= !has_proxy_protocol;
        Self { prediction, group, has_proxy_protocol }
    }

    fn path_with_tcp(&self) -> Option<Finding> {
        let (annotations, prediction) = (&self.group.annotations, &self.prediction);
        if prediction.check.protocol != Protocol::Tcp || !prediction.checks_pods {
            return None;
        }
        let path = annotations.get(PATH)?;
        // One protocol covers every port, and the others may not speak HTTP.
        let has_one_check =
            prediction.target.service.ports.len() == 1 || prediction.check.port.is_some();
        Some(if annotations.get(PROTOCOL).is_some() || !has_one_check {
            path_with_tcp(&path, Severity::Info, path.remove())
        } else {
            path_with_tcp(
                &path,
                Severity::Warning,
                annotations.set(PROTOCOL, probed_protocol(prediction)),
            )
        })
    }

    /// The kubelet sends no PROXY header, so a port that it probes is unlikely to take one.
    fn proxy_header_is_refused(&self, facts: &Facts<'_, 'a>) -> Option<Finding> {
        let prediction = &self.prediction;
        let is_other_probed_port = !prediction.checks_serving_port()
            && prediction.target.http_probe_on(prediction.checked_port()).is_some();
        let is_refused = prediction.check.protocol.has_paths()
            && (!prediction.checks_pods || is_other_probed_port);
        if !self.has_proxy_protocol || !is_refused || facts.is_known_to_pass() {
            return None;
        }
        let annotations = &self.group.annotations;
        let fix =
            Fix::saying("Unless that port accepts the header, check the serving port over TCP.")
                .and(annotations.set(PROTOCOL, "TCP"))
                .and(annotations.set(PORT, TRAFFIC_PORT));
        let message = "with the PROXY protocol on, checks start with its header too, and the port \
            that they ask is not the one that is set up for it";
        let finding =
            protocol_mismatch::RULE.finding(annotations.get("proxy-protocol")?.spot(), message);
        Some(finding.reason("proxy-protocol").severity(Severity::Warning).fix(fix))
    }
}

impl<'a> BackendModel<'a> for NlbBackend<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.prediction
    }

    fn validate(&self, facts: &Facts<'_, 'a>) -> Vec<Finding> {
        let mut findings = self.group.annotations.findings.clone();
        if self.prediction.can_be_judged {
            findings.extend(self.path_with_tcp());
            findings.extend(self.proxy_header_is_refused(facts));
        }
        findings
    }

    fn use_pod_targets(&self) -> Fix {
        self.group.use_ip_targets()
    }

    fn set_check(&self, change: &CheckFields) -> Fix {
        let mut change = change.clone();
        if change.path.is_some() && !self.prediction.check.protocol.has_paths() {
            change.protocol.get_or_insert(Protocol::Http);
        }
        // One path covers every port, so all of them must be checked on the port that has it.
        let target = self.prediction.target;
        let follows_each_port = self.prediction.check.port.is_none() && change.port.is_none();
        let needs_fixed_port =
            change.path.is_some() && follows_each_port && target.service.ports.len() > 1;
        let fix = self.group.set_check(&change);
        let (true, Some(port)) = (needs_fixed_port, target.serving_port()) else { return fix };
        let value = if self.group.mode == TargetMode::Nodes {
            target.port.name.clone()
        } else {
            port.to_string()
        };
        fix.and(self.group.annotations.set(PORT, value))
    }

    fn timeouts(&self) -> Timeouts {
        self.group.timeouts(3)
    }

    fn set_timeout(&self, change: TimeoutChange) -> Fix {
        self.group.set_timeout(change)
    }

    fn admit_checkers(&self) -> Fix {
        open_security_groups()
    }
}

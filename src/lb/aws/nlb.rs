//! NLB Services. One set of annotations covers all ports, and by default the check only connects.

use super::keys::{ALB, NLB, PATH, PORT, PROTOCOL, TRAFFIC_PORT};
use super::target_group::{self, TargetGroup, mode_of};
use super::{Advice, Cause, alb, gate};
use crate::k8s::{Frontend, Store};
use crate::lb::common::{self, Annotations, CheckSettings};
use crate::lb::fixes::{Placeholders, Remedy};
use crate::lb::{
    Backend, BackendModel, Case, Controller, ControllerInfo, Modelled, Prediction, Problem, Target,
    TargetMode, Topology,
};
use crate::model::findings::Severity;
use crate::model::intent::{CheckChange, Intent, Timing};
use crate::model::protocol::Protocol;

const DEFAULT_TIMING: Timing = Timing { interval_seconds: 10, timeout_seconds: 10 };
const AUTO_MODE_CLASS: &str = "eks.amazonaws.com/nlb";

static INFO: ControllerInfo =
    ControllerInfo { name: "aws-nlb", resources: &[], check_follows_traffic: false, ..alb::INFO };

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

    fn frontend_problems(&self, store: &Store, service: &Frontend) -> Vec<Problem> {
        let object = &service.object;
        let mut problems = NLB.misspelt(object, &[]);

        let foreign = NLB.foreign(&ALB, object, &Annotations::new(NLB.prefix, object));
        // An ALB reads its annotations on a Service too.
        if !foreign.is_empty() && store.frontends_of(&object.name).next().is_none() {
            problems.extend(foreign);
        }
        problems
    }

    fn with_placeholders(&self, intent: &Intent, placeholders: &Placeholders<'_>) -> Remedy {
        let change = match intent {
            Intent::SetCheck(change) => change.clone(),
            Intent::SpeakTls(is_tls) => {
                CheckChange { protocol: Some(Protocol::over(*is_tls)), ..CheckChange::default() }
            }
            _ => return Remedy::default(),
        };
        target_group::with_placeholders(&NLB, "an NLB", &change, placeholders)
    }
}

#[derive(Debug)]
struct NlbBackend<'a> {
    prediction: Prediction<'a>,
    group: TargetGroup<'a>,
    checks_pods: bool,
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
        let mut defaults = CheckSettings::new(protocol, DEFAULT_TIMING, &[200..=399]);
        defaults.protocol_from = annotations.get(PROTOCOL);
        if is_local {
            defaults.aim_at_kube_proxy(service.health_check_node_port());
            defaults.timing.timeout_seconds = 6;
        }
        let has_proxy_protocol = annotations.text("proxy-protocol").as_deref() == Some("*");

        let mut group =
            TargetGroup { target, keys: &NLB, annotations, mode, can_change_mode: true };
        let settings = group.read(defaults);
        let prediction = group.predict(&settings, Protocol::Tcp);
        Self { prediction, group, checks_pods: settings.aim.is_at_pods(), has_proxy_protocol }
    }

    fn protocol_problem(&self, case: &Case<'_, 'a>) -> Option<Problem> {
        let annotations = &self.group.annotations;
        if self.prediction.check.protocol != Protocol::Tcp {
            return None;
        }
        if !self.checks_pods && case.target.service.has_local_traffic_policy {
            let annotation = annotations.get(PROTOCOL)?;
            return Some(annotation.problem(Cause::TcpWithLocalPolicy).fix(annotation.set("HTTP")));
        }
        let path = annotations.get(PATH)?;
        let problem = path.problem(common::Cause::PathWithTcp { key: path.key.clone() });
        // One protocol covers every port, and the others may not speak HTTP.
        let has_one_check =
            case.target.service.ports.len() == 1 || self.prediction.check.port.is_some();
        Some(if annotations.get(PROTOCOL).is_some() || !has_one_check {
            problem.severity(Severity::Info).fix(path.remove())
        } else {
            let protocol = common::probed_protocol(case);
            problem.severity(Severity::Warning).fix(annotations.set(PROTOCOL, protocol))
        })
    }

    /// The kubelet sends no PROXY header, so a port that it probes is unlikely to take one.
    fn proxy_protocol_problem(&self, case: &Case<'_, 'a>) -> Option<Problem> {
        let prediction = &self.prediction;
        let is_other_probed_port = !prediction.checks_serving_port()
            && case.target.http_probe_on(prediction.checked_port()).is_some();
        let is_refused =
            prediction.check.protocol.has_paths() && (!self.checks_pods || is_other_probed_port);
        if !self.has_proxy_protocol || !is_refused || case.is_known_to_pass() {
            return None;
        }
        let annotations = &self.group.annotations;
        let remedy = annotations.set(PROTOCOL, "TCP").and(annotations.set(PORT, TRAFFIC_PORT));
        let problem = annotations.get("proxy-protocol")?.problem(Cause::ProxyProtocolOnCheck);
        Some(problem.severity(Severity::Warning).fix(remedy))
    }
}

impl<'a> BackendModel<'a> for NlbBackend<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.prediction
    }

    fn checks_pods(&self) -> bool {
        self.checks_pods
    }

    fn can_be_asked(&self) -> bool {
        self.checks_pods && !self.has_proxy_protocol
    }

    fn setup_problems(&self, case: &Case<'_, 'a>) -> Vec<Problem> {
        let mut problems = self.group.annotations.problems.clone();
        problems.extend(self.group.node_port_problem(true));
        problems.extend(gate::problem(case));
        problems
    }

    fn check_problems(&self, case: &Case<'_, 'a>) -> Vec<Problem> {
        let timing = self.group.timing_problem(self.prediction.check.timing, true);
        [timing, self.protocol_problem(case), self.proxy_protocol_problem(case)]
            .into_iter()
            .flatten()
            .collect()
    }

    fn set_check(&self, change: &CheckChange) -> Remedy {
        let mut change = change.clone();
        if change.path.is_some() && !self.prediction.check.protocol.has_paths() {
            change.protocol.get_or_insert(Protocol::Http);
        }
        // One path covers every port, so all of them must be checked on the port that has it.
        let target = self.prediction.target;
        let follows_each_port = self.prediction.check.port.is_none() && change.port.is_none();
        let needs_fixed_port =
            change.path.is_some() && follows_each_port && target.service.ports.len() > 1;
        let remedy = self.group.set_check(&change);
        let Some(port) = target.serving_port().filter(|_| needs_fixed_port) else { return remedy };
        let value = if self.group.mode == TargetMode::Nodes {
            target.port.name.clone()
        } else {
            port.to_string()
        };
        remedy.and(self.group.annotations.set(PORT, value))
    }

    fn admit_checkers(&self) -> Remedy {
        Remedy::of(Advice::OpenSecurityGroups)
    }
}

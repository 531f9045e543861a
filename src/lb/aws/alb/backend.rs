//! The check of one ALB target group: the defaults, then the Ingress's annotations, then the Service's.

use super::class::{self, TargetType};
use super::{BACKEND_PROTOCOL, PROTOCOL_VERSION, actions};
use crate::k8s::Frontend;
use crate::lb::aws::keys::{ALB, NLB, PATH, PROTOCOL};
use crate::lb::aws::target_group::{TargetGroup, mode_of};
use crate::lb::aws::{Advice, Cause, gate};
use crate::lb::common::{self, Annotations, CheckSettings, Statuses};
use crate::lb::fixes::Remedy;
use crate::lb::{BackendModel, Case, Prediction, Probed, Problem, Target, TargetMode};
use crate::model::findings::Severity;
use crate::model::intent::{CheckChange, Timing};
use crate::model::protocol::Protocol;

const DEFAULT_TIMING: Timing = Timing { interval_seconds: 15, timeout_seconds: 5 };
const WEB_PROTOCOLS: &[&str] = &["HTTP", "HTTPS"];
/// No server has this method, so any that speaks gRPC answers "unimplemented".
const GRPC_DEFAULT_PATH: &str = "/AWS.ALB/healthcheck";
const GRPC_HEALTH_PATH: &str = "/grpc.health.v1.Health/Check";
const GRPC_OK: u16 = 0;
const GRPC_UNIMPLEMENTED: u16 = 12;

#[derive(Debug)]
pub struct AlbBackend<'a> {
    prediction: Prediction<'a>,
    group: TargetGroup<'a>,
    is_http1: bool,
    checks_pods: bool,
    /// The method that a gRPC check calls, and the codes that pass.
    grpc: Option<(String, Statuses)>,
    /// Neither an annotation nor a class that was seen gives the target type.
    is_mode_assumed: bool,
    /// Another port of the Service needs a different check.
    do_ports_differ: bool,
}

impl<'a> AlbBackend<'a> {
    pub fn new(ingress: &'a Frontend, target: &'a Target<'a>, do_ports_differ: bool) -> Self {
        let service = &target.service.object;
        // An annotation on the Ingress would change the checks of its other backends too.
        let mut references = ingress.backends.iter().filter(|one| !actions::is_action(one));
        let is_shared = references.any(|one| one.service != service.name);
        let mut annotations =
            Annotations::new(ALB.prefix, &ingress.object).overridden_by(service, is_shared);

        let of_class = class::target_type(target.store, ingress);
        let annotated = annotations.one_of(ALB.target_type, &["instance", "ip"]).and_then(mode_of);
        let mode = match of_class {
            TargetType::Fixed(mode) => mode,
            TargetType::Default(mode) => annotated.unwrap_or(mode),
            TargetType::Unseen => annotated.unwrap_or(TargetMode::Nodes),
        };
        let version =
            annotations.one_of(PROTOCOL_VERSION, &["HTTP1", "HTTP2", "GRPC"]).unwrap_or("HTTP1");
        let is_grpc = version == "GRPC";
        let of_traffic = annotations.one_of(BACKEND_PROTOCOL, WEB_PROTOCOLS).unwrap_or("HTTP");
        let of_check = annotations.one_of(PROTOCOL, WEB_PROTOCOLS).unwrap_or(of_traffic);
        let protocol = |name| match (version, name) {
            ("GRPC", _) => Protocol::Grpc,
            ("HTTP2", "HTTPS") => Protocol::Http2,
            _ => Protocol::over(name == "HTTPS"),
        };

        let mut defaults = CheckSettings::new(protocol(of_check), DEFAULT_TIMING, &[200..=200]);
        defaults.protocol_from = annotations.get(if is_grpc { PROTOCOL_VERSION } else { PROTOCOL });
        if is_grpc {
            GRPC_DEFAULT_PATH.clone_into(&mut defaults.path);
        }
        let can_change_mode = !matches!(of_class, TargetType::Fixed(_));
        let mut group = TargetGroup { target, keys: &ALB, annotations, mode, can_change_mode };
        let settings = group.read(defaults);
        let grpc = is_grpc.then(|| {
            let codes = group.annotations.statuses(ALB.success_codes, 0..=99);
            (settings.path.clone(), codes.unwrap_or(vec![GRPC_UNIMPLEMENTED..=GRPC_UNIMPLEMENTED]))
        });

        Self {
            prediction: group.predict(&settings, protocol(of_traffic)),
            group,
            is_http1: version == "HTTP1",
            checks_pods: settings.aim.is_at_pods(),
            grpc,
            is_mode_assumed: annotated.is_none() && matches!(of_class, TargetType::Unseen),
            do_ports_differ,
        }
    }

    fn grpc_code_problem(&self, case: &Case<'_, 'a>) -> Option<Problem> {
        let (path, accepted) = self.grpc.as_ref().filter(|_| !case.is_known_to_pass())?;
        let gets = match path.as_str() {
            GRPC_HEALTH_PATH => GRPC_OK,
            GRPC_DEFAULT_PATH | "/" => GRPC_UNIMPLEMENTED,
            _ => return None,
        };
        if accepted.iter().any(|codes| codes.contains(&gets)) {
            return None;
        }
        let annotations = &self.group.annotations;
        let annotation = annotations.get(ALB.success_codes).or(annotations.get(PATH))?;
        let problem = annotation.problem(Cause::GrpcCode { gets, accepted: accepted.clone() });
        Some(problem.fix(annotations.set(ALB.success_codes, gets)))
    }

    fn grpc_over_http1(&self, probed: Probed<'a>) -> Problem {
        let annotations = &self.group.annotations;
        let remedy = annotations
            .set(PROTOCOL_VERSION, "GRPC")
            .and(annotations.set(PATH, GRPC_HEALTH_PATH))
            .and(annotations.set(ALB.success_codes, GRPC_OK));
        let problem = Problem::new(Cause::GrpcOverHttp1, &probed.pod.object, probed.probe.line);
        problem.severity(Severity::Warning).fix(remedy)
    }
}

impl<'a> BackendModel<'a> for AlbBackend<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.prediction
    }

    fn checks_pods(&self) -> bool {
        self.checks_pods
    }

    /// Neither a gRPC method of the user's choice nor HTTP/2 without TLS can be asked for.
    fn can_be_asked(&self) -> bool {
        self.checks_pods && (self.is_http1 || self.prediction.check.protocol == Protocol::Http2)
    }

    fn setup_problems(&self, case: &Case<'_, 'a>) -> Vec<Problem> {
        let annotations = &self.group.annotations;
        let service = case.target.service;
        let mut problems = annotations.problems.clone();
        problems.extend(ALB.misspelt(&service.object, &[BACKEND_PROTOCOL, PROTOCOL_VERSION]));
        if !service.is_load_balancer() {
            problems.extend(ALB.foreign(&NLB, &service.object, annotations));
        }
        if annotations.problems.is_empty() {
            let problem = self.group.node_port_problem(!self.is_mode_assumed);
            let severity =
                if self.is_mode_assumed { Severity::Warning } else { Severity::Critical };
            problems.extend(problem.map(|problem| problem.severity(severity)));
        }
        problems.extend(gate::problem(case));
        problems
    }

    fn check_problems(&self, case: &Case<'_, 'a>) -> Vec<Problem> {
        let timing = self.group.timing_problem(self.prediction.check.timing, false);
        timing.into_iter().chain(self.grpc_code_problem(case)).collect()
    }

    fn unread_probe(&self, case: &Case<'_, 'a>, probed: Probed<'a>) -> Option<Problem> {
        let serves_grpc =
            probed.probe.action == "grpc" && probed.port() == case.target.serving_port();
        if serves_grpc && self.is_http1 && !case.is_known_to_pass() {
            return Some(self.grpc_over_http1(probed));
        }
        Some(common::default_check(case, probed)?.fix(case.aim_at_readiness()))
    }

    fn set_check(&self, change: &CheckChange) -> Remedy {
        if self.do_ports_differ && (change.path.is_some() || change.port.is_some()) {
            return Remedy::of(common::Advice::Split { kind: "Service" });
        }
        self.group.set_check(change)
    }

    fn set_traffic_protocol(&self, protocol: Protocol) -> Remedy {
        self.group.annotations.set(BACKEND_PROTOCOL, Protocol::over(protocol.is_tls()))
    }

    fn admit_checkers(&self) -> Remedy {
        Remedy::of(Advice::OpenSecurityGroups)
    }
}

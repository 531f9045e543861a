//! The check of one ALB target group: the defaults, then the Ingress's annotations, then the
//! Service's.

use super::class::{
    TargetType, {self},
};
use super::{BACKEND_PROTOCOL, PROTOCOL_VERSION, actions};
use crate::clouds::aws::keys::{ALB, NLB, PATH, PROTOCOL};
use crate::clouds::aws::open_security_groups;
use crate::clouds::aws::target_group::{TargetGroup, mode_of};
use crate::clouds::common::{
    AnnotatedCheck, Annotations, {self},
};
use crate::findings::{protocol_mismatch, status_mismatch};
use crate::k8s::Frontend;
use crate::lb::fixes::Fix;
use crate::lb::{
    Backend, BackendModel, Facts, Finding, NodePortNeed, PodProbe, Prediction, Target, TargetMode,
    TimeoutChange, Timeouts,
};
use crate::model::check::{CheckFields, Statuses, Timing};
use crate::model::phrases::statuses;
use crate::model::protocol::Protocol;
use crate::model::stages::Severity;
use crate::yaml::Port;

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
    idle_timeout: super::idle_timeout::IdleTimeout<'a>,
    is_http1: bool,
    /// The method that a gRPC check calls, and the codes that pass.
    grpc: Option<(String, Statuses)>,

    /// Another port of the Service is a backend too.
    has_sibling_ports: bool,
    /// Another port of the Service needs a different check.
    do_ports_differ: bool,
}

impl<'a> AlbBackend<'a> {
    pub fn new(
        ingress: &'a Frontend,
        target: &'a Target<'a>,
        ports: &[&Backend<'_>],
        idle_timeout: super::idle_timeout::IdleTimeout<'a>,
    ) -> Self {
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

        let mut defaults = AnnotatedCheck::new(protocol(of_check), DEFAULT_TIMING, &[200..=200]);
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

        let is_http1 = version == "HTTP1";
        let mut prediction = group.predict(&settings, protocol(of_traffic));
        // Neither a gRPC method of the user's choice nor HTTP/2 without TLS can be asked for.
        prediction.can_be_asked &= is_http1 || prediction.check.protocol == Protocol::Http2;
        prediction.serves_pages &= is_http1 || prediction.traffic_protocol == Protocol::Http2;
        if let Some(need) = &mut prediction.node_port_need
            && annotated.is_none()
            && matches!(of_class, TargetType::Unseen)
        {
            let note = Some(
                "That does not hold if its IngressClass, which was not seen, is EKS Auto \
                    Mode's or sets the target type",
            );
            *need = NodePortNeed { severity: Severity::Warning, note };
        }
        let has_sibling_ports =
            ports.iter().any(|other| other.id.port != Port::Number(target.port.number));
        let do_ports_differ = common::do_probes_differ(ports);
        Self { prediction, group, idle_timeout, is_http1, grpc, has_sibling_ports, do_ports_differ }
    }

    /// A gRPC check whose method is sure to give a code that does not pass.
    fn refused_grpc_code(&self) -> Option<Finding> {
        let (path, accepted) = self.grpc.as_ref()?;
        let (code, method) = match path.as_str() {
            GRPC_HEALTH_PATH => (GRPC_OK, "the health service"),
            GRPC_DEFAULT_PATH | "/" => (GRPC_UNIMPLEMENTED, "a method that no server has"),
            _ => return None,
        };
        if accepted.iter().any(|codes| codes.contains(&code)) {
            return None;
        }
        let annotations = &self.group.annotations;
        let annotation = annotations.get(ALB.success_codes).or(annotations.get(PATH))?;
        let message = format!(
            "the gRPC check calls {method}, which gives the code {code}, and only {} passes",
            statuses(accepted)
        );
        let fix = Fix::saying(format!("Accept the code {code}."))
            .and(annotations.set(ALB.success_codes, code));
        Some(status_mismatch::RULE.finding(annotation.spot(), message).reason("grpc").fix(fix))
    }

    /// An annotation covers every port of a Service, so a change for one of several would reach the
    /// others.
    fn unless_shared(&self, fix: Fix) -> Fix {
        if self.has_sibling_ports { common::split("Service") } else { fix }
    }
}

impl<'a> BackendModel<'a> for AlbBackend<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.prediction
    }

    fn validate(&self, facts: &Facts<'_, 'a>) -> Vec<Finding> {
        let annotations = &self.group.annotations;
        let service = self.prediction.target.service;
        let mut findings = annotations.findings.clone();
        findings.extend(ALB.misspelt(&service.object, &[BACKEND_PROTOCOL, PROTOCOL_VERSION]));
        if !service.is_load_balancer() {
            findings.extend(ALB.foreign(&NLB, &service.object, annotations));
        }
        if self.prediction.can_be_judged && !facts.is_known_to_pass() {
            findings.extend(self.refused_grpc_code());
        }
        findings
    }

    fn explain_default(
        &self,
        _facts: &Facts<'_, 'a>,
        _probe: PodProbe<'a>,
        finding: Finding,
    ) -> Finding {
        // A gRPC target group has a check of its own.
        finding.follows([&protocol_mismatch::RULE])
    }

    fn set_check(&self, change: &CheckFields) -> Fix {
        if self.do_ports_differ && !change.is_only_timing() {
            return common::split("Service");
        }
        self.group.set_check(change)
    }

    fn set_traffic_protocol(&self, protocol: Protocol) -> Fix {
        let protocol = Protocol::over(protocol.is_tls());
        let fix = Fix::saying(format!("Make the ALB speak {protocol} to the pods."));
        self.unless_shared(fix.and(self.group.annotations.set(BACKEND_PROTOCOL, protocol)))
    }

    fn speak_grpc(&self, _is_plain: bool) -> Option<Fix> {
        let annotations = &self.group.annotations;
        let fix = Fix::saying(
            "Unless the port serves both, make the target group a gRPC one. That \
                needs an HTTPS listener.",
        )
        .and(annotations.set(PROTOCOL_VERSION, "GRPC"))
        .and(annotations.set(PATH, GRPC_HEALTH_PATH))
        .and(annotations.set(ALB.success_codes, GRPC_OK));
        self.is_http1.then(|| self.unless_shared(fix))
    }

    fn use_pod_targets(&self) -> Fix {
        self.group.use_ip_targets()
    }

    fn timeouts(&self) -> Timeouts {
        let seconds = Some(self.idle_timeout.seconds);
        Timeouts { idle_seconds: seconds, request_seconds: seconds, ..self.group.timeouts(2) }
    }

    fn set_timeout(&self, change: TimeoutChange) -> Fix {
        match change {
            TimeoutChange::RequestSeconds(seconds) => self.idle_timeout.raise_to(seconds),
            other => self.group.set_timeout(other),
        }
    }

    fn admit_checkers(&self) -> Fix {
        open_security_groups()
    }
}

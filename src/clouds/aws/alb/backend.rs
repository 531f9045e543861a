//! The check of one ALB target group: the defaults, then the Ingress's annotations, then the
//! Service's.

use std::rc::Rc;

use super::class::{self, TargetType};
use super::group::Group;
use super::idle_timeout::IdleTimeout;
use super::member::{ADDRESS_TYPE, LISTEN_PORTS, Member, SSL_REDIRECT};
use super::{BACKEND_PROTOCOL, PROTOCOL_VERSION, actions};
use crate::clouds::aws::keys::{ALB, NLB, PATH, PROTOCOL};
use crate::clouds::aws::ports::{self, mode_of};
use crate::clouds::aws::registration::Registration;
use crate::clouds::aws::target_group::TargetGroup;
use crate::clouds::aws::version::{self, GRPC_CODES, GRPC_HEALTH_PATH, GRPC_OK, Version};
use crate::clouds::common::{self, AnnotatedCheck, Constraint, Form, Siblings};
use crate::findings::{
    invalid_ingress, protocol_mismatch, timeout_exceeds_interval, wrong_service_type,
};
use crate::lb::fixes::Fix;
use crate::lb::{
    BackendModel, Facts, Finding, NodePortNeed, PodProbe, Prediction, Target, TargetMode,
    TimeoutChange, Timeouts,
};
use crate::model::check::{CheckFields, GrpcCall, Timing};
use crate::model::protocol::Protocol;
use crate::model::stages::Severity;

const DEFAULT_TIMING: Timing = Timing { interval_seconds: 15, timeout_seconds: 5 };
const WEB_PROTOCOLS: &[&str] = &["HTTP", "HTTPS"];

/// The further settings of a target group, which the Service can have too.
const CONSTRAINTS: &[Constraint] = &[
    ("target-group-attributes", Form::Pairs),
    ("multi-cluster-target-group", Form::Boolean),
    ("auth-type", Form::OneOf(&["none", "cognito", "oidc"])),
];

#[derive(Debug)]
pub struct AlbBackend<'a> {
    prediction: Prediction<'a>,
    group: TargetGroup<'a>,
    member: Member<'a>,
    ingresses: Rc<Group<'a>>,
    registration: Registration<'a>,
    version: Version,

    pub siblings: Siblings,
}

impl<'a> AlbBackend<'a> {
    pub fn new(
        member: Member<'a>,
        ingresses: Rc<Group<'a>>,
        target: &'a Target<'a>,
        mut registration: Registration<'a>,
    ) -> Self {
        let (ingress, service) = (member.ingress, &target.service.object);
        // An annotation on the Ingress would change the checks of its other backends too.
        let mut references = ingress.backends.iter().filter(|one| !actions::is_action(one));
        let is_shared = references.any(|one| one.service != service.name);
        let mut annotations = member.annotations().overridden_by(service, is_shared);
        annotations.hold_to(CONSTRAINTS);

        let of_class = class::target_type(target.store, ingress);
        let (mode, can_change_mode) = match of_class {
            TargetType::Fixed(mode) => (mode, false),
            TargetType::Default(_) | TargetType::Unseen => {
                let annotated = annotations.one_of(ALB.target_type, &["instance", "ip"]);
                (annotated.and_then(mode_of).unwrap_or(of_class.mode()), true)
            }
        };
        let is_mode_assumed =
            matches!(of_class, TargetType::Unseen) && annotations.get(ALB.target_type).is_none();
        if mode == TargetMode::Nodes {
            annotations.hold("target-node-labels", &Form::Pairs);
        }

        let version = annotations.one_of(PROTOCOL_VERSION, version::NAMES);
        let version = version.map_or(Version::Http1, Version::named);
        let is_grpc = version == Version::Grpc;
        let of_traffic = annotations.one_of(BACKEND_PROTOCOL, WEB_PROTOCOLS).unwrap_or("HTTP");
        let of_check = annotations.one_of(PROTOCOL, WEB_PROTOCOLS).unwrap_or(of_traffic);
        let protocol = |name| version.over(name == "HTTPS");

        let mut defaults = AnnotatedCheck::new(protocol(of_check), DEFAULT_TIMING, &[200..=200]);
        defaults.protocol_from =
            annotations.spot(if is_grpc { PROTOCOL_VERSION } else { PROTOCOL });
        version.default_path().clone_into(&mut defaults.path);

        let mut group = TargetGroup { target, keys: &ALB, annotations, mode, can_change_mode };
        let settings = group.read(defaults);
        let grpc = is_grpc.then(|| {
            version::grpc_call(
                &settings.path,
                group.annotations.statuses(ALB.success_codes, GRPC_CODES),
            )
        });

        let mut prediction = group.predict(&settings, protocol(of_traffic));
        prediction.check.grpc_call = grpc;
        version.limit_asking(&mut prediction);
        if let Some(need) = prediction.node_port_need.as_mut().filter(|_| is_mode_assumed) {
            let note = Some(
                "That does not hold if its IngressClass, which was not seen, is EKS Auto \
                 Mode's or sets the target type",
            );
            *need = NodePortNeed { severity: Severity::Warning, note };
        }
        registration.own_groups = ingresses.own_security_groups();
        Self {
            prediction,
            group,
            member,
            ingresses,
            registration,
            version,
            siblings: Siblings::default(),
        }
    }

    /// What is sure to stop the controller, whatever the pods are like.
    pub fn first_error(&self) -> Option<Finding> {
        let Prediction { target, node_port_need, check, .. } = &self.prediction;
        let of_node_port = node_port_need.map(|need| {
            let message = format!("{} has no nodePort", target.service.object);
            wrong_service_type::RULE.finding(target.at_port(), message).severity(need.severity)
        });
        let of_timing =
            (check.timing.timeout_seconds >= check.timing.interval_seconds).then(|| {
                let at = self.prediction.spot(|at| &at.timing);
                timeout_exceeds_interval::RULE
                    .finding(at, "a check's timeout is not below its interval")
            });
        let all = self.refusals().chain(of_node_port).chain(of_timing);
        all.into_iter().find(|finding| finding.severity == Severity::Critical)
    }

    fn refusals(&self) -> impl Iterator<Item = Finding> {
        let of_annotations = self.group.annotations.findings.iter().cloned();
        of_annotations.chain(self.lacks_ipv6()).chain(self.is_behind_http_listener())
    }

    fn lacks_ipv6(&self) -> Option<Finding> {
        let target = self.prediction.target;
        let address_type = self.ingresses.setting(ADDRESS_TYPE);
        if !target.service.has_ipv6() || address_type.is_some_and(|it| it != "ipv4") {
            return None;
        }
        let can_be_set = address_type.is_none() || self.member.annotation(ADDRESS_TYPE).is_some();
        let correction =
            can_be_set.then(|| self.member.annotations().set(ADDRESS_TYPE, "dualstack"));
        let finding = ports::needs_dual_stack(target, correction.unwrap_or_default());
        Some(match address_type {
            Some(_) => finding,
            None => self.ingresses.unless_set_elsewhere(&self.member, finding),
        })
    }

    /// AWS takes a target group of gRPC or HTTP/2 only behind HTTPS.
    fn is_behind_http_listener(&self) -> Option<Finding> {
        let annotation = self.group.annotations.get(PROTOCOL_VERSION)?;
        let listeners = self.member.listeners().filter(|_| self.version != Version::Http1)?;
        let (port, _) = listeners.iter().find(|(_, is_tls)| !**is_tls)?;
        let has_tls = listeners.values().any(|&is_tls| is_tls);
        let is_redirected = self.ingresses.setting(SSL_REDIRECT).is_some()
            || actions::has_redirect(self.member.ingress);
        if has_tls && is_redirected {
            return None;
        }
        let message = format!(
            "a {} target group needs an HTTPS listener, and {} has an HTTP listener on port \
             {port}. AWS refuses that",
            annotation.text, self.member.ingress.object
        );
        let advice = if has_tls {
            format!(
                "Take the HTTP listener out of {}, or set {SSL_REDIRECT}.",
                ALB.full(LISTEN_PORTS)
            )
        } else {
            format!(
                r#"Set {} to [{{"HTTPS":443}}], with a certificate-arn."#,
                ALB.full(LISTEN_PORTS)
            )
        };
        let finding = invalid_ingress::RULE.finding(annotation.spot(), message).reason("listener");
        let finding = finding.fix(Fix::saying(advice));
        // A certificate in the class makes the listener HTTPS, and any member can redirect.
        let is_listed = self.member.annotation(LISTEN_PORTS).is_some();
        Some(match (has_tls, is_listed) {
            (true, _) => self.ingresses.unless_set_elsewhere(&self.member, finding),
            (false, false) => self.member.unless_set_by_class(finding),
            (false, true) => finding,
        })
    }

    fn grpc_findings(&self, call: &GrpcCall) -> Vec<Finding> {
        let (annotations, target) = (&self.group.annotations, self.prediction.target);
        let at = annotations.spot(ALB.success_codes).or(annotations.spot(PATH));
        let of_code = at.and_then(|at| {
            version::refused_code(call, at, |code| annotations.set(ALB.success_codes, code))
        });
        let ports =
            [(BACKEND_PROTOCOL, target.serving_port()), (PROTOCOL, self.prediction.checked_port())];
        let of_tls = ports.into_iter().find_map(|(key, port)| {
            let annotation = annotations.get(key).filter(|it| it.text == "HTTPS")?;
            let correction = self.unless_shared(annotations.set(key, "HTTP"));
            version::grpc_port_is_plain(target, port, annotation.spot(), correction)
        });
        of_code.into_iter().chain(of_tls).collect()
    }

    /// An annotation covers every port of a Service, so a change for one of several would reach the
    /// others.
    fn unless_shared(&self, fix: Fix) -> Fix {
        if self.siblings.exist { common::split("Service") } else { fix }
    }
}

impl<'a> BackendModel<'a> for AlbBackend<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.prediction
    }

    fn validate(&self, facts: &Facts<'_, 'a>) -> Vec<Finding> {
        let annotations = &self.group.annotations;
        let service = self.prediction.target.service;
        let mut findings = Vec::from_iter(self.refusals());
        findings.extend(self.registration.findings(facts));
        findings.extend(ALB.misspelt(&service.object, &[BACKEND_PROTOCOL, PROTOCOL_VERSION]));
        if !service.is_load_balancer() {
            findings.extend(ALB.foreign(&NLB, &service.object, annotations));
        }
        if let Some(grpc) = &self.prediction.check.grpc_call
            && self.prediction.can_be_judged
            && !facts.is_known_to_pass()
        {
            findings.extend(self.grpc_findings(grpc));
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
        if self.siblings.would_suffer_from(change) {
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
        let fix = Fix::saying("Unless the port serves both, make the target group a gRPC one.")
            .and(annotations.set(PROTOCOL_VERSION, "GRPC"))
            .and(annotations.set(PATH, GRPC_HEALTH_PATH))
            .and(annotations.set(ALB.success_codes, GRPC_OK));
        // AWS would refuse the edit, and the whole load balancer with it.
        let listeners = self.member.listeners().unwrap_or_default();
        let has_only_tls = listeners.values().all(|&is_tls| is_tls)
            || self.ingresses.setting(SSL_REDIRECT).is_some();
        let needs_listener = Fix::saying(format!(
            "Unless the port serves both, set {} to GRPC. First give the Ingress only HTTPS \
             listeners, which that needs.",
            ALB.full(PROTOCOL_VERSION)
        ));
        let fix = if has_only_tls { fix } else { needs_listener };
        (self.version == Version::Http1).then(|| self.unless_shared(fix))
    }

    fn use_pod_targets(&self) -> Fix {
        self.group.use_ip_targets()
    }

    fn timeouts(&self) -> Timeouts {
        let seconds = Some(IdleTimeout::of(self.member, &self.ingresses).seconds);
        let mut timeouts = self.group.timeouts(2);
        // The label is that of the other controller.
        timeouts.rollout.gate_label.take_if(|_| self.member.is_auto_mode);
        Timeouts { idle_seconds: seconds, request_seconds: seconds, ..timeouts }
    }

    fn set_timeout(&self, change: TimeoutChange) -> Fix {
        match change {
            TimeoutChange::RequestSeconds(seconds) => {
                IdleTimeout::of(self.member, &self.ingresses).raise_to(seconds)
            }
            other => self.group.set_timeout(other),
        }
    }

    fn admit_checkers(&self) -> Fix {
        self.registration.admit_checkers(&self.prediction)
    }
}

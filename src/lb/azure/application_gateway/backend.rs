//! The probe that Application Gateway gets for one backend of one Ingress.

use super::fixes::scheme;
use super::{HOST, INTERVAL, KEYS, PATH, PORT, PREFIX, PROTOCOL, STATUSES, THRESHOLD, TIMEOUT};
use crate::k8s::Frontend;
use crate::lb::azure::{Advice, Cause, WhyNotAdopted};
use crate::lb::common::{self, Annotation, Annotations, CheckSettings, CheckedPort, foreign_key};
use crate::lb::fixes::Remedy;
use crate::lb::{
    Backend, BackendModel, Case, Origin, Prediction, Probed, Problem, Target, TargetMode,
};
use crate::model::intent::{CheckChange, Timing};
use crate::model::probers::AZURE_APP_GATEWAY;
use crate::model::protocol::Protocol;
use crate::yaml::{Node, Port};

const DEFAULT_TIMING: Timing = Timing { interval_seconds: 30, timeout_seconds: 30 };
const TLS_PORT: u16 = 443;

#[derive(Debug)]
pub struct ApplicationGatewayBackend<'a> {
    pub prediction: Prediction<'a>,
    pub ingress: &'a Frontend,
    pub annotations: Annotations<'a>,
    /// Only `spec.defaultBackend` names it, so it gets the bare default probe.
    pub is_default_backend: bool,
    adopted: Option<Probed<'a>>,
}

/// The part of an Ingress that sends traffic to a backend.
struct IngressRule<'a> {
    host: &'a Node,
    path: &'a Node,
}

impl<'a> ApplicationGatewayBackend<'a> {
    pub fn new(backend: &Backend<'a>, target: &'a Target<'a>) -> Self {
        let ingress = backend.uses[0].frontend;
        let mut annotations = Annotations::new(PREFIX, &ingress.object).lenient();
        let chosen_tls =
            annotations.one_of_any_case(PROTOCOL, &["http", "https"]).map(|name| name == "https");
        let serves_tls_port = target.serving_port() == Some(TLS_PORT);
        let mut settings =
            CheckSettings::new(Protocol::Http, DEFAULT_TIMING, AZURE_APP_GATEWAY.success);
        let mut host = "localhost".to_owned();

        let rule = rule_of(backend);
        let adopted = rule.as_ref().and_then(|_| adopted_probe(target));
        if let Some(rule) = &rule {
            let of_rule = rule.path.as_str().filter(|path| !path.is_empty()).map(str::to_owned);
            settings.path =
                annotations.text("backend-path-prefix").or(of_rule).unwrap_or(settings.path);
            host = host_of(rule, &annotations).unwrap_or(host);
            let names_tls_port = backend.uses[0].reference.port == Port::Number(TLS_PORT);
            settings.protocol = Protocol::over(names_tls_port || serves_tls_port);
            if let Some(probed) = adopted {
                adopt(probed, target, &mut settings, &mut host);
            }
            read_annotations(&mut annotations, &mut settings);
            host = annotations.text(HOST).unwrap_or(host);
        }
        settings.protocol = chosen_tls.map_or(settings.protocol, Protocol::over);
        settings.path.truncate(settings.path.trim_end_matches('*').len());

        let traffic_protocol = Protocol::over(chosen_tls == Some(true) || serves_tls_port);
        let mut prediction =
            common::prediction(target, &settings, TargetMode::Pods, traffic_protocol);
        prediction.check.host = Some(host);
        if rule.is_some() && settings.path_from.is_none() {
            prediction.check.origin = match adopted {
                Some(probed) if probed.is_readiness() => Origin::ReadinessProbe,
                Some(_) => Origin::LivenessProbe,
                None if target.may_have_unseen_pods() => Origin::Unknown,
                None => Origin::Default,
            };
        }
        Self { prediction, ingress, annotations, is_default_backend: rule.is_none(), adopted }
    }

    fn refusal(&self, probed: Probed<'_>) -> WhyNotAdopted {
        let target = &self.prediction.target.port.target;
        if self.is_default_backend {
            WhyNotAdopted::DefaultBackend
        } else if probed.http().is_none() {
            WhyNotAdopted::NotHttp
        } else if probed.pod.spec.ports().any(|port| port.is(target)) {
            WhyNotAdopted::OtherContainer
        } else {
            WhyNotAdopted::PortUndeclared
        }
    }
}

/// The first rule that names the backend.
fn rule_of<'a>(backend: &Backend<'a>) -> Option<IngressRule<'a>> {
    let written: Vec<_> = backend.uses.iter().map(|one| one.reference.written.to_json()).collect();
    let rules = backend.uses[0].frontend.object.tree["spec"]["rules"].items();
    rules.iter().find_map(|rule| {
        let mut paths = rule["http"]["paths"].items().iter();
        let path = paths.find(|path| written.contains(&path["backend"].to_json()))?;
        Some(IngressRule { host: &rule["host"], path: &path["path"] })
    })
}

fn host_of(rule: &IngressRule<'_>, annotations: &Annotations<'_>) -> Option<String> {
    let of_rule = rule.host.text();
    let further = annotations.text("hostname-extension").unwrap_or_default();
    let mut names = [of_rule.as_str()].into_iter().chain(further.split(',')).map(str::trim);
    let first = names.find(|name| !name.is_empty() && !name.contains(['*', '?']));
    annotations.text("backend-hostname").or(first.map(str::to_owned))
}

/// The readiness probe of the container that declares the target port, or else its liveness probe.
fn adopted_probe<'a>(target: &Target<'a>) -> Option<Probed<'a>> {
    let pod = target.endpoints().last()?;
    let mut containers =
        pod.spec.containers.iter().filter(|container| !container.is_native_sidecar);
    let container =
        containers.find(|container| container.declared(&target.port.target).is_some())?;
    let liveness = container.other_probes.iter().filter(|probe| probe.field == "livenessProbe");
    let probe = container.readiness.iter().chain(liveness).find(|probe| probe.http.is_some())?;
    Some(Probed { pod, container, probe })
}

fn adopt(
    probed: Probed<'_>,
    target: &Target<'_>,
    settings: &mut CheckSettings<'_>,
    host: &mut String,
) {
    let Some(http) = probed.http() else { return };
    if !http.target.is_empty() {
        settings.path.clone_from(&http.target);
    }
    if !http.host.is_empty() {
        host.clone_from(&http.host);
    }
    if let Some(port) = probed.port().filter(|&port| Some(port) != target.serving_port()) {
        settings.aim = CheckedPort::Number(port);
    }
    settings.protocol = Protocol::over(http.is_tls || probed.port() == Some(TLS_PORT));
    settings.timing = Timing {
        interval_seconds: probed.probe.period_seconds,
        timeout_seconds: probed.probe.timeout_seconds,
    };
}

fn read_annotations<'a>(annotations: &mut Annotations<'a>, settings: &mut CheckSettings<'a>) {
    if let Some(path) = annotations.path(PATH) {
        settings.path = path;
        settings.path_from = annotations.get(PATH);
    }
    if let Some(port) = annotations.number(PORT, 1..=65535).and_then(|port| port.try_into().ok()) {
        settings.aim = CheckedPort::Number(port);
        settings.port_from = annotations.get(PORT);
    }
    let timing = &mut settings.timing;
    timing.interval_seconds =
        annotations.number(INTERVAL, 1..=i64::MAX).unwrap_or(timing.interval_seconds);
    timing.timeout_seconds =
        annotations.number(TIMEOUT, 1..=i64::MAX).unwrap_or(timing.timeout_seconds);
    annotations.number(THRESHOLD, 1..=i64::MAX);
    if let Some(accepted) = annotations.statuses(STATUSES, 100..=599) {
        settings.accepted = accepted;
    }
}

impl<'a> BackendModel<'a> for ApplicationGatewayBackend<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.prediction
    }

    fn setup_problems(&self, case: &Case<'_, 'a>) -> Vec<Problem> {
        let on_service = KEYS.into_iter().filter_map(|key| {
            let annotation =
                Annotation::on(&case.target.service.object, &format!("{PREFIX}{key}"))?;
            let is_set = self.annotations.get(key).is_some();
            let problem = foreign_key(
                &annotation,
                "on an Ingress",
                &self.ingress.object,
                &annotation.key,
                is_set,
            );
            Some(match self.split_if_shared().filter(|_| !is_set) {
                Some(remedy) => problem.fix(remedy),
                None => problem,
            })
        });
        self.annotations.problems.iter().cloned().chain(on_service).collect()
    }

    /// Finds a copied probe whose protocol is not that of users' requests. On the serving port the
    /// shared rule finds that already.
    fn check_problems(&self, case: &Case<'_, 'a>) -> Vec<Problem> {
        let prediction = &self.prediction;
        let is_probe_tls = prediction.check.protocol.is_tls();
        let differs = is_probe_tls != prediction.traffic_protocol.is_tls()
            && !prediction.checks_serving_port();
        let Some(probed) = self.adopted.filter(|_| differs && !case.is_known_to_pass()) else {
            return Vec::new();
        };
        let cause = Cause::ProbeProtocolDiffers { is_probe_tls };
        vec![Problem::new(cause, &probed.pod.object, probed.probe.line)]
    }

    fn unread_probe(&self, case: &Case<'_, 'a>, probed: Probed<'a>) -> Option<Problem> {
        if self.adopted.is_some() || self.prediction.asks_same_as(probed) {
            return None;
        }
        let why = self.refusal(probed);
        let cause = Cause::ProbeNotAdopted { why, path: self.prediction.check.path.clone()? };
        let remedy = match why {
            WhyNotAdopted::PortUndeclared => self.declare_port(probed),
            WhyNotAdopted::DefaultBackend if probed.http().is_some() => Some(self.make_it_a_rule()),
            _ => None,
        };
        let problem = Problem::new(cause, &probed.pod.object, probed.probe.line);
        let may_well_pass = probed.http().is_none() && !case.is_known_to_fail();
        let remedy = remedy.unwrap_or_else(|| case.aim_at_readiness());
        Some(problem.only_info_if(may_well_pass).fix(remedy))
    }

    fn set_check(&self, change: &CheckChange) -> Remedy {
        self.annotate(change)
    }

    fn set_traffic_protocol(&self, protocol: Protocol) -> Remedy {
        self.split_if_shared().unwrap_or_else(|| self.annotations.set(PROTOCOL, scheme(protocol)))
    }

    fn admit_checkers(&self) -> Remedy {
        Remedy::of(Advice::OpenSecurityGroup)
    }
}

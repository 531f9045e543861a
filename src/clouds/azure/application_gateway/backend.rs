//! The probe that Application Gateway gets for one backend of one Ingress.

use super::fixes::scheme;
use super::rules::{self, SECONDS, WHOLE_UPDATE};
use super::{HOST, INTERVAL, KEYS, PATH, PORT, PREFIX, PROTOCOL, STATUSES, THRESHOLD, TIMEOUT};
use crate::clouds::azure::open_security_group;
use crate::clouds::common::{AnnotatedCheck, Annotation, Annotations, CheckedPort, foreign_key};
use crate::findings::{invalid_health_check, protocol_mismatch};
use crate::k8s::Frontend;
use crate::lb::fixes::Fix;
use crate::lb::{
    Backend, BackendModel, Facts, Finding, NotCopied, PodProbe, Prediction, Spot, Target,
    TargetMode, TimeoutChange, Timeouts, Trust,
};
use crate::model::check::{CheckFields, Origin, Timing};
use crate::model::observation::RequestPath;
use crate::model::probers::AZURE_APP_GATEWAY;
use crate::model::protocol::Protocol;
use crate::yaml::{Node, Port};

const DEFAULT_TIMING: Timing = Timing { interval_seconds: 30, timeout_seconds: 30 };
const TLS_PORT: u16 = 443;
const PATH_PREFIX: &str = "backend-path-prefix";

#[derive(Debug)]
pub struct ApplicationGatewayBackend<'a> {
    pub prediction: Prediction<'a>,
    pub ingress: &'a Frontend,
    pub annotations: Annotations<'a>,
    /// Only `spec.defaultBackend` names it, so it gets the bare default probe.
    pub is_default_backend: bool,
    pub adopted: Option<PodProbe<'a>>,
}

/// The part of an Ingress that sends traffic to a backend.
struct IngressRule<'a> {
    host: &'a Node,
    path: &'a Node,
}

impl<'a> ApplicationGatewayBackend<'a> {
    pub fn new(backend: &Backend<'a>, target: &'a Target<'a>) -> Self {
        let ingress = backend.uses[0].frontend;
        let mut annotations = Annotations::new(PREFIX, &ingress.object).ending_in(WHOLE_UPDATE);
        let chosen = annotations.leniently(|it| it.one_of_any_case(PROTOCOL, &["http", "https"]));
        let chosen_tls = chosen.map(|name| name == "https");
        let serves_tls_port = target.serving_port() == Some(TLS_PORT);
        let mut settings =
            AnnotatedCheck::new(Protocol::Http, DEFAULT_TIMING, AZURE_APP_GATEWAY.success);
        let mut host = "localhost".to_owned();

        let rule = rule_of(backend);
        let adopted = rule.as_ref().and_then(|_| adopted_probe(target));
        if let Some(rule) = &rule {
            let of_rule = rule.path.as_str().filter(|path| !path.is_empty()).map(str::to_owned);
            settings.path = annotations.text(PATH_PREFIX).or(of_rule).unwrap_or(settings.path);
            host = host_of(rule, &annotations).unwrap_or(host);
            let names_tls_port = backend.uses[0].reference.port == Port::Number(TLS_PORT);
            settings.protocol = Protocol::over(names_tls_port || serves_tls_port);
            if let Some(probe) = adopted {
                adopt(probe, target, &mut settings, &mut host);
            }
            read_annotations(&mut annotations, &mut settings);
            host = annotations.text(HOST).filter(|name| !name.is_empty()).unwrap_or(host);
        }
        settings.protocol = chosen_tls.map_or(settings.protocol, Protocol::over);
        settings.path.truncate(settings.path.trim_end_matches('*').len());

        let traffic_protocol = Protocol::over(chosen_tls.unwrap_or(serves_tls_port));
        // A path that is copied is not looked at, and one in the annotation has been by now.
        if !settings.path.starts_with('/')
            && annotations.get(PATH).is_none_or(|it| it.text.is_empty())
        {
            let finding = path_without_slash(adopted, &annotations, &settings.path);
            annotations.findings.extend(finding);
        }
        let mut prediction = settings.predict(target, TargetMode::Pods, traffic_protocol);
        prediction.check.host = Some(host);
        prediction.is_created = !annotations.has_fatal_finding();
        prediction.can_be_judged = prediction.is_created;
        prediction.trust = traffic_protocol.is_tls().then(|| Trust {
            root_key: format!("{PREFIX}appgw-trusted-root-certificate"),
            has_own_root: annotations.get("appgw-trusted-root-certificate").is_some(),
            host_key: format!("{PREFIX}{HOST}"),
        });
        if rule.is_some() && settings.path_from.is_none() {
            prediction.check.origin = match adopted {
                Some(probe) if probe.is_readiness() => Origin::ReadinessProbe,
                Some(_) => Origin::LivenessProbe,
                None if target.may_have_unseen_pods() => Origin::Unknown,
                None => Origin::Default,
            };
        }
        Self { prediction, ingress, annotations, is_default_backend: rule.is_none(), adopted }
    }

    /// Where a probe on the serving port shows what that speaks, the shared rule says more.
    fn probe_in_other_protocol(&self) -> Option<Finding> {
        let prediction = &self.prediction;
        let (of_probe, of_traffic) = (prediction.check.protocol, prediction.traffic_protocol);
        let target = prediction.target;
        let is_shown = self.adopted.is_some_and(|probe| probe.port() == target.serving_port());
        if of_probe == of_traffic || is_shown {
            return None;
        }
        let (at, source, fix) = match self.adopted {
            Some(probe) => {
                let advice = format!(
                    "Give the container a readiness probe on a port that speaks {of_traffic}."
                );
                (probe.spot(), "copies a probe", Fix::saying(advice))
            }
            None => {
                let shown = target.http_probe_on(target.serving_port());
                let spoken = shown.map_or(of_traffic, |(_, http)| Protocol::over(http.is_tls));
                let advice = format!("Set {PROTOCOL}, which holds for both.");
                let fix = Fix::saying(advice).and(self.set_traffic_protocol(spoken));
                (target.at_port(), "goes by port 443, and so probes", fix)
            }
        };
        let message = format!(
            "Application Gateway {source} over {of_probe}, while it sends users' requests over \
             {of_traffic}. The two must be the same. {WHOLE_UPDATE}"
        );
        Some(protocol_mismatch::RULE.finding(at, message).fix(fix))
    }
}

fn path_without_slash(
    adopted: Option<PodProbe<'_>>,
    annotations: &Annotations<'_>,
    path: &str,
) -> Option<Finding> {
    let path = RequestPath::new(path);
    let (at, source, fix): (Spot, _, _) =
        match adopted.filter(|probe| probe.http().is_some_and(|http| !http.target.is_empty())) {
            Some(probe) => (probe.spot(), probe.spec.name().to_owned(), probe.add_slash()),
            None => {
                let prefix = annotations.get(PATH_PREFIX)?;
                (prefix.spot(), format!("annotation {}", prefix.key), prefix.set(&path))
            }
        };
    let message = format!(
        "the probe's path is copied from the {source}, where it has no leading slash. {WHOLE_UPDATE}"
    );
    let fix = Fix::saying(format!("Write it as {path}.")).and(fix);
    Some(invalid_health_check::RULE.finding(at, message).fix(fix))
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
fn adopted_probe<'a>(target: &Target<'a>) -> Option<PodProbe<'a>> {
    let pod = target.endpoints().last()?;
    let mut containers =
        pod.spec.containers.iter().filter(|container| !container.is_native_sidecar);
    let container =
        containers.find(|container| container.declared(&target.port.target).is_some())?;
    let liveness = container.other_probes.iter().filter(|probe| probe.field == "livenessProbe");
    let probe = container.readiness.iter().chain(liveness).find(|probe| probe.http.is_some())?;
    Some(PodProbe { pod, container, spec: probe })
}

fn adopt(
    probe: PodProbe<'_>,
    target: &Target<'_>,
    settings: &mut AnnotatedCheck<'_>,
    host: &mut String,
) {
    let Some(http) = probe.http() else { return };
    if !http.target.is_empty() {
        settings.path.clone_from(&http.target);
    }
    if !http.host.is_empty() {
        host.clone_from(&http.host);
    }
    if let Some(port) = probe.port().filter(|&port| Some(port) != target.serving_port()) {
        settings.port = CheckedPort::Number(port);
    }
    settings.protocol = Protocol::over(http.is_tls || probe.port() == Some(TLS_PORT));
    settings.timing = Timing {
        interval_seconds: probe.spec.period_seconds,
        timeout_seconds: probe.spec.timeout_seconds,
    };
}

fn read_annotations<'a>(annotations: &mut Annotations<'a>, settings: &mut AnnotatedCheck<'a>) {
    let is_set = |key| annotations.text(key).is_some_and(|text| !text.is_empty());
    let (has_path, has_statuses) = (is_set(PATH), is_set(STATUSES));
    if has_path && let Some(path) = annotations.path(PATH) {
        settings.path = path;
        settings.path_from = annotations.spot(PATH);
    }
    let port = annotations.leniently(|it| it.number(PORT, 1..=65535));
    if let Some(port) = port.and_then(|port| port.try_into().ok()) {
        settings.port = CheckedPort::Number(port);
        settings.port_from = annotations.spot(PORT);
    }
    settings.timing = settings.timing.with(&CheckFields {
        interval_seconds: rules::number(annotations, INTERVAL, 1, SECONDS),
        timeout_seconds: rules::number(annotations, TIMEOUT, 1, SECONDS),
        ..CheckFields::default()
    });
    rules::number(annotations, THRESHOLD, 1, 1..=20);
    if has_statuses && let Some(accepted) = annotations.statuses(STATUSES, 100..=599) {
        settings.accepted = accepted;
    }
}

impl<'a> BackendModel<'a> for ApplicationGatewayBackend<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.prediction
    }

    fn validate(&self, facts: &Facts<'_, 'a>) -> Vec<Finding> {
        let on_service = KEYS.into_iter().filter_map(|key| {
            let annotation =
                Annotation::on(&self.prediction.target.service.object, &format!("{PREFIX}{key}"))?;
            let is_set = self.annotations.get(key).is_some();
            let finding = foreign_key(
                &annotation,
                "on an Ingress",
                &self.ingress.object,
                &annotation.key,
                is_set,
            );
            Some(match self.split_if_shared() {
                Some(fix) if !is_set => finding.fix(fix),
                _ => finding,
            })
        });
        let mut findings =
            Vec::from_iter(self.annotations.findings.iter().cloned().chain(on_service));
        if !facts.is_known_to_pass() {
            findings.extend(self.probe_in_other_protocol());
        }
        findings
    }

    fn why_not_copied(&self, probe: PodProbe<'a>) -> Option<NotCopied> {
        if self.adopted.is_some() || self.prediction.asks_same_as(probe) {
            return None;
        }
        let target = &self.prediction.target.port.target;
        let (reason, why, fix) = if self.is_default_backend {
            let fix = probe.http().is_some().then(|| self.make_it_a_rule());
            ("default-backend", "a default backend gets neither a probe nor the annotations", fix)
        } else if probe.http().is_none() {
            ("not-http", "it is not an httpGet probe", None)
        } else if probe.pod.spec.ports().any(|port| port.is(target)) {
            (
                "other-container",
                "it is not in the first regular container that lists the target port",
                None,
            )
        } else {
            (
                "port-undeclared",
                "its container does not list the target port under `ports`",
                self.declare_port(probe),
            )
        };
        Some(NotCopied { reason, why: why.to_owned(), sends_more: false, fix })
    }

    fn set_check(&self, change: &CheckFields) -> Fix {
        self.annotate(change)
    }

    fn set_traffic_protocol(&self, protocol: Protocol) -> Fix {
        let fix = Fix::saying(format!(
            "Make Application Gateway speak {} to the pods.",
            scheme(protocol).to_uppercase()
        ));
        self.split_if_shared()
            .unwrap_or_else(|| fix.and(self.annotations.set(PROTOCOL, scheme(protocol))))
    }

    fn timeouts(&self) -> Timeouts {
        self.read_timeouts()
    }

    fn set_timeout(&self, change: TimeoutChange) -> Fix {
        self.write_timeout(change)
    }

    fn admit_checkers(&self) -> Fix {
        open_security_group()
    }
}

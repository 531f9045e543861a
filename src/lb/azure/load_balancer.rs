//! LoadBalancer Services on Azure. Each TCP port gets one probe, which is sent to every node.

use super::{Advice, Cause};
use crate::k8s::{BackendRef, Frontend, Store};
use crate::lb::common::{
    self, Annotations, CheckSettings, CheckedPort, Expected, key_problems, service_port_to,
};
use crate::lb::fixes::{Placeholders, Remedy};
use crate::lb::{
    Backend, BackendModel, Case, Controller, ControllerInfo, Modelled, Prediction, Probed, Problem,
    Reported, Target, TargetMode, Topology, provider_of,
};
use crate::model::findings::Severity;
use crate::model::intent::{CheckChange, Intent, PathChoice, PortChoice, Timing};
use crate::model::probers::{AZURE_LB, Provider};
use crate::model::protocol::Protocol;
use crate::yaml::Port;

const PREFIX: &str = "service.beta.kubernetes.io/";
const PATH: &str = "request-path";
const PROTOCOL: &str = "protocol";
const PORT: &str = "port";
const INTERVAL: &str = "interval";
const COUNT: &str = "num-of-probe";
/// The interval times the number of probes must be less than this.
const MAX_TOTAL_SECONDS: i64 = 120;
/// A probe waits for as long as its interval, up to this.
const MAX_TIMEOUT_SECONDS: i64 = 30;
const KUBE_PROXY_PORTS: [u16; 2] = [common::KUBE_PROXY_PORT, 10356];

static INFO: ControllerInfo = ControllerInfo {
    name: "azure-load-balancer",
    builder: "Azure",
    cloud: "Azure",
    prober: &AZURE_LB,
    resources: &[],
    settings_kind: common::SETTINGS_KIND,
    settings_origin: common::SETTINGS_ORIGIN,
    pod_group: "pool of pod addresses",
    gate: None,
    error_reasons: &["SyncLoadBalancerFailed"],
    status_annotations: &[],
    stops_on_error: false,
    copies_probe: false,
    can_set_host: false,
    can_check_grpc: false,
    check_follows_traffic: false,
};

#[derive(Debug)]
pub struct LoadBalancer;

impl Controller for LoadBalancer {
    fn info(&self) -> &'static ControllerInfo {
        &INFO
    }

    fn claims(&self, store: &Store, frontend: &Frontend) -> bool {
        frontend.is_load_balancer_service()
            && frontend.load_balancer_class().is_none()
            && provider_of(store, frontend) == Some(Provider::Azure)
    }

    fn serves(&self, _store: &Store, service: &Frontend, reference: &BackendRef) -> bool {
        let annotations = Annotations::new(PREFIX, &service.object);
        !is_on(&annotations, &format!("port_{}_no_lb_rule", reference.port))
    }

    fn model<'a>(
        &self,
        _topology: &'a Topology<'a>,
        backends: &[&'a Backend<'a>],
    ) -> Vec<Modelled<'a>> {
        common::model_each(
            backends,
            |_| Reported::default(),
            |_, target| LoadBalancerBackend::new(target),
        )
    }

    fn frontend_problems(&self, _store: &Store, service: &Frontend) -> Vec<Problem> {
        let mut known = Vec::from([PATH, PROTOCOL, INTERVAL, COUNT].map(service_key));
        for reference in &service.backends {
            known.extend(
                [PATH, PROTOCOL, PORT, INTERVAL, COUNT].map(|key| port_key(&reference.port, key)),
            );
        }
        key_problems(&service.object, PREFIX, &known)
    }

    /// It sets the keys of one port, since they override both the Service's keys and `appProtocol`.
    fn with_placeholders(&self, intent: &Intent, placeholders: &Placeholders<'_>) -> Remedy {
        const BEHIND: &str = "a LoadBalancer Service, with the number of its port for PORT";
        let full_key = |key| format!("{PREFIX}{}", port_key("PORT", key));
        let annotate = |path: Option<&PathChoice>, protocol: Option<Protocol>| {
            let path = path.map(|path| (full_key(PATH), path.as_str().to_owned()));
            let protocol = protocol.map(|it| (full_key(PROTOCOL), protocol_value(it).to_owned()));
            let command = placeholders.annotate("service", path.into_iter().chain(protocol));
            Remedy::of(common::Advice::Behind(BEHIND)).then(command)
        };
        match intent {
            Intent::SetCheck(change) => {
                let value = "the name of the Service's port that leads there";
                annotate(change.path.as_ref(), change.protocol)
                    .then(common::Advice::IfPortDiffers { key: full_key(PORT), value })
            }
            Intent::SpeakTls(is_tls) => annotate(None, Some(Protocol::over(*is_tls))),
            Intent::AdmitCheckers => Remedy::of(Advice::OpenSecurityGroup),
            _ => Remedy::default(),
        }
    }
}

/// The key of a setting for all ports.
fn service_key(key: &str) -> String {
    format!("azure-load-balancer-health-probe-{key}")
}

/// The key of a setting for one port.
fn port_key(port: impl std::fmt::Display, key: &str) -> String {
    format!("port_{port}_health-probe_{key}")
}

fn is_on(annotations: &Annotations<'_>, key: &str) -> bool {
    annotations.text(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

fn protocol_named(name: &str) -> Protocol {
    match name.trim().to_lowercase().as_str() {
        "http" => Protocol::Http,
        "https" => Protocol::Https,
        _ => Protocol::Tcp,
    }
}

fn protocol_value(protocol: Protocol) -> &'static str {
    match protocol {
        Protocol::Http => "http",
        Protocol::Https | Protocol::Http2 => "https",
        Protocol::Tcp | Protocol::Grpc => "tcp",
    }
}

/// The probe of one port.
#[derive(Debug)]
struct LoadBalancerBackend<'a> {
    prediction: Prediction<'a>,
    annotations: Annotations<'a>,
    checks_pods: bool,
    is_from_app_protocol: bool,
}

impl<'a> LoadBalancerBackend<'a> {
    fn new(target: &'a Target<'a>) -> Self {
        let service = target.service;
        let number = target.port.number;
        let mut annotations = Annotations::new(PREFIX, &service.object);
        let timing = read_timing(&mut annotations, number);

        let own_protocol = annotations.get(&port_key(number, PROTOCOL));
        let is_from_app_protocol = own_protocol.is_none() && !target.port.app_protocol.is_empty();
        let protocol_from = own_protocol
            .or(annotations.get(&service_key(PROTOCOL)))
            .filter(|_| !is_from_app_protocol);
        let protocol = protocol_named(
            protocol_from.as_ref().map_or(&target.port.app_protocol, |one| &one.text),
        );
        let mut settings = CheckSettings {
            aim: read_port(&mut annotations, target).unwrap_or(CheckedPort::Serving),
            protocol_from,
            port_from: annotations.get(&port_key(number, PORT)),
            ..CheckSettings::new(protocol, timing, AZURE_LB.success)
        };
        let has_proxy_protocol = is_on(&annotations, "azure-pls-create")
            && is_on(&annotations, "azure-pls-proxy-protocol");
        if service.has_local_traffic_policy && settings.port_from.is_none() && !has_proxy_protocol {
            settings.protocol = Protocol::Http;
            settings.protocol_from = None;
            settings.aim_at_kube_proxy(service.health_check_node_port());
        } else if settings.protocol.has_paths() {
            let path_key = key_in_effect(&annotations, number, PATH);
            settings.path = annotations.path(&path_key).unwrap_or(settings.path);
            settings.path_from = annotations.get(&path_key);
        }

        let mut prediction =
            common::prediction(target, &settings, TargetMode::Nodes, Protocol::Tcp);
        prediction.is_created = !annotations.has_fatal_problem()
            && !is_on(&annotations, &format!("port_{number}_no_probe_rule"));
        prediction.can_be_judged = prediction.is_created;
        let checks_pods = settings.aim.is_at_pods();
        Self { prediction, annotations, checks_pods, is_from_app_protocol }
    }

    fn set(&self, key: &str, value: impl ToString) -> Remedy {
        self.annotations.set(&port_key(self.prediction.target.port.number, key), value)
    }

    /// A new port of the Service would open the pod's health port to the world. Only ready pods
    /// are behind a nodePort, so connecting is check enough.
    fn only_connect(&self, path: Option<&PathChoice>) -> Remedy {
        let number = self.prediction.target.port.number;
        let path_key = format!("{PREFIX}{}", port_key(number, PATH));
        let advice =
            Advice::OnlyConnect { path_key, path: path.map(|path| path.as_str().to_owned()) };
        let remedy = Remedy::of(advice).and(self.set(PROTOCOL, "tcp"));
        if self.prediction.checks_serving_port() {
            remedy
        } else {
            remedy.and(self.set(PORT, number))
        }
    }
}

/// The port's own key if it is set, and otherwise the one for all ports.
fn key_in_effect(annotations: &Annotations<'_>, port: u16, key: &str) -> String {
    let own = port_key(port, key);
    if annotations.get(&own).is_some() { own } else { service_key(key) }
}

fn read_timing(annotations: &mut Annotations<'_>, port: u16) -> Timing {
    let interval_key = key_in_effect(annotations, port, INTERVAL);
    let count_key = key_in_effect(annotations, port, COUNT);
    let interval_seconds = annotations.number(&interval_key, 5..=59).unwrap_or(5);
    let count = annotations.number(&count_key, 2..=23).unwrap_or(2);
    let seconds = interval_seconds * count;
    if seconds >= MAX_TOTAL_SECONDS
        && let Some(annotation) = annotations.get(&count_key)
    {
        let remedy = annotation.set((MAX_TOTAL_SECONDS - 1) / interval_seconds);
        annotations.problems.push(annotation.problem(Cause::SlowProbes { seconds }).fix(remedy));
    }
    Timing { interval_seconds, timeout_seconds: interval_seconds.min(MAX_TIMEOUT_SECONDS) }
}

/// The name or number of a Service's port means its nodePort. Any other number is a port of the node.
fn read_port<'a>(
    annotations: &mut Annotations<'a>,
    target: &Target<'a>,
) -> Option<CheckedPort<'a>> {
    let annotation = annotations.get(&port_key(target.port.number, PORT))?;
    let named = annotation.text.parse().map_or(Port::Name(annotation.text.clone()), Port::Number);
    let service = target.service;
    match (service.port(&named), named) {
        (Some(port), _) => Some(CheckedPort::NodePortOf(port)),
        (None, Port::Number(port))
            if KUBE_PROXY_PORTS.contains(&port)
                || service.health_check_node_port() == Some(port) =>
        {
            Some(CheckedPort::KubeProxy(Some(port)))
        }
        (None, Port::Number(port)) => Some(CheckedPort::Number(port)),
        (None, Port::Name(_)) => {
            annotations.refuse(&annotation, Expected::ServicePort, None);
            None
        }
    }
}

impl<'a> BackendModel<'a> for LoadBalancerBackend<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.prediction
    }

    fn checks_pods(&self) -> bool {
        self.checks_pods
    }

    fn setup_problems(&self, _case: &Case<'_, 'a>) -> Vec<Problem> {
        self.annotations.problems.clone()
    }

    fn check_problems(&self, case: &Case<'_, 'a>) -> Vec<Problem> {
        let check = &self.prediction.check;
        let target = case.target;
        // A path for the whole Service may be meant for another of its ports.
        let shared_path =
            self.annotations.get(&service_key(PATH)).filter(|_| target.service.ports.len() == 1);
        let path = self.annotations.get(&port_key(target.port.number, PATH)).or(shared_path);
        let is_tcp_chosen = self.prediction.overrides().is_some_and(|set| set.protocol.is_some());
        let Some(path) = path.filter(|_| check.protocol == Protocol::Tcp && !is_tcp_chosen) else {
            return Vec::new();
        };
        let protocol = common::probed_protocol(case);
        let problem = path.problem(common::Cause::PathWithTcp { key: path.key.clone() });
        vec![problem.severity(Severity::Warning).fix(self.set(PROTOCOL, protocol_value(protocol)))]
    }

    fn unread_probe(&self, case: &Case<'_, 'a>, probed: Probed<'a>) -> Option<Problem> {
        let target = case.target;
        let mut problem = common::default_check(case, probed)?;
        if self.is_from_app_protocol {
            let cause = Cause::AppProtocol {
                name: target.port.app_protocol.clone(),
                probe_path: probed.path(),
            };
            problem = Problem::new(cause, &target.service.object, target.port.line)
                .severity(problem.severity);
        }
        let is_reachable =
            probed.port().is_some_and(|port| service_port_to(target, port).is_some());
        let remedy = match probed.path() {
            Some(_) if is_reachable => case.aim_at(probed),
            path => self.only_connect(path.map(PathChoice::Known).as_ref()),
        };
        Some(problem.fix(remedy))
    }

    fn set_check(&self, change: &CheckChange) -> Remedy {
        let target = self.prediction.target;
        let mut remedy = match change.port {
            None => Remedy::default(),
            Some(PortChoice::Serving) => self.set(PORT, target.port.number),
            Some(PortChoice::Fixed(pod_port)) => match service_port_to(target, pod_port) {
                Some(port) => self.set(PORT, port.number),
                None => return self.only_connect(change.path.as_ref()),
            },
        };
        let needs_http = change.path.is_some() && !self.prediction.check.protocol.has_paths();
        if let Some(protocol) = change.protocol.or(needs_http.then_some(Protocol::Http)) {
            remedy = remedy.and(self.set(PROTOCOL, protocol_value(protocol)));
        }
        if let Some(path) = &change.path {
            remedy = remedy.and(self.set(PATH, path.as_str()));
        }
        // The probe waits for as long as its interval.
        if let Some(timing) = change.timing {
            remedy = remedy
                .and(self.set(INTERVAL, timing.timeout_seconds.clamp(5, MAX_TIMEOUT_SECONDS)));
        }
        remedy
    }

    fn admit_checkers(&self) -> Remedy {
        Remedy::of(Advice::OpenSecurityGroup)
    }
}

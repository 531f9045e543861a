//! LoadBalancer Services on Azure. Each TCP port gets one probe, which is sent to every node.

use super::open_security_group;
use crate::clouds::common::{
    self, AnnotatedCheck, Annotations, CheckedPort, if_port_differs, key_findings, path_with_tcp,
    probed_protocol,
};
use crate::clouds::provider_of;
use crate::findings::wrong_service_type;
use crate::k8s::{BackendRef, Frontend, Service, ServicePort, Store};
use crate::lb::fixes::{Fix, Placeholders};
use crate::lb::{
    Backend, BackendModel, Controller, ControllerInfo, Facts, Finding, Modelled, NodePortNeed,
    PodProbe, Prediction, ProbeUse, Reported, Spot, Target, TargetMode, Topology,
};
use crate::model::check::{CheckFields, PortChoice, Timing};
use crate::model::intent::Intent;
use crate::model::observation::RequestPath;
use crate::model::probers::{AZURE_LB, Provider};
use crate::model::protocol::Protocol;
use crate::model::requests::Abilities;
use crate::model::stages::Severity;
use crate::yaml::Port;

const PREFIX: &str = "service.beta.kubernetes.io/";
const PATH: &str = "request-path";
const PROTOCOL: &str = "protocol";
const PORT: &str = "port";
const INTERVAL: &str = "interval";
const COUNT: &str = "num-of-probe";
const INTERNAL: &str = "azure-load-balancer-internal";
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
    fails_open: false,
    probe_use: ProbeUse::Never,
    abilities: Abilities { tcp: true, ..Abilities::NONE },
    interval_margin: None,
    sends_from_ranges: false,
    firewall: super::FIREWALL,
    has_live_state: false,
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

    /// A port for UDP gets no probe. With HA ports, one rule and its probe cover all ports.
    fn serves(&self, store: &Store, frontend: &Frontend, reference: &BackendRef) -> bool {
        let Some(service) = store.services().get(&reference.service) else { return false };
        let annotations = Annotations::new(PREFIX, &frontend.object);
        if has_ha_ports(&annotations) {
            return service
                .ports
                .iter()
                .find(|it| it.is_tcp)
                .is_some_and(|it| it.is(&reference.port));
        }
        common::is_for_tcp(store, reference)
            && !is_on(&annotations, &format!("port_{}_no_lb_rule", reference.port))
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

    fn validate_frontend(&self, store: &Store, service: &Frontend) -> Vec<Finding> {
        let mut known = Vec::from([PATH, PROTOCOL, INTERVAL, COUNT].map(service_key));
        for reference in &service.backends {
            known.extend(
                [PATH, PROTOCOL, PORT, INTERVAL, COUNT].map(|key| port_key(&reference.port, key)),
            );
        }
        let of_sctp = store.services().get(&service.object.name).and_then(public_sctp_port);
        let mut annotations = Annotations::new(PREFIX, &service.object);
        annotations.number("azure-load-balancer-tcp-idle-timeout", 4..=100);
        annotations.findings.extend(of_sctp);
        [key_findings(&service.object, PREFIX, &known), annotations.findings].concat()
    }

    /// It sets the keys of one port, since they override both the Service's keys and `appProtocol`.
    fn with_placeholders(&self, intent: &Intent, placeholders: &Placeholders<'_>) -> Fix {
        const BEHIND: &str = "a LoadBalancer Service, with the number of its port for PORT";
        let full_key = |key| format!("{PREFIX}{}", port_key("PORT", key));
        let annotate = |path: Option<&RequestPath>, protocol: Option<Protocol>| {
            let path = path.map(|path| (full_key(PATH), path.as_str().to_owned()));
            let protocol = protocol.map(|it| (full_key(PROTOCOL), protocol_value(it).to_owned()));
            let command = placeholders.annotate("service", path.into_iter().chain(protocol));
            Fix::saying(format!("Behind {BEHIND}:")).then(command)
        };
        match intent {
            Intent::SetCheck(change) => {
                let value = "the name of the Service's port that leads there";
                annotate(change.path.as_ref(), change.protocol)
                    .say(if_port_differs(&full_key(PORT), value))
            }
            Intent::SpeakTls(is_tls) => annotate(None, Some(Protocol::over(*is_tls))),
            Intent::AdmitCheckers => open_security_group(),
            _ => Fix::default(),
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

fn has_ha_ports(annotations: &Annotations<'_>) -> bool {
    is_on(annotations, INTERNAL)
        && is_on(annotations, "azure-load-balancer-enable-high-availability-ports")
}

fn public_sctp_port(service: &Service) -> Option<Finding> {
    let annotations = Annotations::new(PREFIX, &service.object);
    let has_rule =
        |port: &ServicePort| !is_on(&annotations, &format!("port_{}_no_lb_rule", port.number));
    let port = service.ports.iter().find(|port| !port.is_tcp && !port.is_udp && has_rule(port))?;
    let message = format!(
        "port {} is for SCTP, which only an internal load balancer takes. Azure then builds none",
        port.number
    );
    let finding = wrong_service_type::RULE.finding(Spot::new(&service.object, port.line), message);
    let fix = Fix::saying("Take that port out of the Service.");
    (!is_on(&annotations, INTERNAL)).then(|| finding.reason("unsupported").fix(fix))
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
        Protocol::Tcp | Protocol::Grpc | Protocol::Ssl => "tcp",
    }
}

/// The probe of one port.
#[derive(Debug)]
struct LoadBalancerBackend<'a> {
    prediction: Prediction<'a>,
    annotations: Annotations<'a>,
    is_from_app_protocol: bool,
}

impl<'a> LoadBalancerBackend<'a> {
    fn new(target: &'a Target<'a>) -> Self {
        let service = target.service;
        let number = target.port.number;
        let mut annotations = Annotations::new(PREFIX, &service.object);
        let has_proxy_protocol = is_on(&annotations, "azure-pls-create")
            && is_on(&annotations, "azure-pls-proxy-protocol");
        let is_ha = has_ha_ports(&annotations);
        let has_own_port = annotations.get(&port_key(number, PORT)).is_some() && !is_ha;
        let asks_node = service.has_local_traffic_policy && !has_own_port && !has_proxy_protocol;
        // The keys of the node's probe have its own port in them.
        let keyed = if asks_node { service.health_check_node_port().unwrap_or(0) } else { number };
        let timing = read_timing(&mut annotations, keyed);

        let own_protocol = annotations.get(&port_key(number, PROTOCOL));
        let is_from_app_protocol = own_protocol.is_none() && !target.port.app_protocol.is_empty();
        let protocol_from = if is_from_app_protocol {
            None
        } else {
            own_protocol.or(annotations.get(&service_key(PROTOCOL)))
        };
        let protocol = protocol_named(
            protocol_from.as_ref().map_or(&target.port.app_protocol, |one| &one.text),
        );
        let mut settings = AnnotatedCheck {
            port: read_port(&mut annotations, target).unwrap_or(CheckedPort::Serving),
            protocol_from: protocol_from.map(|annotation| annotation.spot()),
            port_from: annotations.spot(&port_key(number, PORT)).filter(|_| !asks_node),
            ..AnnotatedCheck::new(protocol, timing, AZURE_LB.success)
        };
        if asks_node {
            settings.protocol = Protocol::Http;
            settings.protocol_from = None;
            settings.ask_kube_proxy(service.health_check_node_port());
        } else if settings.protocol.has_paths() {
            let path_key = key_in_effect(&annotations, number, PATH);
            settings.path = annotations.path(&path_key).unwrap_or(settings.path);
            settings.path_from = annotations.spot(&path_key);
        }

        let mut prediction = settings.predict(target, TargetMode::Nodes, Protocol::Tcp);
        let has_no_probe = !is_ha && is_on(&annotations, &format!("port_{number}_no_probe_rule"));
        if has_no_probe {
            annotations.findings.clear();
        }
        let lacks_port = matches!(settings.port, CheckedPort::Serving)
            && service.withholds_node_port(target.port)
            && !has_no_probe;
        prediction.node_port_need =
            lacks_port.then_some(NodePortNeed { severity: Severity::Critical, note: None });
        prediction.is_created = !annotations.has_fatal_finding() && !has_no_probe && !lacks_port;
        prediction.can_be_judged = prediction.is_created;
        Self { prediction, annotations, is_from_app_protocol }
    }

    fn path_with_tcp(&self) -> Option<Finding> {
        let prediction = &self.prediction;
        if !prediction.can_be_judged
            || prediction.check.protocol != Protocol::Tcp
            || prediction.is_protocol_set()
        {
            return None;
        }
        // A path for the whole Service may be meant for another of its ports.
        let Target { service, port, .. } = prediction.target;
        let key = if service.ports.len() == 1 {
            key_in_effect(&self.annotations, port.number, PATH)
        } else {
            port_key(port.number, PATH)
        };
        let correction = self.set(PROTOCOL, protocol_value(probed_protocol(prediction)));
        Some(path_with_tcp(&self.annotations.get(&key)?, Severity::Warning, correction))
    }

    fn set(&self, key: &str, value: impl ToString) -> Fix {
        self.annotations.set(&port_key(self.prediction.target.port.number, key), value)
    }

    /// A new port of the Service would open the pod's health port to the world. Only ready pods
    /// are behind a nodePort, so connecting is check enough.
    fn only_connect(&self, path: Option<&RequestPath>) -> Fix {
        let number = self.prediction.target.port.number;
        let path_key = format!("{PREFIX}{}", port_key(number, PATH));
        const CONNECT: &str = "a TCP one, which reaches only ready pods";
        let advice = match path {
            Some(path) => {
                format!(
                    "No port of the Service leads to the readiness probe's port, so make \
                    Azure's probe {CONNECT}. If the serving port answers {path} too, as \
                    ingress-nginx does, set {path_key}={path} instead."
                )
            }
            None => {
                format!(
                    "Make Azure's probe {CONNECT}. If the port has a path that answers 200, \
                    set it in {path_key} instead."
                )
            }
        };
        let fix = Fix { is_substitute: true, ..Fix::saying(advice) }.and(self.set(PROTOCOL, "tcp"));
        if self.prediction.checks_serving_port() { fix } else { fix.and(self.set(PORT, number)) }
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
        let fix = Fix::saying("Lower the number of probes.")
            .and(annotation.set((MAX_TOTAL_SECONDS - 1) / interval_seconds));
        let message = format!(
            "in {}, the probe's interval times its number of probes is {seconds} s. It must be \
             under {MAX_TOTAL_SECONDS} s, or Azure cannot apply the load balancer's settings",
            annotation.object
        );
        annotations.findings.push(annotation.invalid("malformed", message).fix(fix));
    }
    Timing { interval_seconds, timeout_seconds: interval_seconds.min(MAX_TIMEOUT_SECONDS) }
}

/// The name or number of a Service's port means its nodePort. Any other number is a port of the
/// node.
fn read_port<'a>(
    annotations: &mut Annotations<'a>,
    target: &Target<'a>,
) -> Option<CheckedPort<'a>> {
    let annotation = annotations.get(&port_key(target.port.number, PORT))?;
    let named =
        annotation.text.parse().map_or(Port::Name(annotation.text.to_lowercase()), Port::Number);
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
            annotations.refuse(&annotation, "a number, or the name of a port of the Service", None);
            None
        }
    }
}

impl<'a> BackendModel<'a> for LoadBalancerBackend<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.prediction
    }

    fn validate(&self, _facts: &Facts<'_, 'a>) -> Vec<Finding> {
        self.annotations.findings.iter().cloned().chain(self.path_with_tcp()).collect()
    }

    fn explain_default(
        &self,
        facts: &Facts<'_, 'a>,
        probe: PodProbe<'a>,
        mut finding: Finding,
    ) -> Finding {
        let target = self.prediction.target;
        if self.is_from_app_protocol {
            let of_probe =
                probe.path().map(|path| format!(", while the readiness probe asks for {path}"));
            finding.message = format!(
                "the port's appProtocol {} turns Azure's probe into GET /{}. Unless / answers \
                 200, every node is marked down and connections hang",
                target.port.app_protocol,
                of_probe.unwrap_or_default()
            );
            finding = Finding { at: target.at_port(), ..finding }.reason("app-protocol");
        }
        let is_reachable = probe.port().is_some_and(|port| target.service_port_to(port).is_some());
        finding.fix(match probe.path() {
            Some(_) if is_reachable => facts.point_at(probe),
            path => self.only_connect(path.as_ref()),
        })
    }

    fn set_check(&self, change: &CheckFields) -> Fix {
        let target = self.prediction.target;
        let mut fix = match change.port {
            None => Fix::default(),
            Some(PortChoice::Serving) => self.set(PORT, target.port.number),
            Some(PortChoice::Fixed(pod_port)) => match target.service_port_to(pod_port) {
                Some(port) => self.set(PORT, port.number),
                None => return self.only_connect(change.path.as_ref()),
            },
        };
        let needs_http = change.path.is_some() && !self.prediction.check.protocol.has_paths();
        if let Some(protocol) = change.protocol.or(needs_http.then_some(Protocol::Http)) {
            fix = fix.and(self.set(PROTOCOL, protocol_value(protocol)));
        }
        if let Some(path) = &change.path {
            fix = fix.and(self.set(PATH, path.as_str()));
        }
        // The probe waits for as long as its interval.
        if let Some(timing) = change.timing() {
            fix = fix.and(self.set(INTERVAL, timing.timeout_seconds.clamp(5, MAX_TIMEOUT_SECONDS)));
        }
        fix
    }

    fn use_pod_targets(&self) -> Fix {
        let Prediction { target, node_port_need, .. } = self.prediction;
        node_port_need.map(|_| common::give_node_port(target.service)).unwrap_or_default()
    }

    fn admit_checkers(&self) -> Fix {
        open_security_group()
    }
}

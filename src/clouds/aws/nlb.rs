//! NLB Services. One set of annotations covers all ports, and by default the check only connects.

use super::binding::BINDINGS;
use super::keys::{ALB, NLB, PROTOCOL};
use super::layer4::AnnotatedPort;
use super::registration::{self, Registration};
use super::security_groups::{GROUPS, MANAGES_RULES, OwnGroups};
use super::target_group::{self, TargetGroup, USE_IP_TARGETS};
use super::{alb, ports};
use crate::clouds::common::{
    AnnotatedCheck, Annotations, Constraint, Form, parse_list, parse_pairs,
};
use crate::findings::wrong_service_type;
use crate::k8s::conventions::parse_boolean;
use crate::k8s::{Frontend, Resource, Service, ServicePort, Store};
use crate::lb::fixes::{Fix, Placeholders};
use crate::lb::{
    Backend, Controller, ControllerInfo, Finding, Modelled, Reported, Spot, Target, TargetMode,
    Topology,
};
use crate::model::check::{CheckFields, Timing};
use crate::model::intent::Intent;
use crate::model::protocol::{Protocol, ProxyHeader};
use crate::model::requests::Abilities;
use crate::model::stages::Severity;
use crate::yaml::Port;

pub const TYPE: &str = "type";
pub const PROXY_PROTOCOL: &str = "proxy-protocol";
pub const ATTRIBUTES: &str = "target-group-attributes";
pub const PROXY_ATTRIBUTE: &str = "proxy_protocol_v2.enabled";
pub const CLIENT_ATTRIBUTE: &str = "preserve_client_ip.enabled";
const PROXY_PORTS: &str = "proxy-protocol-per-target-group";
const QUIC_PORTS: &str = "quic-enabled-ports";
const ADDRESS_TYPE: &str = "ip-address-type";
const TCP_AND_UDP: &str = "enable-tcp-udp-listener";

const DEFAULT_TIMING: Timing = Timing { interval_seconds: 10, timeout_seconds: 10 };
const AUTO_MODE_CLASS: &str = "eks.amazonaws.com/nlb";

const CONSTRAINTS: &[Constraint] = &[
    ("scheme", Form::OneOf(&["internal", "internet-facing"])),
    (ADDRESS_TYPE, Form::OneOf(&["ipv4", "dualstack"])),
    ("name", Form::Short(32)),
    (PROXY_PROTOCOL, Form::OneOf(&["*"])),
    (PROXY_PORTS, Form::Numbers),
    ("attributes", Form::Pairs),
    ("additional-resource-tags", Form::Pairs),
    ("minimum-load-balancer-capacity", Form::Pairs),
    ("access-log-enabled", Form::Boolean),
    ("cross-zone-load-balancing-enabled", Form::Boolean),
    ("disable-nlb-sg", Form::Boolean),
    ("inbound-sg-rules-on-private-link-traffic", Form::OneOf(&["on", "off"])),
    ("multi-cluster-target-group", Form::Boolean),
    (MANAGES_RULES, Form::Boolean),
];

const ALPN_POLICIES: Form =
    Form::OneOf(&["None", "HTTP1Only", "HTTP2Only", "HTTP2Optional", "HTTP2Preferred"]);

/// The keys that the older cloud provider does not know, and that so show whom a Service is for.
const OWN_KEYS: [&str; 7] = [
    NLB.target_type,
    NLB.success_codes,
    "scheme",
    "name",
    "attributes",
    MANAGES_RULES,
    PROXY_PORTS,
];

pub(super) static INFO: ControllerInfo = ControllerInfo {
    name: "aws-nlb",
    resources: &BINDINGS,
    abilities: Abilities { tcp: true, statuses: true, ..Abilities::NONE },
    interval_margin: Some(NLB.limits.interval_margin),
    check_follows_traffic: false,
    ..alb::INFO
};

#[derive(Debug)]
pub struct Nlb;

impl Controller for Nlb {
    fn info(&self) -> &'static ControllerInfo {
        &INFO
    }

    /// The controller's webhook gives its class to each new LoadBalancer Service that has none.
    fn claims(&self, _store: &Store, frontend: &Frontend) -> bool {
        if !frontend.is_service() {
            return false;
        }
        if let Some(class) = frontend.load_balancer_class() {
            return matches!(class, "service.k8s.aws/nlb" | AUTO_MODE_CLASS);
        }
        let annotations = Annotations::new(NLB.prefix, &frontend.object);
        let is_new = frontend.is_load_balancer_service() && !frontend.object.is_live();
        match annotations.text(TYPE).as_deref() {
            Some("nlb-ip") => true,
            Some("external") => {
                frontend.is_load_balancer_service() || has_target_type(&annotations)
            }
            _ => is_new && OWN_KEYS.iter().any(|key| annotations.get(key).is_some()),
        }
    }

    fn reads(&self, _service: &Frontend, _resource: &Resource) -> bool {
        false
    }

    fn names_check(&self, backend: &Backend<'_>, _reported: &Reported, name: &str) -> bool {
        registration::could_name(backend, name)
    }

    fn gate_implies_requests(&self) -> bool {
        false
    }

    fn model<'a>(
        &self,
        topology: &'a Topology<'a>,
        backends: &[&'a Backend<'a>],
    ) -> Vec<Modelled<'a>> {
        registration::model_each(topology.store, backends, |backend, target, registration| {
            port_behind(backend.uses[0].frontend, target, registration)
        })
    }

    fn validate_frontend(&self, store: &Store, frontend: &Frontend) -> Vec<Finding> {
        let object = &frontend.object;
        let mut annotations = Annotations::new(NLB.prefix, object);
        annotations.hold_to(CONSTRAINTS);
        if annotations.get("scheme").is_none() {
            annotations.hold("internal", &Form::Boolean);
        }
        let mut findings = NLB.misspelt(object, &[PROXY_PROTOCOL, ATTRIBUTES]);
        // An ALB reads its annotations on a Service too.
        let foreign = NLB.foreign(&ALB, object, &annotations);
        if !foreign.is_empty() && store.frontends_of(&object.name).next().is_none() {
            findings.extend(foreign);
        }
        if let Some(service) = store.services().get(&object.name) {
            hold_listeners(&mut annotations, service);
            hold_addresses(&mut annotations, service);
            findings.extend(ports_without_listener(&annotations, service));
        }
        findings.extend(built_by_nobody(frontend, &annotations));
        findings.extend(annotations.findings);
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

fn has_target_type(annotations: &Annotations<'_>) -> bool {
    annotations.text(NLB.target_type).is_some_and(|it| ports::mode_of(&it).is_some())
}

fn port_behind<'a>(
    frontend: &Frontend,
    target: &'a Target<'a>,
    mut registration: Registration<'a>,
) -> AnnotatedPort<'a> {
    let service = target.service;
    let mut annotations = Annotations::new(NLB.prefix, &service.object);
    let annotated = annotations.leniently(|it| it.one_of(NLB.target_type, &["instance", "ip"]));
    let mode = match annotated.and_then(ports::mode_of) {
        _ if annotations.text(TYPE).as_deref() == Some("nlb-ip") => TargetMode::Pods,
        Some(mode) => mode,
        None if frontend.load_balancer_class() == Some(AUTO_MODE_CLASS) => TargetMode::Pods,
        None => TargetMode::Nodes,
    };
    if mode == TargetMode::Nodes {
        annotations.hold("target-node-labels", &Form::Pairs);
        if let Some(quic) = annotations.get(QUIC_PORTS).filter(|it| !it.text.is_empty()) {
            let fix = Fix::saying(USE_IP_TARGETS).and(annotations.set(NLB.target_type, "ip"));
            annotations.note(&quic, "needs the target type ip", fix);
        }
    }
    if service.has_ipv6() && annotations.text(ADDRESS_TYPE).as_deref() != Some("dualstack") {
        let finding = ports::needs_dual_stack(target, annotations.set(ADDRESS_TYPE, "dualstack"));
        annotations.findings.push(finding);
    }
    let proxy_protocol_at = proxy_protocol(&mut annotations, target.port);
    registration.own_groups =
        OwnGroups::of(&annotations, &annotations).filter(|_| !annotations.is_on("disable-nlb-sg"));

    let is_local =
        mode == TargetMode::Nodes && service.is_load_balancer() && service.has_local_traffic_policy;
    let mut defaults = default_check(&mut annotations, target, is_local, DEFAULT_TIMING);
    if is_local {
        defaults.timing.timeout_seconds = 6;
    }
    let mut group = TargetGroup { target, keys: &NLB, annotations, mode, can_change_mode: true };
    let settings = group.read(defaults);
    let mut prediction = group.predict(&settings, Protocol::Tcp);
    prediction.check.listener_port = Some(target.port.number);
    prediction.check.proxy_header = proxy_protocol_at.as_ref().and(Some(ProxyHeader::V2));
    let threshold = if is_local { 2 } else { 3 };
    AnnotatedPort { prediction, group, registration, proxy_protocol_at, threshold }
}

/// An NLB's check with only its protocol read. `is_local` where kube-proxy is asked by default.
pub fn default_check<'a>(
    annotations: &mut Annotations<'a>,
    target: &Target<'a>,
    is_local: bool,
    timing: Timing,
) -> AnnotatedCheck<'a> {
    let chosen = annotations.one_of_any_case(PROTOCOL, &["TCP", "HTTP", "HTTPS"]);
    let usual = if is_local { Protocol::Http } else { Protocol::Tcp };
    let protocol = chosen.and_then(Protocol::named).unwrap_or(usual);
    let mut defaults = AnnotatedCheck::new(protocol, timing, &[200..=399]);
    defaults.protocol_from = annotations.spot(PROTOCOL);
    if is_local {
        defaults.ask_kube_proxy(target.service.health_check_node_port());
    }
    defaults
}

/// What turns the PROXY protocol on for a port. Each of the four ways overrides those before it.
fn proxy_protocol(annotations: &mut Annotations<'_>, port: &ServicePort) -> Option<Spot> {
    let mut turned_on = None;
    for key in [ATTRIBUTES.to_owned(), format!("{ATTRIBUTES}.{}", port.number)] {
        annotations.hold(&key, &Form::Pairs);
        let Some(annotation) = annotations.get(&key) else { continue };
        let attributes = parse_pairs(&annotation.text).unwrap_or_default();
        if attributes.get(CLIENT_ATTRIBUTE).is_some_and(|it| parse_boolean(it).is_none()) {
            let fault = format!("must set {CLIENT_ATTRIBUTE} to true or false");
            annotations.note(&annotation, &fault, Fix::saying("Correct the annotation."));
        }
        if let Some(value) = attributes.get(PROXY_ATTRIBUTE).filter(|value| !value.is_empty()) {
            turned_on = (value == "true").then(|| annotation.spot());
        }
    }
    if let Some(listed) = annotations.get(PROXY_PORTS) {
        let is_listed = parse_list(&listed.text).any(|item| item == port.number.to_string());
        turned_on = is_listed.then(|| listed.spot());
    }
    let for_all = annotations.get(PROXY_PROTOCOL).filter(|it| it.text == "*");
    for_all.map(|annotation| annotation.spot()).or(turned_on)
}

/// Notes the annotations that name ports in a way for which the controller builds no listener.
fn hold_listeners(annotations: &mut Annotations<'_>, service: &Service) {
    let mut require = |key, fault: &str, fits: &dyn Fn(&str) -> bool| {
        let Some(annotation) = annotations.get(key) else { return };
        if let Some(item) = parse_list(&annotation.text).find(|item| !fits(item)) {
            let fix = Fix::saying("Take that port out of the annotation.");
            annotations.note(&annotation, &format!("names the port {item}, {fault}"), fix);
        }
    };
    let named =
        |item: &str| Vec::from_iter(service.ports.iter().filter(|it| it.is_written_as(item)));
    require("ssl-ports", "which the Service does not have", &|item| !named(item).is_empty());
    require(QUIC_PORTS, "which is not for UDP", &|item| {
        named(item).is_empty() || named(item).iter().any(|port| port.is_udp)
    });
    if annotations.get("ssl-cert").is_some() {
        annotations.hold("alpn-policy", &ALPN_POLICIES);
    }
    for port in &service.ports {
        for protocol in if port.is_udp { ["UDP", "TCP_UDP"] } else { ["TCP", "TLS"] } {
            annotations.hold(&format!("actions.{protocol}-{}", port.number), &Form::Json);
        }
    }
}

/// Notes the addresses that this kind of load balancer cannot have, or cannot admit.
fn hold_addresses(annotations: &mut Annotations<'_>, service: &Service) {
    let correct = || Fix::saying("Make the annotations agree.");
    let scheme = annotations.text("scheme");
    let is_dual_stack = annotations.text(ADDRESS_TYPE).as_deref() == Some("dualstack");
    let count = |text: &str| parse_list(text).count();
    let subnets = annotations.text("subnets").map(|subnets| count(&subnets));
    let lists = [
        ("eip-allocations", "an internet-facing", scheme.as_deref() != Some("internal")),
        ("private-ipv4-addresses", "an internal", scheme.as_deref() != Some("internet-facing")),
        ("ipv6-addresses", "a dualstack", is_dual_stack),
    ];
    for (key, kind, is_allowed) in lists {
        let Some(list) = annotations.get(key) else { continue };
        if !is_allowed {
            annotations.note(
                &list,
                &format!("is allowed only for {kind} load balancer"),
                correct(),
            );
        } else if subnets.is_some_and(|subnets| subnets != count(&list.text)) {
            annotations.note(&list, "must have one address for each subnet", correct());
        }
    }
    let sources = service.object.tree["spec"]["loadBalancerSourceRanges"].items();
    let has_ipv6_source = sources.iter().any(|range| range.text().contains(':'));
    if has_ipv6_source && !is_dual_stack && annotations.get(GROUPS).is_none() {
        let at = Spot::new(&service.object, service.spec_line("loadBalancerSourceRanges"));
        let message = "loadBalancerSourceRanges has an IPv6 range, and the load balancer has only \
                       IPv4. The controller refuses that";
        let fix = Fix::saying("Take that range out, or give the load balancer the type dualstack.");
        annotations
            .findings
            .push(wrong_service_type::RULE.finding(at, message).reason("ipv6").fix(fix));
    }
}

fn ports_without_listener(annotations: &Annotations<'_>, service: &Service) -> Option<Finding> {
    let finding = |port: &ServicePort, message: String| {
        let at = Spot::new(&service.object, port.line);
        wrong_service_type::RULE.finding(at, message).reason("unsupported")
    };
    if let Some(port) = service.ports.iter().find(|port| !port.is_tcp && !port.is_udp) {
        let message = format!("port {} is for SCTP, which an NLB cannot listen on", port.number);
        return Some(finding(port, message).fix(Fix::saying("Take that port out of the Service.")));
    }
    let is_second = |port: &&ServicePort| {
        let first = service.first_port(&Port::Number(port.number));
        first.is_some_and(|first| first.is_tcp != port.is_tcp)
    };
    let port = service.ports.iter().find(is_second).filter(|_| !annotations.is_on(TCP_AND_UDP))?;
    let message = format!(
        "port {} is listed for both TCP and UDP, and by default only the first gets a listener",
        port.number
    );
    let fix = Fix::saying("Ask for one listener of both protocols.");
    let fix = fix.and(annotations.set(TCP_AND_UDP, true));
    Some(finding(port, message).severity(Severity::Warning).fix(fix))
}

/// The type `external` makes the cloud provider skip a Service, and alone does not make this
/// controller take it.
fn built_by_nobody(frontend: &Frontend, annotations: &Annotations<'_>) -> Option<Finding> {
    let written = annotations.get(TYPE).filter(|it| it.text == "external")?;
    if frontend.load_balancer_class().is_some() || has_target_type(annotations) {
        return None;
    }
    let is_live = frontend.object.is_live();
    let unless = if is_live { "" } else { ", unless the controller's webhook adds its class" };
    let message = format!(
        "{} has the type external and no target type, so nothing builds its load balancer{unless}",
        frontend.object
    );
    let fix = Fix::saying("Set the target type.").and(annotations.set(NLB.target_type, "instance"));
    Some(written.invalid("ignored", message).only_info_if(!is_live).fix(fix))
}

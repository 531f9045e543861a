//! The older cloud provider, which builds a Classic Load Balancer or an NLB for each LoadBalancer
//! Service that has no class. Its targets are always nodes.

use super::keys::{self, AnnotationKeys, NLB, PROTOCOL};
use super::layer4::AnnotatedPort;
use super::nlb::{self, ATTRIBUTES, CLIENT_ATTRIBUTE, PROXY_ATTRIBUTE, PROXY_PROTOCOL, TYPE};
use super::registration::Registration;
use super::target_group::TargetGroup;
use crate::clouds::common::{
    self, AnnotatedCheck, Annotations, CheckedPort, Constraint, Form, parse_list, parse_pairs,
};
use crate::clouds::provider_of;
use crate::findings::wrong_service_type;
use crate::k8s::{Frontend, Service, Store};
use crate::lb::{
    Backend, Controller, ControllerInfo, Finding, Fix, Modelled, Reported, Spot, Target,
    TargetMode, Topology,
};
use crate::model::check::Timing;
use crate::model::probers::{AWS_ELB, Provider};
use crate::model::protocol::{Protocol, ProxyHeader};
use crate::model::requests::Abilities;
use crate::model::stages::Severity;
use crate::yaml::Change;

const BACKEND_PROTOCOL: &str = "backend-protocol";
const ANY_NUMBER: Form = Form::Number(0..=i32::MAX as i64);

const CLASSIC_CONSTRAINTS: &[Constraint] = &[
    (PROXY_PROTOCOL, Form::OneOf(&["*"])),
    ("access-log-emit-interval", ANY_NUMBER),
    ("access-log-enabled", Form::Boolean),
    ("connection-draining-enabled", Form::Boolean),
    ("connection-draining-timeout", ANY_NUMBER),
    ("connection-idle-timeout", ANY_NUMBER),
    ("cross-zone-load-balancing-enabled", Form::Boolean),
];

/// The keys that only the Load Balancer Controller reads, and that would change the check.
const UNREAD_KEYS: [&str; 2] = [NLB.target_type, NLB.success_codes];

static NLB_INFO: ControllerInfo = ControllerInfo {
    name: "aws-cloud-provider-nlb",
    resources: &[],
    gate: None,
    error_reasons: &["SyncLoadBalancerFailed"],
    abilities: Abilities { tcp: true, ..Abilities::NONE },
    ..nlb::INFO
};

static CLASSIC_INFO: ControllerInfo = ControllerInfo {
    name: "aws-cloud-provider-classic",
    fails_open: false,
    interval_margin: Some(keys::CLASSIC.limits.interval_margin),
    ..NLB_INFO
};

#[derive(Debug)]
pub struct CloudProvider {
    is_nlb: bool,
}

pub static PROVIDER_NLB: CloudProvider = CloudProvider { is_nlb: true };
pub static CLASSIC: CloudProvider = CloudProvider { is_nlb: false };

impl Controller for CloudProvider {
    fn info(&self) -> &'static ControllerInfo {
        if self.is_nlb { &NLB_INFO } else { &CLASSIC_INFO }
    }

    /// The Load Balancer Controller comes first, and has taken the types that are its own.
    fn claims(&self, store: &Store, frontend: &Frontend) -> bool {
        let is_nlb =
            || Annotations::new(NLB.prefix, &frontend.object).text(TYPE) == Some("nlb".into());
        frontend.is_load_balancer_service()
            && frontend.load_balancer_class().is_none()
            && provider_of(store, frontend) == Some(Provider::Aws)
            && is_nlb() == self.is_nlb
    }

    fn model<'a>(
        &self,
        _topology: &'a Topology<'a>,
        backends: &[&'a Backend<'a>],
    ) -> Vec<Modelled<'a>> {
        let port =
            |_, target| if self.is_nlb { behind_nlb(target) } else { behind_classic(target) };
        common::model_each(backends, |_| Reported::default(), port)
    }

    fn validate_frontend(&self, store: &Store, frontend: &Frontend) -> Vec<Finding> {
        let object = &frontend.object;
        let Some(service) = store.services().get(&object.name) else { return Vec::new() };
        let mut annotations = Annotations::new(NLB.prefix, object);
        let mut findings = NLB.misspelt(object, &[PROXY_PROTOCOL, BACKEND_PROTOCOL]);
        findings.extend(self.unread_keys(&annotations));

        self.hold_annotations(&mut annotations, service);
        let is_assumed = !object.is_live() && annotations.get(TYPE).is_none();
        for mut refusal in annotations.findings.into_iter().chain(self.unsupported(service)) {
            if is_assumed {
                refusal.severity = Severity::Warning;
                refusal.message += ". That does not hold if the AWS Load Balancer Controller is \
                                    installed, and takes this Service";
            }
            findings.push(refusal);
        }
        findings
    }
}

impl CloudProvider {
    fn hold_annotations(&self, annotations: &mut Annotations<'_>, service: &Service) {
        let remove = || Fix::saying("Remove the annotation.");
        let (foreign, only) = if self.is_nlb {
            ("extra-security-groups", "a Classic Load Balancer")
        } else {
            (ATTRIBUTES, "an NLB")
        };
        if let Some(annotation) = annotations.get(foreign) {
            annotations.note(&annotation, &format!("is allowed only for {only}"), remove());
        }
        if !self.is_nlb {
            let is_set =
                |(key, _): &&Constraint| annotations.text(key).is_some_and(|it| !it.is_empty());
            annotations.hold_to(Vec::from_iter(CLASSIC_CONSTRAINTS.iter().filter(is_set)));
            if annotations.get("ssl-cert").is_some() {
                annotations.hold(BACKEND_PROTOCOL, &Form::OneOf(&["http", "https", "ssl", "tcp"]));
            }
            return;
        }
        let Some(annotation) = annotations.get(ATTRIBUTES) else { return };
        let has_udp = service.ports.iter().any(|port| port.is_udp);
        let is_allowed = |item: &str| match item.split_once('=').map(|(k, v)| (k.trim(), v.trim()))
        {
            Some((CLIENT_ATTRIBUTE, "false")) => !has_udp,
            Some((CLIENT_ATTRIBUTE | PROXY_ATTRIBUTE, "true" | "false")) => true,
            _ => false,
        };
        let keys = parse_pairs(&annotation.text).unwrap_or_default().len();
        let has_each_once = keys == parse_list(&annotation.text).count();
        if !has_each_once || !parse_list(&annotation.text).all(is_allowed) {
            let fault = format!(
                "may set only {PROXY_ATTRIBUTE} and {CLIENT_ATTRIBUTE}, once each, to true or false, and with \
                 UDP must leave the second on"
            );
            annotations.note(&annotation, &fault, Fix::saying("Correct the annotation."));
        }
    }

    fn unread_keys(&self, annotations: &Annotations<'_>) -> Vec<Finding> {
        let keys = UNREAD_KEYS.into_iter().chain(self.is_nlb.then_some(PROXY_PROTOCOL));
        let finding = |annotation: common::Annotation<'_>| {
            let message = format!(
                "{} has no effect, since the older cloud provider builds this load balancer",
                annotation.key
            );
            let fix = Fix::saying(
                "Only the AWS Load Balancer Controller reads it, on a Service that is created with \
                 the loadBalancerClass service.k8s.aws/nlb.",
            );
            annotation.invalid("ignored", message).severity(Severity::Info).fix(fix)
        };
        keys.filter_map(|key| annotations.get(key)).map(finding).collect()
    }

    /// What the provider builds no load balancer for.
    fn unsupported(&self, service: &Service) -> Option<Finding> {
        let (object, ports) = (&service.object, &service.ports);
        let spec = &object.tree["spec"];
        let remove = |key| {
            Fix::saying(format!("Remove `{key}`.")).edit(object, Change::remove(&["spec", key]))
        };
        let use_controller =
            || Fix::saying("Have the AWS Load Balancer Controller build it, with a new Service.");
        let address = object.tree["status"]["loadBalancer"]["ingress"].items().first();
        let is_classic = address.and_then(|it| is_classic(it["hostname"].as_str()?));
        let (key, what, fix) = if spec["sessionAffinity"].as_str() == Some("ClientIP") {
            ("sessionAffinity", "has session affinity", remove("sessionAffinity"))
        } else if !spec["loadBalancerIP"].text().is_empty() {
            ("loadBalancerIP", "asks for an address", remove("loadBalancerIP"))
        } else if ports.iter().any(|port| port.is_tcp) && ports.iter().any(|port| !port.is_tcp) {
            ("ports", "has ports of several protocols", use_controller())
        } else if ports.iter().any(|port| !(port.is_tcp || (port.is_udp && self.is_nlb))) {
            ("ports", "has a port whose protocol this kind cannot carry", use_controller())
        } else if is_classic == Some(self.is_nlb) {
            let fix = Fix::saying("Put the type back, or create a new Service with the new one.");
            ("type", "asks for another kind than the one that it has", fix)
        } else {
            return None;
        };
        let message = format!("{object} {what}, so AWS's cloud provider refuses its load balancer");
        let at = Spot::new(object, service.spec_line(key));
        Some(wrong_service_type::RULE.finding(at, message).reason("unsupported").fix(fix))
    }
}

/// `None` unless it names a load balancer of AWS's. An NLB's name has its region after `elb`.
fn is_classic(hostname: &str) -> Option<bool> {
    let name = hostname.trim_end_matches(".cn").strip_suffix(".amazonaws.com")?;
    Some(name.ends_with(".elb"))
}

fn behind_nlb<'a>(target: &'a Target<'a>) -> AnnotatedPort<'a> {
    let mut annotations = Annotations::new(NLB.prefix, &target.service.object);
    let is_local = target.service.has_local_traffic_policy;
    let timing = Timing { interval_seconds: if is_local { 10 } else { 30 }, timeout_seconds: 10 };
    let defaults = nlb::default_check(&mut annotations, target, is_local, timing);
    let proxy_protocol = annotations.get(ATTRIBUTES).filter(|annotation| {
        let attributes = parse_pairs(&annotation.text).unwrap_or_default();
        attributes.get(PROXY_ATTRIBUTE).is_some_and(|value| value == "true")
    });

    let mut group = through_nodes(target, &keys::PROVIDER_NLB, annotations);
    let settings = group.read(defaults);
    let mut port = port_of(group, &settings, if is_local { 2 } else { 3 });
    port.proxy_protocol_at = proxy_protocol.map(|annotation| annotation.spot());
    port.prediction.check.proxy_header = port.proxy_protocol_at.as_ref().and(Some(ProxyHeader::V2));
    port.prediction.check.listener_port = Some(target.port.number);
    port
}

/// It has one check for all of its ports, which asks the first.
fn behind_classic<'a>(target: &'a Target<'a>) -> AnnotatedPort<'a> {
    let service = target.service;
    let mut annotations = Annotations::new(NLB.prefix, &service.object);
    let of_backend = annotations.text(BACKEND_PROTOCOL).unwrap_or_default().to_lowercase();
    let protocol = match annotations.one_of_any_case(PROTOCOL, &["TCP", "SSL", "HTTP", "HTTPS"]) {
        Some(name) => Protocol::named(name).unwrap_or(Protocol::Ssl),
        None if service.has_local_traffic_policy => Protocol::Http,
        None if matches!(of_backend.as_str(), "https" | "ssl") => Protocol::Ssl,
        None => Protocol::Tcp,
    };
    let timing = Timing { interval_seconds: 10, timeout_seconds: 5 };
    let mut defaults = AnnotatedCheck::new(protocol, timing, AWS_ELB.success);
    defaults.protocol_from = annotations.spot(PROTOCOL);
    if service.has_local_traffic_policy {
        defaults.ask_kube_proxy(service.health_check_node_port());
    }
    // Whether its checks send the header is not documented.
    let may_send_header = annotations.get(PROXY_PROTOCOL).is_some() && protocol != Protocol::Tcp;

    let mut group = through_nodes(target, &keys::CLASSIC, annotations);
    let mut settings = group.read(defaults);
    if let (CheckedPort::Serving, Some(first)) = (settings.port, service.ports.first()) {
        settings.port = CheckedPort::NodePortOf(first);
    }
    let mut port = port_of(group, &settings, 6);
    port.prediction.can_be_asked &= protocol != Protocol::Ssl && !may_send_header;
    port
}

fn through_nodes<'a>(
    target: &'a Target<'a>,
    keys: &'static AnnotationKeys,
    annotations: Annotations<'a>,
) -> TargetGroup<'a> {
    TargetGroup { target, keys, annotations, mode: TargetMode::Nodes, can_change_mode: false }
}

/// The provider makes no binding, so the cluster shows nothing of its targets.
fn port_of<'a>(
    group: TargetGroup<'a>,
    settings: &AnnotatedCheck<'a>,
    threshold: i64,
) -> AnnotatedPort<'a> {
    let prediction = group.predict(settings, Protocol::Tcp);
    let registration = Registration::default();
    AnnotatedPort { prediction, group, registration, proxy_protocol_at: None, threshold }
}

#[cfg(test)]
mod tests {
    use super::is_classic;

    #[test]
    fn only_a_name_of_aws_shows_the_kind_of_load_balancer() {
        for (hostname, want) in [
            ("a1-2.us-east-1.elb.amazonaws.com", Some(true)),
            ("a1-2.cn-north-1.elb.amazonaws.com.cn", Some(true)),
            ("a1-2.elb.us-east-1.amazonaws.com", Some(false)),
            ("a1-2.elb.cn-north-1.amazonaws.com.cn", Some(false)),
            ("lb.example.com", None),
        ] {
            assert_eq!(is_classic(hostname), want, "{hostname}");
        }
    }
}

//! The check of the target group that one route has for one Service port.

use super::attachment;
use super::configuration::{CHECK, Configuration};
use crate::clouds::aws::keys::{ALB, Limits, NLB};
use crate::clouds::aws::layer4;
use crate::clouds::aws::nlb::PROXY_ATTRIBUTE;
use crate::clouds::aws::ports::{self, BadPort};
use crate::clouds::aws::registration::{self, Registration};
use crate::clouds::aws::target_group::USE_IP_TARGETS;
use crate::clouds::aws::version::{self, GRPC_CODES, Version};
use crate::clouds::common::fields::{Fields, are_accepted, are_as_meant};
use crate::clouds::common::{AnnotatedCheck, Siblings, parse_statuses};
use crate::k8s::{Frontend, Name};
use crate::lb::{
    BackendModel, Facts, Finding, Fix, NodePortNeed, Prediction, Spot, Target, TargetMode,
    TimeoutChange, Timeouts,
};
use crate::model::check::{CheckFields, GrpcCall, Origin, Statuses, Timing};
use crate::model::lb_log::ALB_IDLE_SECONDS;
use crate::model::protocol::{Protocol, ProxyHeader};
use crate::model::stages::Severity;
use crate::yaml::Change;

pub const PATH: &str = "healthCheckPath";
pub const PORT: &str = "healthCheckPort";
pub const PROTOCOL: &str = "healthCheckProtocol";
pub const INTERVAL: &str = "healthCheckInterval";
pub const TIMEOUT: &str = "healthCheckTimeout";
const HEALTHY: &str = "healthyThresholdCount";
const UNHEALTHY: &str = "unhealthyThresholdCount";
const FIELDS: [&str; 8] = [PATH, PORT, PROTOCOL, INTERVAL, TIMEOUT, HEALTHY, UNHEALTHY, "matcher"];

#[derive(Debug)]
pub struct GatewayBackend<'a> {
    pub prediction: Prediction<'a>,
    pub configuration: Configuration<'a>,
    pub limits: &'static Limits,
    /// No setting selects a port, so each reaches these too.
    pub siblings: Siblings,
    is_nlb: bool,
    registration: Registration<'a>,
    version: Version,

    proxy_protocol_at: Option<Spot>,
    flaws: Vec<Finding>,
}

/// Reads the settings of one target group, and notes what is wrong with them.
struct Reader<'r, 'a> {
    configuration: &'r Configuration<'a>,
    target: &'a Target<'a>,
    limits: &'static Limits,
    flaws: Vec<Finding>,
}

impl<'a> Reader<'_, 'a> {
    fn one_of(&mut self, key: &'static str, allowed: &[&'static str]) -> Option<&'static str> {
        let layer = self.configuration.layer_with(key)?;
        Fields::new(layer.object, &layer.path(&[]), &mut self.flaws).one_of(key, allowed)
    }

    fn check_protocol(&mut self, allowed: &[&'static str]) -> Option<&'static str> {
        let layer = self.configuration.layer_with(CHECK)?;
        Fields::new(layer.object, &layer.path(&[CHECK]), &mut self.flaws).one_of(PROTOCOL, allowed)
    }

    fn codes(&mut self, is_grpc: bool) -> Option<Statuses> {
        let layer = self.configuration.layer_with(CHECK)?;
        let (key, within) = if is_grpc {
            ("grpcCode", GRPC_CODES)
        } else {
            ("httpCode", self.limits.statuses.clone())
        };
        let mut matcher =
            Fields::new(layer.object, &layer.path(&[CHECK, "matcher"]), &mut self.flaws);
        matcher.allow_only(&["httpCode", "grpcCode"], |_| None);
        let codes = parse_statuses(&matcher.text(key, 1..=1024)?, &within);
        codes.map_err(|expected| matcher.replace(key, &format!("must be {expected}"), None)).ok()
    }

    /// Lays the fields over the defaults, which must already have the protocol that is in effect.
    fn lay_over(&mut self, settings: &mut AnnotatedCheck<'a>, mode: TargetMode) {
        let Some(layer) = self.configuration.layer_with(CHECK) else { return };
        let limits = self.limits;
        let mut fields = Fields::new(layer.object, &layer.path(&[CHECK]), &mut self.flaws);
        let node = fields.node;
        let spot = |key| (!node[key].is_null()).then(|| Spot::new(layer.object, node[key].line));
        fields.allow_only(&FIELDS, |_| None);
        fields.number(HEALTHY, limits.thresholds.clone());
        fields.number(UNHEALTHY, limits.thresholds.clone());
        settings.timing = settings.timing.with(&CheckFields {
            interval_seconds: fields.number(INTERVAL, limits.interval_seconds.clone()),
            timeout_seconds: fields.number(TIMEOUT, limits.timeout_seconds.clone()),
            ..CheckFields::default()
        });
        if settings.protocol != Protocol::Tcp
            && let Some(path) = fields.path(PATH)
        {
            settings.path = path;
            settings.path_from = spot(PATH);
        }
        settings.protocol_from = spot(PROTOCOL);
        settings.port_from = spot(PORT);
        settings.interval_from = spot(INTERVAL);
        settings.timeout_from = spot(TIMEOUT);

        let Some((written, at)) = fields.text(PORT, 1..=63).zip(spot(PORT)) else { return };
        match ports::resolve(self.target, mode, &written) {
            Ok(port) => settings.port = port,
            Err(BadPort::Unknown { meant }) => {
                fields.replace(PORT, &format!("must be {}", ports::EXPECTED), Some(meant.into()));
            }
            Err(BadPort::TwiceNamed { meant }) => {
                let correction =
                    Fix::of_edit(layer.object, Change::set(&fields.path_to(PORT), meant));
                let finding = ports::twice_named(at, &written, correction);
                self.flaws.push(Finding { stops_sync: true, ..finding });
            }
        }
    }
}

impl<'a> GatewayBackend<'a> {
    pub fn new(
        is_nlb: bool,
        route: &Frontend,
        gateway: &Name,
        target: &'a Target<'a>,
        registration: Registration<'a>,
    ) -> Self {
        let (store, service) = (target.store, target.service);
        let configuration = Configuration::new(store, &route.object, gateway, &service.object.name);
        let limits = if is_nlb { &NLB.limits } else { &ALB.limits };
        let mut reader =
            Reader { configuration: &configuration, target, limits, flaws: Vec::new() };

        // What was not seen may set the target type, and Auto Mode's default is not published.
        let controller = super::controller_name(store, gateway);
        let is_default_known = controller.is_some_and(|name| name.starts_with("gateway.k8s.aws"))
            && !configuration.is_incomplete;
        let chosen_mode = reader.one_of("targetType", &["instance", "ip"]).and_then(ports::mode_of);
        let mode = chosen_mode.unwrap_or(TargetMode::Nodes);

        let version = if is_nlb { Version::Http1 } else { version_of(&mut reader, route, gateway) };
        let (mut settings, traffic) = if is_nlb {
            nlb_defaults(&mut reader, mode)
        } else {
            alb_defaults(&mut reader, version)
        };
        reader.lay_over(&mut settings, mode);
        let is_grpc = version == Version::Grpc;
        let codes = if settings.protocol == Protocol::Tcp { None } else { reader.codes(is_grpc) };
        let grpc = is_grpc.then(|| version::grpc_call(&settings.path, codes.clone()));
        if let Some(codes) = codes.filter(|_| !is_grpc) {
            settings.accepted = codes;
        }

        let flaws = reader.flaws;
        let mut need = ports::node_port_need(target, mode).filter(|_| flaws.is_empty());
        if let Some(need) = need.as_mut().filter(|_| chosen_mode.is_none() && !is_default_known) {
            let note =
                Some("That does not hold if a default that was not seen sets the target type");
            *need = NodePortNeed { severity: Severity::Warning, note };
        }
        let mut prediction = settings.predict(target, mode, traffic);
        if configuration.is_incomplete && configuration.layer_with(CHECK).is_none() {
            prediction.check.origin = Origin::Unknown;
        }
        prediction.node_port_need = need;
        prediction.is_created = are_accepted(&flaws) && need.is_none();
        prediction.can_be_judged = prediction.is_created
            && are_as_meant(&flaws)
            && prediction.check.origin != Origin::Unknown;
        prediction.check.grpc_call = grpc;
        version.limit_asking(&mut prediction);

        let proxy_protocol = configuration.attribute(PROXY_ATTRIBUTE);
        let proxy_protocol = proxy_protocol.filter(|(_, value)| is_nlb && value.text() == "true");
        let proxy_protocol_at = proxy_protocol.map(|(layer, it)| Spot::new(layer.object, it.line));
        prediction.check.proxy_header = proxy_protocol_at.as_ref().and(Some(ProxyHeader::V2));
        if is_nlb {
            let listeners = attachment::listeners(store, route, gateway).unwrap_or_default();
            let port = listeners.first().and_then(|it| it.port_number("port").ok()?);
            prediction.check.listener_port = port.or(Some(target.port.number));
        }
        Self {
            prediction,
            configuration,
            limits,
            siblings: Siblings::default(),
            is_nlb,
            registration,
            version,
            proxy_protocol_at,
            flaws,
        }
    }

    fn lacks_ipv6(&self) -> Option<Finding> {
        let (target, configuration) = (self.prediction.target, &self.configuration);
        let address_type = configuration.of_load_balancer("ipAddressType");
        let is_ipv4 = address_type.is_none_or(|it| it.as_str() == Some("ipv4"));
        let finding = ports::needs_dual_stack(target, Fix::default());
        (target.service.has_ipv6() && is_ipv4)
            .then(|| finding.only_info_if(configuration.is_incomplete))
    }

    fn grpc_findings(&self, call: &GrpcCall) -> Vec<Finding> {
        let target = self.prediction.target;
        let accept = |code: u16| self.set(CHECK, &["matcher", "grpcCode"], code.to_string());
        let of_code = version::refused_code(call, self.prediction.spot(|at| &at.path), accept);
        let layer = self.configuration.layer_with("protocol");
        let of_tls = layer.filter(|it| it.node()["protocol"].text() == "HTTPS").and_then(|layer| {
            let at = Spot::new(layer.object, layer.node()["protocol"].line);
            let correction = self.set_protocol(Protocol::Http);
            version::grpc_port_is_plain(target, target.serving_port(), at, correction)
        });
        of_code.into_iter().chain(of_tls).collect()
    }
}

/// Behind any listener but HTTPS it is HTTP/1.1, whatever is set.
fn version_of(reader: &mut Reader<'_, '_>, route: &Frontend, gateway: &Name) -> Version {
    let chosen = reader.one_of("protocolVersion", version::NAMES);
    let listeners = attachment::listeners(reader.target.store, route, gateway).unwrap_or_default();
    if !listeners.is_empty() && listeners.iter().all(|it| it["protocol"].text() != "HTTPS") {
        return Version::Http1;
    }
    match chosen {
        Some(name) => Version::named(name),
        None if route.object.kind == "GRPCRoute" => Version::Grpc,
        None if reader.target.port.app_protocol == "kubernetes.io/h2c" => Version::Http2,
        None => Version::Http1,
    }
}

const TIMING: Timing = Timing { interval_seconds: 15, timeout_seconds: 5 };

/// The check with only its protocol read, and the protocol of users' requests.
fn alb_defaults<'a>(
    reader: &mut Reader<'_, 'a>,
    version: Version,
) -> (AnnotatedCheck<'a>, Protocol) {
    let of_traffic = reader.one_of("protocol", &["HTTP", "HTTPS"]).unwrap_or("HTTP");
    let of_check = reader.check_protocol(&["HTTP", "HTTPS"]).unwrap_or(of_traffic);
    let mut defaults = AnnotatedCheck::new(version.over(of_check == "HTTPS"), TIMING, &[200..=399]);
    version.default_path().clone_into(&mut defaults.path);
    (defaults, version.over(of_traffic == "HTTPS"))
}

fn nlb_defaults<'a>(
    reader: &mut Reader<'_, 'a>,
    mode: TargetMode,
) -> (AnnotatedCheck<'a>, Protocol) {
    reader.one_of("protocol", &["TCP", "TLS", "UDP", "TCP_UDP", "QUIC", "TCP_QUIC"]);
    let service = reader.target.service;
    let is_local = mode == TargetMode::Nodes && service.has_local_traffic_policy;
    let chosen = reader.check_protocol(&["TCP", "HTTP", "HTTPS"]).and_then(Protocol::named);
    let protocol = chosen.unwrap_or(if is_local { Protocol::Http } else { Protocol::Tcp });
    let mut defaults = AnnotatedCheck::new(protocol, TIMING, &[200..=399]);
    if is_local {
        defaults.timing = Timing { interval_seconds: 10, timeout_seconds: 6 };
        defaults.ask_kube_proxy(service.health_check_node_port());
    }
    (defaults, Protocol::Tcp)
}

impl<'a> BackendModel<'a> for GatewayBackend<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.prediction
    }

    fn validate(&self, facts: &Facts<'_, 'a>) -> Vec<Finding> {
        let mut findings = self.flaws.clone();
        findings.extend(self.lacks_ipv6());
        findings.extend(self.registration.findings(facts));
        if self.prediction.can_be_judged && !facts.is_known_to_pass() {
            let call = self.prediction.check.grpc_call.iter();
            findings.extend(call.flat_map(|grpc| self.grpc_findings(grpc)));
            findings.extend(self.path_with_tcp());
            findings.extend(layer4::mistakes(facts, self.proxy_protocol_at.as_ref()));
        }
        findings
    }

    fn set_check(&self, change: &CheckFields) -> Fix {
        self.set_in_configuration(&layer4::with_paths(change, &self.prediction))
    }

    fn set_traffic_protocol(&self, protocol: Protocol) -> Fix {
        if self.is_nlb {
            return Fix::default();
        }
        let protocol = Protocol::over(protocol.is_tls());
        let fix = Fix::saying(format!("Make the ALB speak {protocol} to the pods."));
        fix.and(self.set_protocol(protocol))
    }

    fn speak_grpc(&self, _is_plain: bool) -> Option<Fix> {
        let advice =
            "Unless the port serves both, lead to it by a GRPCRoute, on an HTTPS listener.";
        (!self.is_nlb && self.version == Version::Http1).then(|| Fix::saying(advice))
    }

    fn use_pod_targets(&self) -> Fix {
        Fix::saying(USE_IP_TARGETS).and(self.set("targetType", &[], "ip"))
    }

    fn timeouts(&self) -> Timeouts {
        let check = self.configuration.layer_with(CHECK).map(|layer| &layer.node()[CHECK]);
        let attributes = self.configuration.of_load_balancer("loadBalancerAttributes");
        let mut attributes = attributes.into_iter().flat_map(|list| list.items());
        let idle = attributes.find(|it| it["key"].as_str() == Some("idle_timeout.timeout_seconds"));
        let seconds =
            idle.and_then(|it| it["value"].text().parse().ok()).or(Some(ALB_IDLE_SECONDS));
        let seconds = seconds.filter(|_| !self.is_nlb && !self.configuration.is_incomplete);
        Timeouts {
            idle_seconds: seconds,
            request_seconds: seconds,
            unhealthy_threshold: check.and_then(|it| it[UNHEALTHY].as_int()).or(Some(3)),
            rollout: registration::rollout(),
            ..Timeouts::default()
        }
    }

    fn set_timeout(&self, change: TimeoutChange) -> Fix {
        match change {
            TimeoutChange::UnhealthyThreshold(count) => self.set(CHECK, &[UNHEALTHY], count),
            TimeoutChange::RequestSeconds(_) => Fix::saying(
                "That is idle_timeout.timeout_seconds, in the Gateway's LoadBalancerConfiguration.",
            ),
            TimeoutChange::DrainingSeconds(_) => Fix::default(),
        }
    }

    fn admit_checkers(&self) -> Fix {
        self.registration.admit_checkers(&self.prediction)
    }
}

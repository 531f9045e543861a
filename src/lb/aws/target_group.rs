//! What the target groups of an ALB and of an NLB have in common.

use std::ops::RangeInclusive;

use serde_json::json;

use super::keys::{AnnotationKeys, PATH, PORT, PROTOCOL, TRAFFIC_PORT};
use super::{Advice, Cause};
use crate::lb::common::{
    self, Annotations, CheckSettings, CheckedPort, Expected, KUBE_PROXY_PORT, service_port_to,
};
use crate::lb::fixes::{Placeholders, Remedy};
use crate::lb::{Prediction, Problem, Target, TargetMode};
use crate::model::intent::{CheckChange, PortChoice, Timing};
use crate::model::protocol::Protocol;
use crate::yaml::{Change, Port};

const THRESHOLDS: RangeInclusive<i64> = 2..=10;
const INTERVAL_SECONDS: RangeInclusive<i64> = 5..=300;
const TIMEOUT_SECONDS: RangeInclusive<i64> = 2..=120;

#[derive(Debug)]
pub struct TargetGroup<'a> {
    pub target: &'a Target<'a>,
    pub keys: &'static AnnotationKeys,
    pub annotations: Annotations<'a>,
    pub mode: TargetMode,
    /// False where the class sets the target type, so that no annotation can.
    pub can_change_mode: bool,
}

pub fn mode_of(target_type: &str) -> Option<TargetMode> {
    match target_type {
        "ip" => Some(TargetMode::Pods),
        "instance" => Some(TargetMode::Nodes),
        _ => None,
    }
}

impl<'a> TargetGroup<'a> {
    /// Lays the annotations over the defaults, which must already have the protocol that is in effect.
    pub fn read(&mut self, defaults: CheckSettings<'a>) -> CheckSettings<'a> {
        let keys = self.keys;
        let aim = self.read_port().unwrap_or(defaults.aim);
        let annotations = &mut self.annotations;
        for threshold in keys.thresholds {
            annotations.number(threshold, THRESHOLDS);
        }
        let timing = Timing {
            interval_seconds: annotations
                .number(keys.interval, INTERVAL_SECONDS)
                .unwrap_or(defaults.timing.interval_seconds),
            timeout_seconds: annotations
                .number(keys.timeout, TIMEOUT_SECONDS)
                .unwrap_or(defaults.timing.timeout_seconds),
        };
        let mut settings =
            CheckSettings { aim, timing, port_from: annotations.get(PORT), ..defaults };
        if settings.protocol != Protocol::Tcp {
            settings.path = annotations.path(PATH).unwrap_or(settings.path);
            settings.path_from = annotations.get(PATH);
        }
        if settings.protocol.has_paths() {
            let accepted = annotations.statuses(keys.success_codes, keys.allowed_statuses.clone());
            settings.accepted = accepted.unwrap_or(settings.accepted);
        }
        settings
    }

    /// A number is taken as it is. A name is that of a port of the Service, and never a container's.
    fn read_port(&mut self) -> Option<CheckedPort<'a>> {
        let annotation = self.annotations.get(PORT)?;
        let target = self.target;
        let name = Port::Name(annotation.text.clone());
        if annotation.text == TRAFFIC_PORT {
            return Some(CheckedPort::Serving);
        }
        if let Ok(number @ 1..) = annotation.text.parse::<u16>() {
            let is_kube_proxy = self.mode == TargetMode::Nodes
                && [Some(KUBE_PROXY_PORT), target.service.health_check_node_port()]
                    .contains(&Some(number));
            return Some(if is_kube_proxy {
                CheckedPort::KubeProxy(Some(number))
            } else {
                CheckedPort::Number(number)
            });
        }
        let Some(port) = target.service.port(&name).filter(|port| !port.name.is_empty()) else {
            let of_container = target.pods.iter().find_map(|pod| pod.spec.port_number(&name));
            let meant = of_container.and_then(|number| self.port_value(number));
            self.annotations.refuse(
                &annotation,
                Expected::ServicePort,
                meant.or(Some(TRAFFIC_PORT.to_owned())),
            );
            return None;
        };
        match (self.mode, &port.target) {
            (TargetMode::Nodes, _) => Some(CheckedPort::NodePortOf(port)),
            (_, Port::Number(number)) => Some(CheckedPort::Number(*number)),
            (_, Port::Name(_)) => {
                let meant = target.pod_port(port).and_then(|number| self.port_value(number));
                let problem =
                    annotation.problem(Cause::NamedTargetPort { name: port.name.clone() });
                let remedy = annotation.set(meant.as_deref().unwrap_or(TRAFFIC_PORT));
                self.annotations.problems.push(problem.fix(remedy));
                None
            }
        }
    }

    /// What the port annotation must be for the check to reach a port of the pod, if it can.
    fn port_value(&self, pod_port: u16) -> Option<String> {
        if Some(pod_port) == self.target.serving_port() {
            Some(TRAFFIC_PORT.to_owned())
        } else if self.mode == TargetMode::Nodes {
            service_port_to(self.target, pod_port).map(|port| port.name.clone())
        } else {
            Some(pod_port.to_string())
        }
    }

    /// Call it once every annotation has been read, since a bad one stops the controller.
    pub fn predict(&self, settings: &CheckSettings<'a>, traffic: Protocol) -> Prediction<'a> {
        let is_created = !self.annotations.has_fatal_problem() && !self.lacks_node_port();
        let prediction = common::prediction(self.target, settings, self.mode, traffic);
        Prediction { is_created, can_be_judged: is_created, ..prediction }
    }

    fn lacks_node_port(&self) -> bool {
        let Target { service, port, .. } = self.target;
        self.mode == TargetMode::Nodes
            && (!service.has_node_ports() || service.withholds_node_port(port))
    }

    pub fn timing_problem(&self, timing: Timing, may_be_equal: bool) -> Option<Problem> {
        let margin = i64::from(!may_be_equal);
        if timing.timeout_seconds + margin <= timing.interval_seconds {
            return None;
        }
        // The value that was chosen on purpose stays.
        let (annotation, remedy) = match self.annotations.get(self.keys.timeout) {
            Some(timeout) => {
                (timeout, self.annotations.set(self.keys.interval, timing.timeout_seconds + margin))
            }
            None => (
                self.annotations.get(self.keys.interval)?,
                self.annotations.set(self.keys.timeout, timing.interval_seconds - margin),
            ),
        };
        Some(annotation.problem(Cause::TimeoutTooLong { timing, may_be_equal }).fix(remedy))
    }

    pub fn node_port_problem(&self, is_sure: bool) -> Option<Problem> {
        let service = self.target.service;
        if !self.lacks_node_port() || service.r#type == "ExternalName" {
            return None;
        }
        let is_withheld = service.has_node_ports();
        let (key, value) = if is_withheld {
            ("allocateLoadBalancerNodePorts", json!(true))
        } else {
            ("type", json!("NodePort"))
        };
        let remedy = if self.can_change_mode {
            self.use_ip_targets()
        } else {
            Remedy::of_edit(&service.object, Change::set(&["spec", key], value))
        };
        let cause = Cause::NoNodePort { is_sure, is_withheld };
        Some(Problem::new(cause, &service.object, service.spec_line(key)).fix(remedy))
    }

    fn use_ip_targets(&self) -> Remedy {
        Remedy::of(Advice::UseIpTargets).and(self.annotations.set(self.keys.target_type, "ip"))
    }

    pub fn set_check(&self, change: &CheckChange) -> Remedy {
        let set = |key, value: String| self.annotations.set(key, value);
        let mut remedy = match change.port {
            None => Remedy::default(),
            Some(PortChoice::Serving) => set(PORT, TRAFFIC_PORT.to_owned()),
            Some(PortChoice::Fixed(port)) => match self.port_value(port) {
                Some(value) => set(PORT, value),
                None if self.can_change_mode => {
                    self.use_ip_targets().and(set(PORT, port.to_string()))
                }
                None => return Remedy::of(Advice::AddServicePort(port)),
            },
        };
        for (key, value) in plain_settings(self.keys, change) {
            remedy = remedy.and(set(key, value));
        }
        remedy
    }
}

/// The settings whose values need no knowledge of the Service.
fn plain_settings(keys: &AnnotationKeys, change: &CheckChange) -> Vec<(&'static str, String)> {
    let mut settings =
        Vec::from_iter(change.path.as_ref().map(|path| (PATH, path.as_str().to_owned())));
    // The HTTP version, and with it gRPC, is a setting of the whole target group.
    match change.protocol {
        None | Some(Protocol::Grpc) => {}
        Some(Protocol::Http2) => settings.push((PROTOCOL, Protocol::Https.to_string())),
        Some(protocol) => settings.push((PROTOCOL, protocol.to_string())),
    }
    if let Some(timing) = change.timing {
        let within =
            |seconds: i64, range: RangeInclusive<i64>| seconds.clamp(*range.start(), *range.end());
        let timeout = within(timing.timeout_seconds, TIMEOUT_SECONDS);
        // An ALB refuses a timeout that equals the interval.
        let interval = within(timing.interval_seconds.max(timeout + 1), INTERVAL_SECONDS);
        settings.push((keys.interval, interval.to_string()));
        settings.push((keys.timeout, timeout.to_string()));
    }
    settings
}

/// Both kinds read these keys on the Service, where they beat those on an Ingress.
pub fn with_placeholders(
    keys: &AnnotationKeys,
    behind: &'static str,
    change: &CheckChange,
    placeholders: &Placeholders<'_>,
) -> Remedy {
    let mut settings = plain_settings(keys, change);
    settings.extend(change.port.map(|port| match port {
        PortChoice::Serving => (PORT, TRAFFIC_PORT.to_owned()),
        PortChoice::Fixed(port) => (PORT, port.to_string()),
    }));
    let settings = settings.into_iter().map(|(key, value)| (keys.full(key), value));
    let remedy =
        Remedy::of(common::Advice::Behind(behind)).then(placeholders.annotate("service", settings));
    if change.path.is_none() || change.port.is_some() {
        return remedy;
    }
    let value = "the pod's port. Where the targets are nodes, give the name of a Service port";
    remedy.then(common::Advice::IfPortDiffers { key: keys.full(PORT), value })
}

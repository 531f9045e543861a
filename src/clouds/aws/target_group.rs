//! What the target groups of an ALB and of an NLB have in common.

use std::ops::RangeInclusive;

use super::keys::{AnnotationKeys, PATH, PORT, PROTOCOL, TRAFFIC_PORT};
use crate::clouds::common::{
    AnnotatedCheck, Annotations, CheckedPort, KUBE_PROXY_PORT, if_port_differs, status_list,
};
use crate::findings::wrong_check_port;
use crate::lb::fixes::{Fix, Placeholders};
use crate::lb::{
    NodePortNeed, Prediction, RolloutRule, Target, TargetMode, TimeoutChange, Timeouts,
};
use crate::model::check::{CheckFields, PortChoice, Timing};
use crate::model::protocol::Protocol;
use crate::model::stages::{Severity, Stage};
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
    /// Lays the annotations over the defaults, which must already have the protocol that is in
    /// effect.
    pub fn read(&mut self, defaults: AnnotatedCheck<'a>) -> AnnotatedCheck<'a> {
        let keys = self.keys;
        let port = self.read_port().unwrap_or(defaults.port);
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
        let mut settings = AnnotatedCheck {
            port,
            timing,
            port_from: annotations.get(PORT),
            interval_from: annotations.get(keys.interval),
            timeout_from: annotations.get(keys.timeout),
            ..defaults
        };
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

    /// A number is taken as it is. A name is that of a port of the Service, and never a
    /// container's.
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
            self.annotations.refuse_port(&annotation, meant.or(Some(TRAFFIC_PORT.to_owned())));
            return None;
        };
        match (self.mode, &port.target) {
            (TargetMode::Nodes, _) => Some(CheckedPort::NodePortOf(port)),
            (_, Port::Number(number)) => Some(CheckedPort::Number(*number)),
            (_, Port::Name(_)) => {
                let meant = target.pod_port(port).and_then(|number| self.port_value(number));
                let message = format!(
                    "healthcheck-port names the Service's port {}, whose targetPort is a name \
                     too. The controller then stops with \"cannot use named healthCheckPort\"",
                    port.name
                );
                let finding =
                    wrong_check_port::RULE.finding(annotation.spot(), message).stage(Stage::Config);
                let fix = Fix::saying("Give the pod's port as a number, or as traffic-port.")
                    .and(annotation.set(meant.as_deref().unwrap_or(TRAFFIC_PORT)));
                self.annotations.findings.push(finding.fix(fix));
                None
            }
        }
    }

    /// What the port annotation must be for the check to reach a port of the pod, if it can.
    fn port_value(&self, pod_port: u16) -> Option<String> {
        if Some(pod_port) == self.target.serving_port() {
            Some(TRAFFIC_PORT.to_owned())
        } else if self.mode == TargetMode::Nodes {
            self.target.service_port_to(pod_port).map(|port| port.name.clone())
        } else {
            Some(pod_port.to_string())
        }
    }

    /// Call it once every annotation has been read, since a bad one stops the controller.
    pub fn predict(&self, settings: &AnnotatedCheck<'a>, traffic: Protocol) -> Prediction<'a> {
        let is_created = !self.annotations.has_fatal_finding() && !self.lacks_node_port();
        let note = (!self.target.service.has_node_ports())
            .then_some("The controller then stops with \"TargetGroup port is empty\"");
        // A target type that cannot be read may have been meant as `ip`.
        let is_needed = self.lacks_node_port() && self.annotations.findings.is_empty();
        Prediction {
            is_created,
            can_be_judged: is_created,
            node_port_need: is_needed
                .then_some(NodePortNeed { severity: Severity::Critical, note }),
            ..settings.predict(self.target, self.mode, traffic)
        }
    }

    /// `threshold` is the unhealthy threshold that it has by default. A target that AWS drains gets no
    /// new requests, so a pod need not outlast the draining.
    pub fn timeouts(&self, threshold: i64) -> Timeouts {
        let written = self.annotations.text(self.keys.thresholds[1]);
        Timeouts {
            unhealthy_threshold: Some(written.and_then(|it| it.parse().ok()).unwrap_or(threshold)),
            rollout: RolloutRule {
                gate_label: Some(super::gate::GATE_LABEL),
                ..RolloutRule::default()
            },
            ..Timeouts::default()
        }
    }

    /// Its draining is on by default, and the other timeouts are not a target group's.
    pub fn set_timeout(&self, change: TimeoutChange) -> Fix {
        match change {
            TimeoutChange::UnhealthyThreshold(count) => {
                self.annotations.set(self.keys.thresholds[1], count)
            }
            TimeoutChange::RequestSeconds(_) | TimeoutChange::DrainingSeconds(_) => Fix::default(),
        }
    }

    fn lacks_node_port(&self) -> bool {
        let Target { service, port, .. } = self.target;
        self.mode == TargetMode::Nodes
            && (!service.has_node_ports() || service.withholds_node_port(port))
    }

    /// Where the class fixes the target type, the Service gets a nodePort instead.
    pub fn use_ip_targets(&self) -> Fix {
        let service = self.target.service;
        if self.can_change_mode {
            let advice = "Make the pods themselves the targets, with the target type ip. That \
                needs pod addresses from the VPC, as on EKS by default.";
            return Fix::saying(advice).and(self.annotations.set(self.keys.target_type, "ip"));
        }
        let change = if service.has_node_ports() {
            Change::set(&["spec", "allocateLoadBalancerNodePorts"], true)
        } else {
            Change::set(&["spec", "type"], "NodePort")
        };
        Fix::saying("The class makes nodes the targets, so give the Service a nodePort.")
            .edit(&service.object, change)
    }

    pub fn set_check(&self, change: &CheckFields) -> Fix {
        let set = |key, value: String| self.annotations.set(key, value);
        let mut fix = match change.port {
            None => Fix::default(),
            Some(PortChoice::Serving) => set(PORT, TRAFFIC_PORT.to_owned()),
            Some(PortChoice::Fixed(port)) => match self.port_value(port) {
                Some(value) => set(PORT, value),
                None if self.can_change_mode => {
                    self.use_ip_targets().and(set(PORT, port.to_string()))
                }
                None => {
                    return Fix::saying(format!(
                        "The class makes nodes the targets, so first give the Service a named \
                         port with the targetPort {port}."
                    ));
                }
            },
        };
        for (key, value) in plain_settings(self.keys, change) {
            fix = fix.and(set(key, value));
        }
        fix
    }
}

/// The settings whose values need no knowledge of the Service.
fn plain_settings(keys: &AnnotationKeys, change: &CheckFields) -> Vec<(&'static str, String)> {
    let mut settings =
        Vec::from_iter(change.path.as_ref().map(|path| (PATH, path.as_str().to_owned())));
    // The HTTP version, and with it gRPC, is a setting of the whole target group.
    match change.protocol {
        None | Some(Protocol::Grpc) => {}
        Some(Protocol::Http2) => settings.push((PROTOCOL, Protocol::Https.to_string())),
        Some(protocol) => settings.push((PROTOCOL, protocol.to_string())),
    }
    settings.extend(
        change
            .accepted_statuses
            .as_ref()
            .map(|statuses| (keys.success_codes, status_list(statuses))),
    );
    if let Some(timing) = change.timing() {
        let within =
            |seconds: i64, range: RangeInclusive<i64>| seconds.clamp(*range.start(), *range.end());
        let timeout = within(timing.timeout_seconds, TIMEOUT_SECONDS);
        let shortest = timeout + keys.interval_margin;
        let interval = within(timing.interval_seconds.max(shortest), INTERVAL_SECONDS);
        settings.push((keys.interval, interval.to_string()));
        settings.push((keys.timeout, timeout.to_string()));
    }
    settings
}

/// Both kinds read these keys on the Service, where they beat those on an Ingress.
pub fn with_placeholders(
    keys: &AnnotationKeys,
    behind: &'static str,
    change: &CheckFields,
    placeholders: &Placeholders<'_>,
) -> Fix {
    let mut settings = plain_settings(keys, change);
    settings.extend(change.port.map(|port| match port {
        PortChoice::Serving => (PORT, TRAFFIC_PORT.to_owned()),
        PortChoice::Fixed(port) => (PORT, port.to_string()),
    }));
    let settings = settings.into_iter().map(|(key, value)| (keys.full(key), value));
    let fix =
        Fix::saying(format!("Behind {behind}:")).then(placeholders.annotate("service", settings));
    if change.path.is_none() || change.port.is_some() {
        return fix;
    }
    let value = "the pod's port. Where the targets are nodes, give the name of a Service port";
    fix.say(if_port_differs(&keys.full(PORT), value))
}

//! A check that annotations set, as it is read for an ALB, an NLB and a Classic Load Balancer.

use super::keys::{AnnotationKeys, PATH, PORT, PROTOCOL, TRAFFIC_PORT};
use super::ports::{self, BadPort};
use super::registration;
use crate::clouds::common::{
    AnnotatedCheck, Annotations, CheckedPort, give_node_port, if_port_differs, status_list,
};
use crate::lb::fixes::{Fix, Placeholders};
use crate::lb::{Prediction, Target, TargetMode, TimeoutChange, Timeouts};
use crate::model::check::{CheckFields, PortChoice, Timing};
use crate::model::protocol::Protocol;

pub const USE_IP_TARGETS: &str = "Make the pods themselves the targets, with the target type ip. \
                                  That needs pod addresses from the VPC, as on EKS by default.";

#[derive(Debug)]
pub struct TargetGroup<'a> {
    pub target: &'a Target<'a>,
    pub keys: &'static AnnotationKeys,
    pub annotations: Annotations<'a>,
    pub mode: TargetMode,
    /// False where the class or the controller sets the target type, so that no annotation can.
    pub can_change_mode: bool,
}

impl<'a> TargetGroup<'a> {
    /// Lays the annotations over the defaults, which must already have the protocol that is in
    /// effect.
    pub fn read(&mut self, defaults: AnnotatedCheck<'a>) -> AnnotatedCheck<'a> {
        let keys = self.keys;
        let port = self.read_port().unwrap_or(defaults.port);
        let annotations = &mut self.annotations;
        for threshold in keys.thresholds {
            annotations.number(threshold, keys.limits.thresholds.clone());
        }
        let timing = Timing {
            interval_seconds: annotations
                .number(keys.interval, keys.limits.interval_seconds.clone())
                .unwrap_or(defaults.timing.interval_seconds),
            timeout_seconds: annotations
                .number(keys.timeout, keys.limits.timeout_seconds.clone())
                .unwrap_or(defaults.timing.timeout_seconds),
        };
        let mut settings = AnnotatedCheck {
            port,
            timing,
            port_from: annotations.spot(PORT),
            interval_from: annotations.spot(keys.interval),
            timeout_from: annotations.spot(keys.timeout),
            ..defaults
        };
        if !matches!(settings.protocol, Protocol::Tcp | Protocol::Ssl) {
            settings.path = annotations.path(PATH).unwrap_or(settings.path);
            settings.path_from = annotations.spot(PATH);
        }
        if settings.protocol.has_paths() && !keys.is_of_cloud_provider {
            let accepted = annotations.statuses(keys.success_codes, keys.limits.statuses.clone());
            settings.accepted = accepted.unwrap_or(settings.accepted);
        }
        settings
    }

    fn read_port(&mut self) -> Option<CheckedPort<'a>> {
        let annotation = self.annotations.get(PORT)?;
        let written = annotation.text.as_str();
        let is_name = written != TRAFFIC_PORT && written.parse::<u16>().is_err();
        if self.keys.is_of_cloud_provider && is_name {
            let expected = "traffic-port, or the number of a port of the nodes";
            self.annotations.refuse(&annotation, expected, Some(TRAFFIC_PORT.to_owned()));
            return None;
        }
        match ports::resolve(self.target, self.mode, written) {
            Ok(port) => return Some(port),
            Err(BadPort::Unknown { meant }) => {
                self.annotations.refuse(&annotation, ports::EXPECTED, Some(meant));
            }
            Err(BadPort::TwiceNamed { meant }) => {
                let finding = ports::twice_named(annotation.spot(), written, annotation.set(meant));
                self.annotations.findings.push(finding);
            }
        }
        None
    }

    /// What the port annotation must be for the check to reach a port of the pod, if it can.
    fn port_value(&self, pod_port: u16) -> Option<String> {
        let value = ports::value_for(self.target, self.mode, pod_port)?;
        if !self.keys.is_of_cloud_provider || value == TRAFFIC_PORT {
            return Some(value);
        }
        Some(self.target.service_port_to(pod_port)?.node_port?.to_string())
    }

    /// Call it once every annotation has been read, since a bad one stops the controller.
    pub fn predict(&self, settings: &AnnotatedCheck<'a>, traffic: Protocol) -> Prediction<'a> {
        let need = ports::node_port_need(self.target, self.mode);
        let is_created = !self.annotations.has_fatal_finding() && need.is_none();
        Prediction {
            is_created,
            can_be_judged: is_created,
            // A target type that cannot be read may have been meant as `ip`.
            node_port_need: need.filter(|_| self.annotations.findings.is_empty()),
            ..settings.predict(self.target, self.mode, traffic)
        }
    }

    /// `threshold` is the unhealthy threshold that it has by default.
    pub fn timeouts(&self, threshold: i64) -> Timeouts {
        let written = self.annotations.text(self.keys.thresholds[1]);
        let unhealthy_threshold = written.and_then(|it| it.parse().ok()).or(Some(threshold));
        Timeouts { unhealthy_threshold, rollout: registration::rollout(), ..Timeouts::default() }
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

    /// Where the target type is fixed, the Service gets a nodePort instead.
    pub fn use_ip_targets(&self) -> Fix {
        if !self.can_change_mode {
            return give_node_port(self.target.service);
        }
        Fix::saying(USE_IP_TARGETS).and(self.annotations.set(self.keys.target_type, "ip"))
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
                        "The targets are nodes here, so first give the Service a port with a name, \
                         a nodePort and the targetPort {port}."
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
    if let Some(timing) = change.timing().map(|timing| keys.limits.fit(timing)) {
        settings.push((keys.interval, timing.interval_seconds.to_string()));
        settings.push((keys.timeout, timing.timeout_seconds.to_string()));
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

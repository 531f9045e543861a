//! A check that is set key by key, mostly in annotations.

use std::ops::RangeInclusive;

use super::Statuses;
use crate::k8s::ServicePort;
use crate::lb::{Prediction, Settings, Spot, Spots, Target, TargetMode};
use crate::model::check::{Check, CheckFields, Origin, PortChoice, Timing};
use crate::model::protocol::Protocol;

/// Where kube-proxy answers for the health of its node.
pub const KUBE_PROXY_PORT: u16 = 10256;

/// Where a check is sent.
#[derive(Debug, Clone, Copy)]
pub enum CheckedPort<'a> {
    Serving,
    /// A port of the pod or of the node, as the mode says.
    Number(u16),
    /// The nodePort of one of the Service's ports.
    NodePortOf(&'a ServicePort),
    /// kube-proxy answers. The port is `None` until the cluster has chosen it.
    KubeProxy(Option<u16>),
}

/// A check once the annotations are laid over the controller's defaults.
#[derive(Debug)]
pub struct AnnotatedCheck<'a> {
    pub protocol: Protocol,
    /// As written, with any query.
    pub path: String,
    pub port: CheckedPort<'a>,
    pub timing: Timing,
    pub accepted: Statuses,
    pub protocol_from: Option<Spot>,
    pub path_from: Option<Spot>,
    pub port_from: Option<Spot>,
    pub interval_from: Option<Spot>,
    pub timeout_from: Option<Spot>,
}

impl<'a> AnnotatedCheck<'a> {
    /// A check of `/` on the serving port, with no annotation read yet.
    pub fn new(protocol: Protocol, timing: Timing, accepted: &[RangeInclusive<u16>]) -> Self {
        Self {
            protocol,
            path: "/".to_owned(),
            port: CheckedPort::Serving,
            timing,
            accepted: accepted.to_vec(),
            protocol_from: None,
            path_from: None,
            port_from: None,
            interval_from: None,
            timeout_from: None,
        }
    }

    /// Moves the check to kube-proxy, which answers for the node.
    pub fn ask_kube_proxy(&mut self, port: Option<u16>) {
        "/healthz".clone_into(&mut self.path);
        self.port = CheckedPort::KubeProxy(port);
    }

    /// The annotations can be on two objects. Findings name the one that sets the port, or else the
    /// path, or else the protocol.
    pub fn predict(
        &self,
        target: &'a Target<'a>,
        mode: TargetMode,
        traffic_protocol: Protocol,
    ) -> Prediction<'a> {
        let through_port = match self.port {
            CheckedPort::NodePortOf(port) if port.index != target.port.index => Some(port),
            _ => None,
        };
        let mut check = Check::new(self.protocol, self.timing, &self.accepted);
        check.port = match self.port {
            CheckedPort::Serving => None,
            CheckedPort::NodePortOf(port) => port.node_port,
            CheckedPort::Number(number) => Some(number),
            CheckedPort::KubeProxy(port) => port,
        };
        let has_path = self.protocol.has_paths();
        if has_path {
            check.set_target(&self.path);
        }
        if (if has_path { &self.path_from } else { &self.protocol_from }).is_some() {
            check.origin = Origin::Settings;
        }
        let checks_pods = !matches!(self.port, CheckedPort::KubeProxy(_));
        Prediction {
            through_port,
            checks_pods,
            can_be_asked: checks_pods,
            settings: self.as_written(&check),
            ..Prediction::new(target, check, mode, traffic_protocol)
        }
    }

    /// The annotations can be on two objects. The settings are those of the one that sets the path,
    /// or else the port.
    fn as_written(&self, check: &Check) -> Option<Settings> {
        let timing_from = self.timeout_from.as_ref().or(self.interval_from.as_ref());
        let written = [
            self.path_from.as_ref(),
            self.port_from.as_ref(),
            self.protocol_from.as_ref(),
            timing_from,
        ];
        let object = &written.into_iter().flatten().next()?.object;
        let [path, port, protocol, timing] =
            written.map(|it| it.map_or_else(|| Spot::new(object, 0), Spot::clone));
        let of_path = if self.path_from.is_some() {
            CheckFields::of_target(&self.path)
        } else {
            CheckFields::default()
        };
        let fields = CheckFields {
            protocol: self.protocol_from.as_ref().and(Some(self.protocol)),
            port: self.port_from.as_ref().and(check.port).map(PortChoice::Fixed),
            interval_seconds: self.interval_from.as_ref().and(Some(self.timing.interval_seconds)),
            timeout_seconds: self.timeout_from.as_ref().and(Some(self.timing.timeout_seconds)),
            ..of_path
        };
        Some(Settings {
            object: object.clone(),
            fields,
            at: Spots { protocol, path, port, timing },
        })
    }
}

/// What the checked port speaks, as far as a probe on it shows. With none, HTTP is assumed.
pub fn probed_protocol(prediction: &Prediction<'_>) -> Protocol {
    let probe = prediction.target.http_probe_on(prediction.checked_port());
    Protocol::over(probe.is_some_and(|(_, http)| http.is_tls))
}

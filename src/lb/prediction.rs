//! What a controller will make of one backend.

use std::ops::RangeInclusive;

use super::cause::UnusedSettings;
use super::probes::is_helper;
use super::settings::{Overrides, Settings};
use super::{Check, Probed, Target};
use crate::k8s::ServicePort;
use crate::model::observation::RequestPath;
use crate::model::protocol::Protocol;
use crate::yaml::Port;

pub const NODE_PORTS: RangeInclusive<u16> = 30000..=32767;

/// Parts of the names of ports that do not serve the app.
const MANAGEMENT_PORT_NAMES: [&str; 6] = ["health", "metric", "admin", "manage", "status", "probe"];

#[derive(Debug)]
pub struct Prediction<'a> {
    pub target: &'a Target<'a>,
    pub check: Check,
    /// False where the controller is sure to stop before it has made the check.
    pub is_created: bool,
    /// All that was meant to set the check could be read, so it is safe to judge.
    pub can_be_judged: bool,
    pub mode: TargetMode,
    /// The check is aimed by name at this other port of the Service, whose nodePort may be unknown.
    pub through_port: Option<&'a ServicePort>,
    /// What the load balancer speaks to the pods for users' requests.
    pub traffic_protocol: Protocol,
    /// Which protocol the user most likely wants, if the serving port turns out to speak TLS.
    pub tls_protocol: Protocol,
    /// The readiness probe that matters most to this backend.
    pub readiness: Option<Probed<'a>>,
    /// The controller copies that probe into the check.
    pub is_probe_copied: bool,
    pub settings: Option<Settings>,
    /// Settings that look meant for this backend, and have no effect on it.
    pub unused_settings: Option<UnusedSettings>,
}

/// What the load balancer talks to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TargetMode {
    Pods,
    /// Every node's nodePort.
    Nodes,
    /// The cluster chooses when the Service is created, which a manifest does not show.
    Unknown,
}

impl<'a> Prediction<'a> {
    pub fn overrides(&self) -> Option<&Overrides> {
        self.settings.as_ref().map(|settings| &settings.overrides)
    }

    pub fn copied_probe(&self) -> Option<Probed<'a>> {
        self.readiness.filter(|_| self.is_probe_copied)
    }

    pub fn readiness_path(&self) -> Option<RequestPath> {
        self.readiness?.path()
    }

    /// The pod's port that checks arrive on.
    pub fn checked_port(&self) -> Option<u16> {
        let target = self.target;
        if let Some(port) = self.through_port {
            return target.pod_port(port);
        }
        let Some(fixed) = self.check.port else { return target.serving_port() };
        if self.mode == TargetMode::Pods
            || (self.mode == TargetMode::Unknown && !NODE_PORTS.contains(&fixed))
        {
            return Some(fixed);
        }
        target.pod_port(target.service.ports.iter().find(|port| port.node_port == Some(fixed))?)
    }

    pub fn checks_serving_port(&self) -> bool {
        self.checked_port() == self.target.serving_port()
    }

    /// Whether the check asks for the same path on the same port as a probe.
    pub fn asks_same_as(&self, probed: Probed<'_>) -> bool {
        let (path, port) = match probed.fetched() {
            Some(fetched) => (Some(fetched.path), Some(fetched.port)),
            None => (probed.path(), probed.port()),
        };
        path == self.check.path && port == self.checked_port()
    }

    /// The modes that it could work in. None of them is `Unknown`.
    pub fn possible_modes(&self) -> &'static [TargetMode] {
        match self.mode {
            TargetMode::Nodes => &[TargetMode::Nodes],
            TargetMode::Unknown if self.target.service.has_node_ports() => {
                &[TargetMode::Pods, TargetMode::Nodes]
            }
            TargetMode::Pods | TargetMode::Unknown => &[TargetMode::Pods],
        }
    }

    /// The port that the Service probably means: the only one that is declared, and the one that is
    /// probed.
    pub fn likely_target_port(&self) -> Option<u16> {
        let Port::Number(target) = self.target.port.target else { return None };
        let probed = self.readiness?;
        let pod = probed.pod;
        let [only] = Vec::from_iter(pod.spec.ports())[..] else { return None };

        let is_target_probed = Probed::all_of(pod).any(|other| other.port() == Some(target));
        let is_for_management = MANAGEMENT_PORT_NAMES.iter().any(|word| only.name.contains(word));
        let mut containers = pod.spec.containers.iter();
        let may_be_served_unlisted =
            containers.any(|other| other.ports.is_empty() && !is_helper(pod, other));
        let is_likely = only.number != target
            && probed.port() == Some(only.number)
            && !may_be_served_unlisted
            && !is_target_probed
            && !is_for_management
            && self.target.service.ports.len() == 1
            && self.check.port.is_none();
        is_likely.then_some(only.number)
    }
}

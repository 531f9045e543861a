//! What a controller will make of one backend.

use std::ops::RangeInclusive;

use super::evidence::LiveCheck;
use super::probes::is_helper;
use super::settings::{Settings, Spots};
use super::{Fix, PodProbe, Spot, Target};
use crate::k8s::ServicePort;
use crate::model::check::{Check, CheckFields, Origin};
use crate::model::observation::RequestPath;
use crate::model::protocol::Protocol;
use crate::model::stages::Severity;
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
    /// False where kube-proxy answers the check for the node, so that no pod ever sees it.
    pub checks_pods: bool,
    /// Whether asking a pod what the check says shows how the real one fares.
    pub can_be_asked: bool,
    /// False where users' requests are not ones that probelens can send, as with gRPC.
    pub serves_pages: bool,
    pub mode: TargetMode,
    /// Set where the load balancer needs, or may need, a nodePort.
    pub node_port_need: Option<NodePortNeed>,
    /// The check is aimed by name at this other port of the Service, whose nodePort may be unknown.
    pub through_port: Option<&'a ServicePort>,
    /// What the load balancer speaks to the pods for users' requests.
    pub traffic_protocol: Protocol,
    /// Which protocol the user most likely wants, if the serving port turns out to speak TLS.
    pub tls_protocol: Protocol,
    /// The readiness probe that matters most to this backend.
    pub readiness: Option<PodProbe<'a>>,
    /// The controller copies that probe into the check.
    pub is_probe_copied: bool,
    /// The cloud's name for a check that is the user's own, once the cloud has described it.
    pub given_name: Option<String>,
    /// Set where the load balancer verifies the pods' certificates.
    pub trust: Option<Trust>,
    pub settings: Option<Settings>,
    /// A sentence about settings that look meant for this backend, and have no effect on it.
    pub unused_settings: Option<String>,
}

#[derive(Debug, Clone, Copy)]
pub struct NodePortNeed {
    /// That of a Service which has none.
    pub severity: Severity,
    /// A sentence on how the controller refuses it, or on when it is not needed after all.
    pub note: Option<&'static str>,
}

/// What a load balancer asks of a pod's certificate. It must have the check's host as a name.
#[derive(Debug)]
pub struct Trust {
    /// Without one, only the public authorities are trusted.
    pub has_own_root: bool,
    /// The annotations that name a root, and the check's host.
    pub root_key: String,
    pub host_key: String,
}

/// Why a controller does not copy a readiness probe into its check.
#[derive(Debug)]
pub struct NotCopied {
    pub reason: &'static str,
    /// The end of a sentence.
    pub why: String,
    /// Whether the probe asks for more than its path and port.
    pub sends_more: bool,
    /// A change that has it copied, if that is better than setting the path by hand.
    pub fix: Option<Fix>,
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
    /// What holds behind most controllers. Each then changes the fields in which it differs.
    pub fn new(
        target: &'a Target<'a>,
        check: Check,
        mode: TargetMode,
        traffic_protocol: Protocol,
    ) -> Self {
        Self {
            target,
            check,
            is_created: true,
            can_be_judged: true,
            checks_pods: true,
            can_be_asked: true,
            serves_pages: !target.is_named_for_grpc(),
            mode,
            node_port_need: None,
            through_port: None,
            traffic_protocol,
            tls_protocol: Protocol::Https,
            readiness: target.readiness_probe(),
            is_probe_copied: false,
            given_name: None,
            trust: None,
            settings: None,
            unused_settings: None,
        }
    }

    /// For a check that the user has made in the cloud, so that no object tells what it asks.
    pub fn unknown(target: &'a Target<'a>, defaults: Check, mode: TargetMode) -> Self {
        let check = Check { origin: Origin::Unknown, path: None, ..defaults };
        Self { can_be_judged: false, ..Self::new(target, check, mode, Protocol::Tcp) }
    }

    /// Fills in such a check. One of a protocol that is not modelled stays unknown.
    pub fn adopt(&mut self, live: &LiveCheck) {
        if live.fields.protocol.is_none() {
            return;
        }
        self.check = Check { origin: Origin::Settings, ..self.check.clone().with(&live.fields) };
        self.can_be_judged = self.is_created;
        self.given_name = Some(live.name.clone());
        let at = || self.target.at_port();
        self.settings = Some(Settings {
            object: self.target.service.object.clone(),
            fields: live.fields.clone(),
            at: Spots { protocol: at(), path: at(), port: at(), timing: at() },
        });
    }

    /// What sets the check by hand, as the subject of a sentence.
    pub fn setter(&self) -> Option<String> {
        match &self.given_name {
            Some(name) => Some(format!("the health check {name}").trim_end().to_owned()),
            None => Some(self.settings.as_ref()?.object.to_string()),
        }
    }

    /// Where one of the check's settings is written, or else the Service's port.
    pub fn spot(&self, of: impl Fn(&Spots) -> &Spot) -> Spot {
        self.settings.as_ref().map_or_else(|| self.target.at_port(), |it| of(&it.at).clone())
    }

    /// The fields of the check that the user has set by hand.
    pub fn overrides(&self) -> Option<&CheckFields> {
        self.settings.as_ref().map(|settings| &settings.fields)
    }

    pub fn is_path_set(&self) -> bool {
        self.overrides().is_some_and(|set| set.path.is_some())
    }

    pub fn is_protocol_set(&self) -> bool {
        self.overrides().is_some_and(|set| set.protocol.is_some())
    }

    /// What to add to a message about a check that is not as the user meant it.
    pub fn note_on_unused_settings(&self) -> String {
        self.unused_settings.as_ref().map(|sentence| format!(". {sentence}")).unwrap_or_default()
    }

    pub fn copied_probe(&self) -> Option<PodProbe<'a>> {
        if self.is_probe_copied { self.readiness } else { None }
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
    pub fn asks_same_as(&self, probe: PodProbe<'_>) -> bool {
        let (path, port) = match probe.fetched() {
            Some(fetched) => (Some(fetched.path), Some(fetched.port)),
            None => (probe.path(), probe.port()),
        };
        path == self.check.path && port == self.checked_port()
    }

    /// The readiness probe that a check with no path of the user's fails to follow, if the
    /// controller copies none.
    pub fn unread_probe(&self) -> Option<PodProbe<'a>> {
        let is_default = self.check.origin != Origin::Settings && self.check.path.is_some();
        self.readiness.filter(|&probe| is_default && !self.asks_same_as(probe))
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
        let probe = self.readiness?;
        let pod = probe.pod;
        let [only] = Vec::from_iter(pod.spec.ports())[..] else { return None };

        let is_target_probed = PodProbe::all_of(pod).any(|other| other.port() == Some(target));
        let is_for_management = is_management_port(&only.name);
        let mut containers = pod.spec.containers.iter();
        let may_be_served_unlisted =
            containers.any(|other| other.ports.is_empty() && !is_helper(pod, other));
        let is_likely = only.number != target
            && probe.port() == Some(only.number)
            && !may_be_served_unlisted
            && !is_target_probed
            && !is_for_management
            && self.target.service.ports.len() == 1
            && self.check.port.is_none();
        is_likely.then_some(only.number)
    }
}

/// Whether a port's name says that it does not serve the app.
pub fn is_management_port(name: &str) -> bool {
    MANAGEMENT_PORT_NAMES.iter().any(|word| name.contains(word))
}

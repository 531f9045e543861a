//! The check that GKE creates: its defaults, then the probe, then the BackendConfig or policy.

use serde::Serialize;

use super::adoption::{Probed, Readiness};
use super::annotations::APP_PROTOCOLS;
use super::backend::{Config, Mode, Resolved};
use super::objects::{Overrides, Protocol};
use crate::model::observation::RequestPath;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Check {
    pub protocol: Protocol,
    /// `None` for a protocol that has no paths.
    pub path: Option<RequestPath>,
    /// Where the path comes from.
    pub origin: Origin,
    /// Set only where the check does not follow the serving port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Default,
    ReadinessProbe,
    BackendConfig,
    HealthCheckPolicy,
    /// It depends on something that is not in the input. The path is what it would be without.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timing {
    pub interval_seconds: i64,
    pub timeout_seconds: i64,
}

impl Check {
    /// For a Service that is not in the input.
    pub fn unknown() -> Self {
        Self {
            protocol: Protocol::Http,
            path: Some(RequestPath::new("/")),
            origin: Origin::Unknown,
            port: None,
        }
    }
}

impl<'a> Resolved<'a> {
    pub fn overrides(&self) -> Option<&'a Overrides> {
        self.settings().map(|settings| &settings.overrides)
    }

    pub fn adopted(&self) -> Option<Probed<'a>> {
        let is_adopted =
            |readiness: &Readiness| readiness.refusal.is_none() && !self.is_behind_gateway;
        self.readiness.filter(is_adopted).map(|readiness| readiness.probed)
    }

    pub fn readiness_path(&self) -> Option<RequestPath> {
        self.readiness?.probed.path()
    }

    /// Whether a probe could be there that the input does not show.
    pub fn may_have_unseen_pods(&self) -> bool {
        self.workloads.is_empty()
            && (self.service.selector.is_empty() || !self.inventory.has_every("Pod"))
    }

    pub fn check(&self) -> Check {
        let overrides = self.overrides();
        let set_path =
            overrides.and_then(|overrides| overrides.path.as_ref()).map(RequestPath::new);
        let probe_path = self.adopted().and_then(|probed| probed.path());
        let origin = match &self.config {
            Config::Found(_) if self.is_behind_gateway => Origin::HealthCheckPolicy,
            Config::Found(_) if set_path.is_some() => Origin::BackendConfig,
            Config::Missing(_) | Config::Unreadable => Origin::Unknown,
            _ if self.is_behind_gateway
                && self.inventory.unread_kinds.contains("HealthCheckPolicy") =>
            {
                Origin::Unknown
            }
            _ if self.is_behind_gateway => Origin::Default,
            _ if probe_path.is_some() => Origin::ReadinessProbe,
            _ if self.may_have_unseen_pods() => Origin::Unknown,
            _ => Origin::Default,
        };
        let protocol = overrides.and_then(|overrides| overrides.protocol).unwrap_or(self.protocol);
        let path = set_path.or(probe_path).unwrap_or_else(|| RequestPath::new("/"));
        Check {
            protocol,
            path: protocol.has_paths().then_some(path),
            origin,
            port: self.fixed_port(),
        }
    }

    /// `is_neg` chooses a mode, since that may be unknown.
    pub fn timing(&self, is_neg: bool) -> Timing {
        let (interval, timeout) = match self.adopted().map(|probed| probed.probe) {
            Some(probe) => (
                probe.period_seconds.saturating_add(if is_neg { 0 } else { 60 }),
                probe.timeout_seconds,
            ),
            None if self.is_behind_gateway && self.settings().is_some() => (5, 5),
            None if is_neg => (15, 15),
            None => (60, 60),
        };
        let overrides = self.overrides();
        Timing {
            interval_seconds: overrides.and_then(|set| set.interval_seconds).unwrap_or(interval),
            timeout_seconds: overrides.and_then(|set| set.timeout_seconds).unwrap_or(timeout),
        }
    }

    /// The modes that it could work in, as values for [`Self::timing`].
    pub fn possible_modes(&self) -> &'static [bool] {
        match self.mode {
            Mode::InstanceGroup => &[false],
            Mode::Unknown if self.service.has_node_ports() => &[true, false],
            _ => &[true],
        }
    }

    /// HTTP2 where an entry that GKE ignores asks for it, and otherwise HTTPS.
    pub fn intended_tls_protocol(&self) -> Protocol {
        let entries =
            APP_PROTOCOLS.read(&self.service.object).and_then(|annotation| annotation.entries.ok());
        let is_stray = |key: &String| self.service.ports.iter().all(|port| port.name != *key);
        let wants_http2 =
            entries.iter().flatten().any(|(key, value)| is_stray(key) && value == "HTTP2");
        if wants_http2 { Protocol::Http2 } else { Protocol::Https }
    }

    /// False where the controller is sure to stop before it has made a check.
    pub fn is_buildable(&self) -> bool {
        let has_config = match &self.config {
            Config::None => true,
            Config::Found(settings) => !settings.flaws.iter().any(|flaw| flaw.is_fatal),
            Config::Missing(_) => !self.inventory.has_every("BackendConfig"),
            Config::Unreadable => false,
        };
        let has_protocol = self.is_behind_gateway
            || APP_PROTOCOLS
                .read(&self.service.object)
                .is_none_or(|annotation| annotation.entries.is_ok());
        let is_reachable = self.mode != Mode::InstanceGroup || self.service.has_node_ports();
        has_config && has_protocol && is_reachable && self.service.r#type != "ExternalName"
    }
}

//! A load balancer's health check: as it is predicted, as it really is, and how it is doing.

use jiff::SignedDuration;
use std::ops::RangeInclusive;

use serde::Serialize;

use crate::model::intent::Timing;
use crate::model::observation::RequestPath;
use crate::model::probers::Prober;
use crate::model::protocol::Protocol;

/// The check that a controller would create now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    pub protocol: Protocol,
    /// `None` for a protocol that has no paths.
    pub path: Option<RequestPath>,
    /// Where the path comes from.
    pub origin: Origin,
    /// Set only where the check does not follow the serving port.
    pub port: Option<u16>,
    /// The Host header. With `None`, the checker sends an IP address.
    pub host: Option<String>,
    /// The query that follows the path. It can hold a secret, so it is sent to the pod and never shown.
    pub query: Option<String>,
    pub grpc_service: Option<String>,
    /// Text that the body must hold for the check to pass.
    pub response: Option<String>,
    pub timing: Timing,
    pub accepted_statuses: Vec<RangeInclusive<u16>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Default,
    ReadinessProbe,
    LivenessProbe,
    /// The controller's own kind of settings, such as a BackendConfig.
    Settings,
    /// It depends on something that is not in the input. The path is what it would be without.
    Unknown,
}

/// A check as the cloud describes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LiveCheck {
    pub name: String,
    pub protocol: Option<Protocol>,
    /// `None` for a protocol that has no paths.
    pub path: Option<RequestPath>,
    pub fixed_port: Option<u16>,
}

/// The worse is the greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Health {
    Unknown,
    Healthy,
    Unhealthy,
}

impl Check {
    /// For a Service that is not in the input. It has what is known of the checker itself.
    pub fn unknown(prober: &Prober) -> Self {
        let seconds = prober.timeout.map_or(0, |timeout| timeout.as_secs().cast_signed());
        Self {
            protocol: Protocol::Http,
            path: Some(RequestPath::new("/")),
            origin: Origin::Unknown,
            port: None,
            host: None,
            query: None,
            grpc_service: None,
            response: None,
            timing: Timing { interval_seconds: seconds, timeout_seconds: seconds },
            accepted_statuses: prober.success.to_vec(),
        }
    }
}

/// The query of a request's target, if it has one.
pub fn query_of(target: &str) -> Option<String> {
    target.split_once('?').map(|(_, query)| query.to_owned())
}

/// A controller may take ten minutes to write a backend's health, and the check a little to pass.
pub const REPORTED_HEALTH_LAG: SignedDuration = SignedDuration::from_mins(12);

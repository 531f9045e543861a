//! A load balancer's health check, whole or in part.
//!
//! A [`Check`] has every setting. [`CheckFields`] has only some, as a user's settings, a fix and
//! the cloud's description do. What a check sends to one pod is a `Request`.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::observation::RequestPath;
use super::probers::Prober;
use crate::model::protocol::{Protocol, ProxyHeader};

/// Stands in a fix for a path that only the user knows.
pub const PATH_PLACEHOLDER: &str = "/YOUR-HEALTH-PATH";

pub type Statuses = Vec<RangeInclusive<u16>>;

/// The check that a controller would create now.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Check {
    pub protocol: Protocol,
    /// `None` for a protocol that has no paths.
    pub path: Option<RequestPath>,
    /// The query that follows the path. It can hold a secret, so it is sent to the pod and never
    /// shown.
    pub query: Option<String>,
    /// Where the path comes from.
    pub origin: Origin,
    /// Set only where the check does not follow the serving port.
    pub port: Option<u16>,
    /// The Host header. With `None`, the checker sends an IP address.
    pub host: Option<String>,
    pub grpc_service: Option<String>,
    /// Set where a gRPC check is of a method of the user's choice, and not of the health service.
    pub grpc_call: Option<Box<GrpcCall>>,
    /// Set where the Host header is the load balancer's own address with this port.
    pub listener_port: Option<u16>,
    pub proxy_header: Option<ProxyHeader>,
    /// Text that a TCP check sends once it has connected.
    pub request: Option<String>,
    /// Text that the answer must hold for the check to pass.
    pub response: Option<String>,
    pub timing: Timing,
    pub accepted_statuses: Statuses,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GrpcCall {
    pub method: RequestPath,
    /// gRPC's own codes that pass. The HTTP status is 200 with any of them.
    pub codes: Statuses,
}

/// Some of the settings of a check. What is `None` is not set, not changed or not known.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CheckFields {
    pub protocol: Option<Protocol>,
    pub path: Option<RequestPath>,
    pub query: Option<String>,
    pub port: Option<PortChoice>,
    pub host: Option<String>,
    pub grpc_service: Option<String>,
    pub proxy_header: Option<ProxyHeader>,
    pub request: Option<String>,
    pub response: Option<String>,
    pub interval_seconds: Option<i64>,
    pub timeout_seconds: Option<i64>,
    pub accepted_statuses: Option<Statuses>,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PortChoice {
    /// Whichever port serves the traffic.
    Serving,
    /// In a fix this is a port of the pod, which a controller that checks through nodes translates.
    Fixed(u16),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timing {
    pub interval_seconds: i64,
    pub timeout_seconds: i64,
}

impl Check {
    /// A check of `/` on the serving port, as every controller makes by default.
    pub fn new(protocol: Protocol, timing: Timing, accepted: &[RangeInclusive<u16>]) -> Self {
        Self {
            protocol,
            path: protocol.has_paths().then(|| RequestPath::new("/")),
            query: None,
            origin: Origin::Default,
            port: None,
            host: None,
            grpc_service: None,
            grpc_call: None,
            listener_port: None,
            proxy_header: None,
            request: None,
            response: None,
            timing,
            accepted_statuses: accepted.to_vec(),
        }
    }

    /// For a Service that is not in the input. It has what is known of the checker itself.
    pub fn unknown(prober: &Prober) -> Self {
        let seconds = prober.timeout.map_or(0, |timeout| timeout.as_secs().cast_signed());
        let check = Self::new(Protocol::Http, Timing::even(seconds), prober.success);
        Self { origin: Origin::Unknown, ..check }
    }

    /// Sets the path and the query from a request's target, as it is written.
    pub fn set_target(&mut self, target: &str) {
        self.path = Some(RequestPath::new(target));
        self.query = query_of(target);
    }

    /// The path with its query, or for gRPC the service's name.
    pub fn target(&self) -> String {
        match (&self.path, &self.query) {
            (Some(path), Some(query)) => format!("{path}?{query}"),
            (Some(path), None) => path.to_string(),
            (None, _) => self.grpc_service.clone().unwrap_or_default(),
        }
    }

    /// The path or the gRPC method, as the cloud shows it.
    pub fn shown_path(&self) -> Option<&RequestPath> {
        self.grpc_call.as_ref().map(|call| &call.method).or(self.path.as_ref())
    }

    /// The statuses or the gRPC codes that pass.
    pub fn shown_statuses(&self) -> &Statuses {
        self.grpc_call.as_ref().map_or(&self.accepted_statuses, |call| &call.codes)
    }

    /// This check with those fields laid over it.
    pub fn with(mut self, fields: &CheckFields) -> Self {
        self.protocol = fields.protocol.unwrap_or(self.protocol);
        if fields.path.is_some() {
            self.path.clone_from(&fields.path);
            self.query.clone_from(&fields.query);
        }
        if self.protocol.has_paths() {
            self.path.get_or_insert_with(|| RequestPath::new("/"));
        } else {
            self.path = None;
        }
        if fields.port.is_some() {
            self.port = fields.fixed_port();
        }
        self.host = fields.host.clone().or(self.host);
        self.grpc_service = fields.grpc_service.clone().or(self.grpc_service);
        self.proxy_header = fields.proxy_header.or(self.proxy_header);
        self.request = fields.request.clone().or(self.request);
        self.response = fields.response.clone().or(self.response);
        self.timing = self.timing.with(fields);
        self.accepted_statuses = fields.accepted_statuses.clone().unwrap_or(self.accepted_statuses);
        self
    }
}

impl CheckFields {
    pub fn of_path(path: RequestPath) -> Self {
        Self { path: Some(path), ..Self::default() }
    }

    /// Only the user knows a path that answers, so this holds a placeholder.
    pub fn of_unknown_path() -> Self {
        Self::of_path(RequestPath::new(PATH_PLACEHOLDER))
    }

    /// The path and the query of a request's target, as it is written.
    pub fn of_target(target: &str) -> Self {
        Self { query: query_of(target), ..Self::of_path(RequestPath::new(target)) }
    }

    pub fn of_protocol(protocol: Protocol) -> Self {
        Self { protocol: Some(protocol), ..Self::default() }
    }

    pub fn of_timing(timing: Timing) -> Self {
        Self {
            interval_seconds: Some(timing.interval_seconds),
            timeout_seconds: Some(timing.timeout_seconds),
            ..Self::default()
        }
    }

    pub fn has_placeholder(&self) -> bool {
        self.path.as_ref().is_some_and(|path| path.as_str() == PATH_PLACEHOLDER)
    }

    pub fn fixed_port(&self) -> Option<u16> {
        match self.port? {
            PortChoice::Fixed(port) => Some(port),
            PortChoice::Serving => None,
        }
    }

    /// `None` unless both the interval and the timeout are set.
    pub fn timing(&self) -> Option<Timing> {
        Some(Timing {
            interval_seconds: self.interval_seconds?,
            timeout_seconds: self.timeout_seconds?,
        })
    }

    /// The right timing does no harm to other backends that share the settings.
    pub fn is_only_timing(&self) -> bool {
        self.timing().is_some_and(|timing| *self == Self::of_timing(timing))
    }
}

impl Timing {
    /// An interval and a timeout of the same length.
    pub const fn even(seconds: i64) -> Self {
        Self { interval_seconds: seconds, timeout_seconds: seconds }
    }

    pub fn with(self, fields: &CheckFields) -> Self {
        Self {
            interval_seconds: fields.interval_seconds.unwrap_or(self.interval_seconds),
            timeout_seconds: fields.timeout_seconds.unwrap_or(self.timeout_seconds),
        }
    }

    pub fn timeout(self) -> Duration {
        Duration::from_secs(self.timeout_seconds.unsigned_abs())
    }
}

/// The query of a request's target, if it has one.
pub fn query_of(target: &str) -> Option<String> {
    target.split_once('?').map(|(_, query)| query.to_owned())
}

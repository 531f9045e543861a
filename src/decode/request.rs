//! Tells a check from a user's request, in any version of HTTP.

use std::net::IpAddr;
use std::time::Instant;

use http::Method;
use http::uri::Authority;

use crate::model::observation::RequestPath;
use crate::model::probers::{Prober, Probers};
use crate::model::requests::is_own_agent;

const GRPC_HEALTH_CHECK: &[u8] = b"/grpc.health.v1.Health/Check";

/// The parts of a request's head that say who sent it.
#[derive(Debug, Default)]
pub struct Head<'a> {
    pub method: &'a [u8],
    pub target: &'a [u8],
    pub host: &'a [u8],
    pub agent: &'a [u8],
    /// A load balancer marks the requests that it forwards. Those are users', whatever their agent.
    pub forwarded: bool,
}

pub fn marks_forwarding(header: &[u8]) -> bool {
    let marks: [&[u8]; 3] = [b"x-forwarded-for", b"via", b"forwarded"];
    marks.iter().any(|mark| header.eq_ignore_ascii_case(mark))
}

/// A request whose answer is worth waiting for.
#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    /// The checker that its user agent names.
    pub prober: Option<&'static Prober>,
    pub method: Option<Method>,
    pub path: RequestPath,
    /// The `Host` header in lower case, without its port.
    pub host: Option<String>,
    pub sent: Instant,
}

impl Request {
    /// `None` for a user's request, and for probelens's own. The first on a connection is kept
    /// whatever its user agent, because it is the one that meets a protocol error.
    pub fn of(head: &Head, is_first: bool, probers: &Probers, now: Instant) -> Option<Self> {
        // Nearly every request is forwarded, so that is tested before the user agent is searched.
        if head.forwarded {
            return None;
        }
        let prober = probers.by_agent(head.agent);
        let matters = prober.is_some() || is_first || head.target == GRPC_HEALTH_CHECK;
        if !matters || is_own_agent(head.agent) {
            return None;
        }
        Some(Self {
            prober,
            method: Method::from_bytes(head.method).ok(),
            path: RequestPath::new(head.target),
            host: host_name(head.host),
            sent: now,
        })
    }

    pub fn is_grpc_check(&self) -> bool {
        self.path.as_str().as_bytes() == GRPC_HEALTH_CHECK
    }

    pub fn is_check(&self) -> bool {
        self.prober.is_some() || self.is_grpc_check()
    }

    pub fn host_is_address(&self) -> bool {
        self.host.as_deref().is_some_and(|host| ip_address(host).is_some())
    }
}

/// The host of an authority, without the user, the password or the port.
pub fn host_name(authority: &[u8]) -> Option<String> {
    const MAX_HOST_BYTES: usize = 253;
    let authority = Authority::try_from(authority).ok()?;
    (authority.host().len() <= MAX_HOST_BYTES).then(|| authority.host().to_ascii_lowercase())
}

/// Reads an address with or without the brackets of IPv6.
pub fn ip_address(host: &str) -> Option<IpAddr> {
    host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host).parse().ok()
}

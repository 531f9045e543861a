//! One request as a checker would make it, and the ways in which it can be varied.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use super::Answer;
use crate::model::observation::{Outcome, PassCriteria, RequestPath};
use crate::model::phrases::{joined, seconds};
use crate::model::probers::{AWS_ELB, AZURE_APP_GATEWAY, Prober, Role};
use crate::model::protocol::{Protocol, ProxyHeader};

/// The default of a probe's `timeoutSeconds`.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    pub prober: &'static Prober,
    pub protocol: Protocol,
    pub port: u16,
    /// The path with its query, or for gRPC the service's name. Show [`Self::path`] instead.
    pub target: String,
    /// Replaces the checker's own `Host`, which is the pod's address.
    pub host: Option<String>,
    /// Headers beside the checker's own, or in their place.
    pub headers: Vec<ExtraHeader>,
    /// For everything, redirects included.
    pub timeout: Duration,
    pub accepted: Vec<RangeInclusive<u16>>,
    /// Set where the default `Host` is the load balancer's own address, with this port.
    pub listener_port: Option<u16>,
    /// What a TCP check sends once it has connected.
    pub text: Option<String>,
    /// Text that the start of the body must contain, or that a TCP answer must start with.
    pub expected_text: Option<String>,
    pub signature: Signature,
    /// The connection starts with a PROXY header that names no client.
    pub proxy_header: Option<ProxyHeader>,
}

/// How a request shows that it is probelens's own, so that nothing counts it as a check.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Signature {
    /// A GET whose user agent has a mark.
    MarkedAgent,
    /// A HEAD with that same mark, which shows whether the method alone changes the answer.
    MarkedHead,
    /// A HEAD, which no real checker sends, with the checker's exact user agent.
    ExactAgentHead,
}

impl Request {
    /// A request with that checker's defaults.
    pub fn new(prober: &'static Prober, protocol: Protocol, port: u16, target: &str) -> Self {
        Self {
            prober,
            protocol,
            port,
            target: target.to_owned(),
            host: None,
            headers: Vec::new(),
            timeout: prober.timeout.unwrap_or(DEFAULT_TIMEOUT),
            accepted: prober.success.to_vec(),
            expected_text: None,
            signature: Signature::MarkedAgent,
            listener_port: None,
            text: None,
            proxy_header: None,
        }
    }

    /// Adds a header as a probe's `httpHeaders` would, where `Host` is one of them.
    pub fn add_header(&mut self, name: &str, value: &str) {
        if name.eq_ignore_ascii_case("host") {
            self.host = Some(value.to_owned());
        } else {
            self.headers.push(ExtraHeader::new(name, value));
        }
    }

    /// Whether it is a GET, and so has a path and headers.
    pub fn is_get(&self) -> bool {
        self.protocol.has_paths()
    }

    pub fn uses_tls(&self) -> bool {
        self.protocol.is_tls()
    }

    /// The name that the TLS handshake asks for. Only Application Gateway sends one.
    pub fn server_name(&self) -> Option<&str> {
        let host = self.host.as_deref().filter(|_| *self.prober == AZURE_APP_GATEWAY)?;
        host.split(':').next()
    }

    /// The path without its query, which is safe to show.
    pub fn path(&self) -> Option<RequestPath> {
        self.is_get().then(|| RequestPath::new(&self.target))
    }

    /// Whether both send the same bytes, however they grade the answer.
    pub fn is_same_request(&self, other: &Self) -> bool {
        self.prober == other.prober
            && self.protocol == other.protocol
            && self.port == other.port
            && self.target == other.target
            && self.host == other.host
            && self.headers == other.headers
            && self.expected_text == other.expected_text
            && self.signature == other.signature
            && self.listener_port == other.listener_port
            && self.text == other.text
            && self.proxy_header == other.proxy_header
    }

    /// Whether the answer is the right one, however long it took.
    pub fn accepts(&self, answer: &Answer) -> bool {
        match answer.outcome {
            Outcome::Status(status) => {
                self.is_get()
                    && !answer.lacks_expected_text
                    && self.accepted.iter().any(|range| range.contains(&status))
            }
            Outcome::Grpc { serving } => serving,
            Outcome::Connected => !answer.lacks_expected_text,
            _ => false,
        }
    }

    /// Grades an answer as the checker would. `None` if probelens stopped waiting before the
    /// checker would have, or cannot tell whether the answer was in time.
    pub fn passes(&self, answer: &Answer) -> Option<bool> {
        if answer.timed_out() && answer.elapsed < self.timeout {
            return None;
        }
        if self.accepts(answer) && answer.may_be_later_than(self.timeout) {
            return None;
        }
        Some(self.accepts(answer) && !answer.is_later_than(self.timeout))
    }

    pub fn with(&self, changes: &[Variation]) -> Self {
        let mut changed = self.clone();
        for change in changes {
            match change.clone() {
                Variation::Path(target) => changed.target = target,
                Variation::Port(port) => changed.port = port,
                Variation::Protocol(protocol) => changed.set_protocol(protocol),
                Variation::Host(host) => changed.host = Some(host),
                Variation::Timeout(timeout) => changed.timeout = timeout,
                Variation::Header(header) => changed.headers.push(header),
                Variation::Accept(status) => changed.accepted.push(status..=status),
            }
        }
        changed
    }

    /// What this request must change to send the request of `other`.
    pub fn changes_to(&self, other: &Self) -> Vec<Variation> {
        let mut changes = Vec::new();
        // The kubelet's HTTPS is HTTP/2 wherever the app offers it.
        let is_kubelets_tls = self.uses_tls() && other.uses_tls() && self.prober != other.prober;
        if other.protocol != self.protocol && !is_kubelets_tls {
            changes.push(Variation::Protocol(other.protocol));
        }
        if other.target != self.with(&changes).target {
            changes.push(Variation::Path(other.target.clone()));
        }
        if other.port != self.port {
            changes.push(Variation::Port(other.port));
        }
        if other.host != self.host {
            changes.extend(other.host.clone().map(Variation::Host));
        }
        changes.extend(other.headers.iter().cloned().map(Variation::Header));
        changes
    }

    /// Resets the target on a change to or from gRPC, where it is a service's name and no path.
    fn set_protocol(&mut self, protocol: Protocol) {
        let was_get = self.is_get();
        self.protocol = protocol;
        if was_get != self.is_get() {
            self.target = if self.is_get() { "/" } else { "" }.to_owned();
        }
    }

    /// What its checker counts as a pass.
    pub fn criteria(&self) -> PassCriteria {
        PassCriteria::configured(self.prober, self.accepted.clone(), Some(self.timeout))
    }

    /// The user agent that the real checker sends.
    pub fn checker_agent(&self) -> String {
        if let Some(header) = self.headers.iter().find(|header| header.is_user_agent()) {
            return header.value.clone();
        }
        let version = match self.prober.role {
            _ if !self.prober.agent.ends_with('/') => "",
            Role::Kubelet => "1.34",
            Role::LoadBalancer if *self.prober == AWS_ELB => "2.0",
            Role::LoadBalancer => "1.0",
        };
        format!("{}{version}", self.prober.agent)
    }
}

/// "HTTP /ready on port 8080, with Host and X-Key". No header's value is shown.
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path().map(|path| format!(" {path}")).unwrap_or_default();
        write!(f, "{}{path} on port {}", self.protocol, self.port)?;
        let host = self.host.iter().map(|_| "Host");
        let headers = joined(host.chain(self.headers.iter().map(|it| it.name.as_str())), " and ");
        if self.proxy_header.is_some() {
            f.write_str(", after a PROXY header")?;
        }
        if headers.is_empty() { Ok(()) } else { write!(f, ", with {headers}") }
    }
}

/// A request header. Its value may be a secret, so it is sent and never shown.
#[derive(Clone, PartialEq, Eq)]
pub struct ExtraHeader {
    pub name: String,
    pub value: String,
}

impl ExtraHeader {
    pub fn new(name: &str, value: &str) -> Self {
        Self { name: name.to_owned(), value: value.to_owned() }
    }

    pub fn is_user_agent(&self) -> bool {
        self.name.eq_ignore_ascii_case("user-agent")
    }
}

impl fmt::Debug for ExtraHeader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExtraHeader").field("name", &self.name).finish_non_exhaustive()
    }
}

/// One difference from the load balancer's check.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Variation {
    /// The path with its query, or for gRPC the service's name.
    Path(String),
    Port(u16),
    Protocol(Protocol),
    Host(String),
    Timeout(Duration),
    /// A header, which no load balancer's check can be made to send.
    Header(ExtraHeader),
    /// One more status counts as a pass.
    Accept(u16),
}

impl fmt::Display for Variation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(target) if target.starts_with('/') => {
                write!(f, "path {}", RequestPath::new(target))
            }
            Self::Path(service) => write!(f, "gRPC service {service:?}"),
            Self::Port(port) => write!(f, "port {port}"),
            Self::Protocol(protocol) => protocol.fmt(f),
            Self::Host(host) => write!(f, "Host {host}"),
            Self::Timeout(timeout) => write!(f, "a timeout of {}", seconds(*timeout)),
            Self::Header(header) if header.is_user_agent() => f.write_str("the probe's user agent"),
            Self::Header(header) => write!(f, "the header {}", header.name),
            Self::Accept(status) => write!(f, "{status} as a passing status"),
        }
    }
}

impl Variation {
    /// What is changed, without its value.
    pub fn subject(&self) -> &str {
        match self {
            Self::Path(_) => "path",
            Self::Port(_) => "port",
            Self::Protocol(_) => "protocol",
            Self::Host(_) => "Host",
            Self::Timeout(_) => "timeout",
            Self::Header(header) => &header.name,
            Self::Accept(_) => "statuses",
        }
    }
}

//! A request as one or more lines have described it so far.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use probelens_parsers::time::LogTime;
use probelens_parsers::{self as parsers, Fingerprint, PlainRequest, ProtocolError, Request};

use crate::model::observation::{
    Clue, Endpoint, Mismatch, Observation, Outcome, Recognition, RequestPath, RuledOut, Sender,
    Silence, Vantage,
};
use crate::model::probers::{Prober, Probers};

/// nginx's own code for plain HTTP on a TLS port.
const HTTP_TO_HTTPS: u16 = 497;

/// Who a request's user agent says sent it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Client {
    Checker(&'static Prober),
    Other,
    /// The log does not say.
    Unnamed,
}

#[derive(Debug, Clone)]
pub struct LoggedRequest {
    pub client: Client,
    pub method: Option<&'static str>,
    pub path: Option<RequestPath>,
    pub outcome: Outcome,
    pub source: Option<IpAddr>,
    pub is_relayed: bool,
    pub is_host_refused: bool,
    pub is_aborted: bool,
    pub time: Option<LogTime>,
    pub duration: Option<Duration>,
    pub id: Option<Fingerprint>,
    pub thread: Option<Fingerprint>,
    pub shape: Fingerprint,
}

impl LoggedRequest {
    pub fn of_request(request: &Request<'_>, probers: &Probers) -> Self {
        let client =
            |agent: &str| probers.by_agent(agent.as_bytes()).map_or(Client::Other, Client::Checker);
        Self {
            client: request.agent.as_deref().map_or(Client::Unnamed, client),
            method: request.method,
            path: request.target.as_deref().map(RequestPath::of_text),
            outcome: match request.status {
                None => Outcome::NotLogged,
                Some(0) => Outcome::NoAnswer(Silence::Closed),
                Some(HTTP_TO_HTTPS) => Outcome::Protocol(Mismatch::PlainToTls),
                Some(status) => Outcome::Status(status),
            },
            source: request.source,
            is_relayed: request.is_relayed,
            is_host_refused: false,
            is_aborted: request.is_aborted,
            time: request.time,
            duration: request.duration,
            id: request.id,
            thread: request.thread,
            shape: request.shape,
        }
    }

    pub fn of_error(error: &ProtocolError, probers: &Probers) -> Self {
        let request = Request {
            source: error.source,
            time: error.time,
            shape: error.shape,
            ..Request::default()
        };
        let outcome = match error.mismatch {
            Some(parsers::Mismatch::PlainToTls) => Outcome::Protocol(Mismatch::PlainToTls),
            Some(parsers::Mismatch::TlsToPlain) => Outcome::Protocol(Mismatch::TlsToPlain),
            None => Outcome::Status(400),
        };
        Self { outcome, ..Self::of_request(&request, probers) }
    }

    pub fn is_error(&self) -> bool {
        matches!(self.outcome, Outcome::Protocol(_))
    }

    /// Also true where the two times cannot be compared.
    pub fn is_within(&self, other: &Self, seconds: i64) -> bool {
        self.time.zip(other.time).is_none_or(|(a, b)| {
            a.has_zone != b.has_zone || (a.at.as_second() - b.at.as_second()).abs() <= seconds
        })
    }

    /// Adds what another line says of the same request.
    pub fn absorb(&mut self, other: Self) {
        if self.client == Client::Unnamed {
            self.client = other.client;
        }
        if self.outcome == Outcome::NotLogged {
            self.outcome = other.outcome;
        }
        // Behind a proxy in the same container, the app sees only the proxy.
        if self.source.is_none_or(|source| source.is_loopback()) {
            self.source = other.source.or(self.source);
        }
        self.method = self.method.or(other.method);
        self.path = self.path.take().or(other.path);
        self.is_relayed |= other.is_relayed;
        self.is_host_refused |= other.is_host_refused;
        self.is_aborted |= other.is_aborted;
        self.time = self.time.or(other.time);
        self.duration = self.duration.or(other.duration);
    }

    /// Whether it is a check, or nothing in it rules that out.
    pub fn may_be_check(&self) -> bool {
        self.ruled_out().is_none()
    }

    fn ruled_out(&self) -> Option<RuledOut> {
        match self.client {
            Client::Checker(_) => None,
            Client::Other => Some(RuledOut::OtherAgent),
            Client::Unnamed if self.is_relayed => Some(RuledOut::Relayed),
            Client::Unnamed if matches!(self.method, None | Some("GET" | "HEAD")) => None,
            Client::Unnamed => Some(RuledOut::Method),
        }
    }

    pub fn into_observation(self, probers: &Probers, container: Option<Arc<str>>) -> Observation {
        let sender = match self.client {
            Client::Checker(prober) => Some(Sender { prober, evidence: Recognition::UserAgent }),
            _ if self.may_be_check() => self.source.and_then(|source| sender_at(source, probers)),
            _ => None,
        };
        let clue = if self.is_host_refused {
            Some(Clue::HostRefused)
        } else if self.is_aborted {
            Some(Clue::Aborted)
        } else {
            None
        };
        Observation {
            sender,
            // A complaint of the wrong protocol is never ruled out, since it does not depend on
            // what the client says of itself.
            ruled_out: if self.is_error() { None } else { self.ruled_out() },
            method: self.method.and_then(|method| Method::from_bytes(method.as_bytes()).ok()),
            path: self.path,
            clue,
            source: self.source,
            time: self.time.map(|time| time.at),
            duration: self.duration,
            endpoint: Endpoint { container, port: None },
            ..Observation::new(Vantage::Log, self.outcome)
        }
    }
}

/// Whether a status says nothing of a wrong protocol, so that no complaint can be about its
/// request.
#[inline]
pub fn is_plain_status(status: u16) -> bool {
    !matches!(status, 400 | HTTP_TO_HTTPS)
}

/// What a [`LoggedRequest`] would come to, for a request that [`is_plain_status`].
#[inline(always)]
pub fn observation_of(
    request: &PlainRequest<'_>,
    probers: &Probers,
    container: &Option<Arc<str>>,
) -> Observation {
    let source = request.source;
    let path = RequestPath::of_text(request.target);
    let mut observation = Observation {
        sender: source.and_then(|source| sender_at(source, probers)),
        method: Some(Method::GET),
        path: Some(path),
        outcome: Outcome::Status(request.status),
        clue: None,
        source,
        time: request.time.map(|time| time.at),
        duration: request.duration,
        endpoint: Endpoint { container: container.clone(), port: None },
        vantage: Vantage::Log,
        ruled_out: None,
    };
    // Overwriting the method is quicker than choosing between the two constants, which the compiler
    // would copy into place.
    if request.is_head {
        observation.method = Some(Method::HEAD);
    }
    observation
}

#[inline]
fn sender_at(source: IpAddr, probers: &Probers) -> Option<Sender> {
    probers.by_address(source).map(|prober| Sender { prober, evidence: Recognition::Address })
}

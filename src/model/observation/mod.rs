//! What every source of evidence produces, and all that the verdict knows of traffic.

mod criteria;
mod outcome;
mod path;
mod target;

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use serde::Serialize;

pub use criteria::PassCriteria;
pub use outcome::{Clue, Mismatch, Outcome, Silence, Unread};
pub use path::RequestPath;
pub use target::PodName;

use crate::model::probers::Prober;

/// One request that is, or may be, a health check.
#[derive(Debug, Clone, PartialEq)]
pub struct Observation {
    /// `None` where nothing in this one request says who sent it.
    pub sender: Option<Sender>,
    pub method: Option<Method>,
    pub path: Option<RequestPath>,
    pub outcome: Outcome,
    pub clue: Option<Clue>,
    pub source: Option<IpAddr>,
    /// The time that the source states, if it states one.
    pub time: Option<Timestamp>,
    pub duration: Option<Duration>,
    pub endpoint: Endpoint,
    pub vantage: Vantage,
    /// Set on a request that cannot be a check. Sources deliver those only when asked to.
    pub ruled_out: Option<RuledOut>,
}

/// What shows at once that a request is no check.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RuledOut {
    /// Its user agent is no checker's, or it has none in a format that logs them.
    OtherAgent,
    /// It has a referer, or was forwarded for another client.
    Relayed,
    Method,
}

impl Observation {
    /// An observation of which only the outcome is known so far.
    pub fn new(vantage: Vantage, outcome: Outcome) -> Self {
        Self {
            sender: None,
            method: None,
            path: None,
            outcome,
            clue: None,
            source: None,
            time: None,
            duration: None,
            endpoint: Endpoint::default(),
            vantage,
            ruled_out: None,
        }
    }
}

/// When `run` takes an observation to have happened.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arrival {
    Now,
    Earlier(Timestamp),
}

/// Who is thought to have sent a request, and why.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Sender {
    pub prober: &'static Prober,
    pub evidence: Recognition,
}

/// How a checker was recognised, strongest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Recognition {
    UserAgent,
    /// It came from the checker's address range. So do users, so this alone proves nothing.
    Address,
    /// It asks, at a steady rate, for the path that the readiness probe is known to use.
    ReadinessPath,
    /// It recurs like a checker, and nothing more is known.
    Rhythm,
    /// It recurs like a checker, but so would open browser tabs. No finding rests on it.
    Guess,
}

/// The part of a pod that answered.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Endpoint {
    pub container: Option<Arc<str>>,
    pub port: Option<u16>,
}

/// Where a request was seen from, the most trusted first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Vantage {
    /// By the proxy, or by asking the app.
    Wire,
    /// In packets that were read from the side.
    Capture,
    Log,
}

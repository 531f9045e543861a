//! A load balancer's own log of requests and checks, and what its errors come to.
//!
//! [`LbLog`] counts entries by backend, pod and reason, in any order and in bounded memory.
//! [`BackendLog::errors`] then tells the causes apart. No URL and no user's address is ever read.

mod causes;
mod tally;

use std::borrow::Cow;
use std::net::IpAddr;

pub use causes::{Cause, ErrorGroup, PresentPods};
use jiff::Timestamp;
pub use tally::{BackendLog, LbLog, MAX_BACKENDS, Tally};

use super::probers::Provider;

/// How long Google reuses a connection to a backend. It cannot be changed.
pub const GOOGLE_IDLE_SECONDS: i64 = 600;

/// The same of an ALB, unless an attribute sets it.
pub const ALB_IDLE_SECONDS: i64 = 60;

#[derive(Debug, Clone, PartialEq)]
pub struct Entry<'a> {
    pub provider: Provider,
    /// The cloud's name for it. Empty if the entry has none.
    pub backend: Cow<'a, str>,
    pub time: Option<Timestamp>,
    /// The pod or node that was chosen.
    pub address: Option<IpAddr>,
    pub event: Event,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Event {
    Served,
    CheckPassed,
    Failed(Reason),
}

/// Why a request or a check failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reason {
    pub kind: Kind,
    /// The log's own word for it where that is known, and never text from the log.
    pub name: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// There was no healthy pod to choose.
    NoPod,
    NoConnection,
    /// The connection was closed unanswered, as soon as the request was sent.
    ClosedAtOnce,
    /// It was closed while the app worked on the request, or in the middle of its answer.
    ClosedLater,
    Timeout,
    /// The load balancer could not use the answer.
    BadAnswer,
    /// The app answered with a 5xx.
    App,
    /// A fault of the load balancer itself, or a reason that is not known.
    Other,
    /// It is a health check that failed, and no user's request.
    Check,
}

impl Kind {
    /// A race with an idle connection's close takes one round trip.
    pub fn closed_after(seconds: Option<f64>) -> Self {
        if seconds.is_some_and(|seconds| seconds >= 1.0) {
            Self::ClosedLater
        } else {
            Self::ClosedAtOnce
        }
    }
}

//! What a request got. No body and no header's value is kept.

use std::time::Duration;

use crate::model::observation::{Clue, Outcome, Silence};
use crate::model::phrases::seconds;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer {
    pub outcome: Outcome,
    pub clue: Option<Clue>,
    pub elapsed: Duration,
    /// How much of `elapsed` a port-forward may have added. A real checker has no such delay.
    pub transit: Duration,
    /// Where the redirects that were followed led, as a URL without its query.
    pub followed_to: Option<String>,
    /// The connection opened, and no TLS handshake came of it.
    pub failed_handshake: bool,
    pub lacks_expected_text: bool,
    /// The status of a gRPC call that failed, such as 12 where there is no health service.
    pub grpc_error: Option<u8>,
    /// It came through a port-forward, and so from the pod's loopback address.
    pub is_from_loopback: bool,
    pub reuse: Option<super::Reuse>,
    /// Set where a server name was asked for.
    pub certificate: Option<Certificate>,
}

/// What a pod's certificate shows, with no root to verify it by.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Certificate {
    pub is_self_signed: bool,
    /// It lists names, and the one that was asked for is not among them.
    pub is_for_other_names: bool,
}

impl Answer {
    pub fn new(outcome: Outcome, elapsed: Duration) -> Self {
        Self {
            outcome,
            clue: None,
            elapsed,
            transit: Duration::ZERO,
            followed_to: None,
            failed_handshake: false,
            lacks_expected_text: false,
            grpc_error: None,
            is_from_loopback: false,
            reuse: None,
            certificate: None,
        }
    }

    /// "404 Not Found", or "200 OK after 2.1 s, past its timeout of 1 s".
    pub fn describe(&self, timeout: Duration) -> String {
        /// The status of a gRPC call to a server that has no health service.
        const GRPC_UNIMPLEMENTED: u8 = 12;

        let mut text = match self.grpc_error {
            _ if self.timed_out() => return format!("no answer in {} s", self.elapsed.as_secs()),
            Some(GRPC_UNIMPLEMENTED) => "no gRPC health service".to_owned(),
            Some(status) => format!("gRPC status {status}"),
            None => self.outcome.to_string(),
        };
        if self.followed_to.is_some() {
            text += ", after a redirect";
        }
        if self.lacks_expected_text {
            text += ", without the expected text";
        }
        if self.is_later_than(timeout) {
            text += &format!(
                " after {}, past its timeout of {}",
                seconds(self.elapsed),
                seconds(timeout)
            );
        }
        text
    }

    /// Whether an app that tells its callers apart could have given it to probelens alone.
    pub fn may_depend_on_caller(&self) -> bool {
        matches!(self.outcome, Outcome::Status(300..500) | Outcome::NoAnswer(Silence::Closed))
    }

    pub fn is_later_than(&self, timeout: Duration) -> bool {
        self.elapsed.saturating_sub(self.transit) > timeout
    }

    /// Whether it came after the timeout, through a route so slow that the app may or may not be
    /// too.
    pub fn may_be_later_than(&self, timeout: Duration) -> bool {
        /// A delay this short is put down to the port-forward.
        const USUAL_TRANSIT: Duration = Duration::from_millis(500);
        self.elapsed.saturating_sub(USUAL_TRANSIT) > timeout && !self.is_later_than(timeout)
    }

    pub fn timed_out(&self) -> bool {
        self.outcome == Outcome::NoAnswer(Silence::GaveUp)
    }

    pub fn was_refused(&self) -> bool {
        self.outcome == Outcome::NoAnswer(Silence::Refused)
    }

    /// Whether the app itself is down, or says that it cannot serve.
    pub fn is_app_fault(&self) -> bool {
        match self.outcome {
            Outcome::Status(status) => status >= 500,
            Outcome::Grpc { serving } => !serving && self.grpc_error.is_none(),
            Outcome::NoAnswer(Silence::Refused | Silence::RedirectLoop) => true,
            Outcome::NoAnswer(Silence::GaveUp) => !self.failed_handshake,
            _ => false,
        }
    }
}

/// Why a request did not reach the pod. It says nothing about the app.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Obstacle {
    #[error("RBAC does not allow pods/{0}")]
    Forbidden(&'static str),
    /// A NetworkPolicy may keep probelens out and still admit the checkers.
    #[error("the connection to the pod was dropped")]
    Dropped,
    /// The request cannot be written as a request.
    #[error("its path or one of its headers is not valid in HTTP")]
    Malformed,
    /// The kubelet and the load balancers know older ciphers and versions than rustls does.
    #[error(
        "it has no TLS version or cipher in common with probelens, or has no default certificate"
    )]
    NoCommonTls,
    #[error("{0}")]
    Unreachable(String),
}

//! Why a finding from traffic holds, as data. `render/` puts it into words.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;

use super::observation::{Clue, Mismatch, Outcome, RequestPath};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TrafficCause {
    /// The check fails, and `probe` is how readiness fares beside it.
    Fails {
        outcome: Outcome,
        clue: Option<Clue>,
        probe: ProbeResult,
    },
    /// The check asks for a path that readiness does not.
    OtherPath,
    /// The check asks this container for another's readiness path. Its own is `probed`.
    OtherContainer {
        container: Arc<str>,
        probed: RequestPath,
    },
    WrongProtocol(Mismatch),
    /// The check keeps changing between pass and fail. It last failed so, for that checker.
    Flaps {
        outcome: Outcome,
        source: Option<IpAddr>,
    },
    PassesWhileUnready,
    /// A good answer came too late. `took` is `None` if the app only logged it as aborted.
    Slow {
        outcome: Outcome,
        took: Option<Duration>,
    },
    NotListening(NotListening),
    Silent(Absence),
}

/// How the readiness probe fares beside a check that fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProbeResult {
    NotSeen,
    Fails,
    /// The pod is ready, and the kubelet was not seen on the check's path.
    PassesElsewhere,
    /// It gets the same answer on the same path, and accepts it.
    AcceptsSameAnswer,
    FollowsRedirect,
    /// It gets this other answer on the same path.
    Gets(Outcome),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NotListening {
    LocalhostOnly,
    Refused,
    Dropped,
}

impl NotListening {
    /// The finding's `reason` in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::LocalhostOnly => "localhost-only",
            Self::Refused => "refused",
            Self::Dropped => "dropped",
        }
    }
}

/// In what way a load balancer's check is missing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Absence {
    /// None arrives, and nothing shows yet that one should have.
    NotProved,
    Stopped,
    /// One is expected, and the kubelet has been seen for this long without it.
    NeverCame(SignedDuration),
}

/// Something to know before a fix is applied, without which the check would still fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TrafficCaution {
    /// The new path gives this answer now.
    PathFails(Outcome),
    /// The new path redirects. The kubelet follows that, and the load balancer will not.
    PathRedirects,
    /// The readiness probe uses another port than the check.
    OtherPort { probed: u16, checked: u16 },
    /// The check's answer is the one that apps give to a Host header that they do not allow.
    HostMayBeRefused,
}

//! What is seen to be wrong with one check of one pod, before any rule has named it.
//!
//! The tracker measures symptoms in traffic, and asking a pod gives them too. They are plain data,
//! so an agent's `/status` carries them to `watch` as they are.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::observation::{Clue, Mismatch, PassCriteria, RequestPath};
use super::probers::Prober;
use crate::model::observation::{Outcome, Silence};
use crate::model::protocol::Protocol;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Symptom {
    /// The checker, and what it was taken to accept.
    pub criteria: PassCriteria,
    /// `None` for a check that has no path, or that fails before its request.
    pub path: Option<RequestPath>,
    /// The port of the pod that is checked, where the source shows it.
    pub port: Option<u16>,
    /// Sorted.
    pub readiness_paths: Vec<RequestPath>,
    pub sign: Sign,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sign {
    CannotConnect(NotListening),
    OtherProtocol {
        sent: Protocol,
        spoken: Protocol,
    },
    /// A good answer came too late, or none came. `took` is `None` where it is not known when.
    Late {
        outcome: Outcome,
        took: Option<Duration>,
    },
    /// The check passes only with these headers of the readiness probe, which it cannot send.
    LacksHeaders {
        outcome: Outcome,
        names: Vec<String>,
    },
    BadAnswer(BadAnswer),
    /// The check asks for a path that readiness does not.
    OtherPath(BetterPath),
    /// The check asks this container for another's readiness path. Its own is `probed`.
    OtherContainer {
        container: Arc<str>,
        probed: RequestPath,
    },
    /// The check keeps changing between pass and fail. It last failed so, for that checker.
    Flaps {
        outcome: Outcome,
        source: Option<IpAddr>,
    },
    /// `probed` is the path on which readiness fails, if it is known.
    PassesWhileUnready {
        probed: Option<RequestPath>,
    },
    /// The pod has been told to stop, and its app has gone while checks still come.
    RefusesWhileStopping,
    Silent {
        absence: Absence,
        is_expected: bool,
        is_unready: bool,
    },
}

/// An answer that fails the check, again and again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BadAnswer {
    pub outcome: Outcome,
    pub clue: Option<Clue>,
    /// The rule that is really in force may accept it.
    pub may_be_accepted: bool,
    pub probe: ProbeResult,
    /// Set where the check is shown to ask for a path that is not readiness's.
    pub better_path: Option<BetterPath>,
}

/// The path that the check should ask for, and what would keep it from passing there.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BetterPath {
    /// `None` where only the user knows.
    pub path: Option<RequestPath>,
    /// What it answers now, if that would fail the check.
    pub fails_with: Option<Outcome>,
    /// The readiness probe's port, if that is not the checked one.
    pub other_port: Option<u16>,
    /// The check's present answer is the one that apps give to a Host that they do not allow.
    pub may_refuse_host: bool,
}

/// How the readiness probe fares beside a check that fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NotListening {
    LocalhostOnly,
    Refused,
    Dropped,
}

/// In what way a load balancer's check is missing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Absence {
    /// None arrives, and nothing shows yet that one should have.
    NotProved,
    Stopped,
    /// One is expected, and the kubelet has been seen for this long without it.
    NeverCame(SignedDuration),
}

impl Symptom {
    pub fn checker(&self) -> &'static Prober {
        self.criteria.prober
    }

    /// The path for a sentence.
    pub fn path_or_port(&self) -> &str {
        self.path.as_ref().map_or("the port", RequestPath::as_str)
    }
}

impl Sign {
    pub fn of_mismatch(mismatch: Mismatch) -> Self {
        let (sent, spoken) = match mismatch {
            Mismatch::PlainToTls => (Protocol::Http, Protocol::Https),
            Mismatch::TlsToPlain => (Protocol::Https, Protocol::Http),
            Mismatch::NoHttp2 => (Protocol::Http2, Protocol::Https),
        };
        Self::OtherProtocol { sent, spoken }
    }

    /// How the check ends, if the sign is that it arrives and fails.
    pub fn outcome(&self) -> Option<Outcome> {
        Some(match *self {
            Self::CannotConnect(NotListening::Dropped) => Outcome::NoAnswer(Silence::Dropped),
            Self::CannotConnect(_) => Outcome::NoAnswer(Silence::Refused),
            Self::OtherProtocol { sent: Protocol::Http, .. } => {
                Outcome::Protocol(Mismatch::PlainToTls)
            }
            Self::OtherProtocol { spoken: Protocol::Https, .. } => {
                Outcome::Protocol(Mismatch::NoHttp2)
            }
            Self::OtherProtocol { .. } => Outcome::Protocol(Mismatch::TlsToPlain),
            Self::Late { .. } => Outcome::NoAnswer(Silence::GaveUp),
            Self::LacksHeaders { outcome, .. } | Self::BadAnswer(BadAnswer { outcome, .. }) => {
                outcome
            }
            _ => return None,
        })
    }
}

impl ProbeResult {
    pub fn passes(self) -> bool {
        !matches!(self, Self::NotSeen | Self::Fails)
    }
}

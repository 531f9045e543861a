//! What to ask a backend's pods, and what their answers mean behind any load balancer.
//!
//! `inquiry` turns a prediction into questions, and `rules` turns the answers into problems. An
//! answer is probelens's own and not the load balancer's, so it never outweighs real traffic or the
//! load balancer's word.

mod doubt;
mod inquiry;
mod remedy;
pub mod rules;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use doubt::Doubt;

use super::{BackendId, fixes};
use crate::model::cause::NotListening;
use crate::model::findings::{Kind, config, traffic};
use crate::model::intent::AppChange;
use crate::model::observation::RequestPath;
use crate::model::probing::{Answer, Failure, Question, Variation};

/// A cause that asking the pods has shown.
#[derive(Debug, Clone)]
pub enum Cause {
    Fails(Box<FailedCheck>),
    /// The predicted check passes, `/` does not, and the load balancer reports a failure.
    LikelyStale {
        path: RequestPath,
        root: Answer,
    },
    /// The live check fails where the predicted one passes, for a difference in Host or timeout.
    LiveCheckFails {
        answer: Answer,
        timeout: Duration,
    },
    /// The probe passes through a port-forward, and the kubelet's is refused.
    LocalhostOnly {
        pod: String,
        port: u16,
    },
}

#[derive(Debug, Clone)]
pub struct FailedCheck {
    pub kind: &'static Kind,
    pub pod: String,
    pub question: Question,
    pub answer: Answer,
    pub failure: Failure,
    /// Another pod of the backend passes.
    pub passes_elsewhere: bool,
    pub doubt: Option<Doubt>,
    pub is_port_forward: bool,
}

#[derive(Debug, Clone)]
pub enum Advice {
    /// `is_guess` is set where the path was found by trying.
    ChangeCheck {
        changes: Vec<Variation>,
        is_guess: bool,
        answers_any_path: bool,
    },
    /// `is_alternative` is set where a manifest mends the check too.
    ChangeApp {
        change: AppChange,
        question: Question,
        is_alternative: bool,
    },
    /// The serving port is closed, and this other one answers.
    OtherPortAnswers(u16),
    /// The pods pass, so what is left lies between them and the load balancer.
    SuspectNetwork {
        is_port_forward: bool,
        has_read_cloud: bool,
        can_read_cloud: bool,
    },
    AskThePods,
    /// The path is worth setting even though nothing shows that the check is stale.
    RuleOutStaleCheck,
    /// Whether the pods pass the check that the fix leaves.
    Proof(bool),
}

impl Cause {
    pub fn kind(&self) -> &'static Kind {
        match self {
            Self::Fails(failed) => failed.kind,
            Self::LikelyStale { .. } | Self::LiveCheckFails { .. } => &config::STALE_CHECK,
            Self::LocalhostOnly { .. } => &traffic::NOT_LISTENING,
        }
    }

    pub fn reason(&self) -> Option<&'static str> {
        match self {
            Self::Fails(failed) if *failed.kind == traffic::NOT_LISTENING => {
                Some(NotListening::Refused.name())
            }
            Self::Fails(_) | Self::LiveCheckFails { .. } => None,
            Self::LikelyStale { .. } => Some("likely"),
            Self::LocalhostOnly { .. } => Some(NotListening::LocalhostOnly.name()),
        }
    }

    /// Whether it leaves open if the backend is healthy.
    pub fn is_unsettled(&self) -> bool {
        let Self::Fails(failed) = self else { return false };
        failed.doubt.is_some_and(|doubt| doubt != Doubt::SeenToPass)
    }
}

/// The value of [`Inquiry::backend`](crate::model::probing::Inquiry::backend) for a backend.
pub fn key_of(backend: &BackendId) -> String {
    format!("{backend} {}", backend.controller)
}

impl From<Cause> for super::Cause {
    fn from(cause: Cause) -> Self {
        Self::Asked(cause)
    }
}

impl From<Advice> for fixes::Advice {
    fn from(advice: Advice) -> Self {
        Self::Asked(advice)
    }
}

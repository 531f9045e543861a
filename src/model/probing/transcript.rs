//! The record of what one pod was asked, and what it answered.

use std::time::Duration;

use super::replay::{Pending, Replay};
use super::{Answer, Conclusion, Failure, Inquiry, Obstacle, Question, Variation, search};

/// Why a question is asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Purpose {
    /// It is the predicted check.
    Check,
    /// It is the readiness probe.
    Probe,
    /// It is the check at `/`, where an older one may still point.
    Root,
    /// It is the check that exists, which differs from the predicted one.
    Live,
    /// It is the check with something changed.
    Variation,
    /// It asks for a path that cannot exist, to see whether a 200 means anything.
    Control,
}

/// A question that is about to be asked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Attempt {
    pub purpose: Purpose,
    pub question: Question,
    /// How it differs from the predicted check.
    pub changes: Vec<Variation>,
    /// How long probelens waits, which may be longer or shorter than the checker would.
    pub wait: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exchange {
    pub attempt: Attempt,
    pub result: Result<Answer, Obstacle>,
}

impl Exchange {
    pub fn answer(&self) -> Option<&Answer> {
        self.result.as_ref().ok()
    }

    pub fn passes(&self) -> Option<bool> {
        self.attempt.question.passes(self.answer()?)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum NextStep {
    /// These are to be asked together, and their exchanges added to the transcript.
    Ask(Vec<Attempt>),
    Done(Conclusion),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Transcript {
    pub inquiry: Inquiry,
    /// The questions arrived on the pod's loopback address, so no firewall or policy saw them.
    pub is_port_forward: bool,
    /// The kubelet's latest Event says that its probe was refused at the pod's address.
    pub is_kubelet_refused: bool,
    /// In the order of asking.
    pub exchanges: Vec<Exchange>,
}

impl Transcript {
    pub fn new(inquiry: Inquiry) -> Self {
        Self { inquiry, is_port_forward: false, is_kubelet_refused: false, exchanges: Vec::new() }
    }

    pub fn next(&self) -> NextStep {
        match search::run(&Replay::new(self)) {
            Ok(conclusion) => NextStep::Done(conclusion),
            Err(Pending(attempts)) => NextStep::Ask(attempts),
        }
    }

    pub fn conclusion(&self) -> Conclusion {
        match self.next() {
            NextStep::Done(conclusion) => conclusion,
            NextStep::Ask(_) => Conclusion::Unknown,
        }
    }

    pub fn failure(&self) -> Option<Failure> {
        match self.conclusion() {
            Conclusion::Fails(failure) => Some(failure),
            Conclusion::Passes | Conclusion::Unknown => None,
        }
    }

    pub fn exchange(&self, purpose: Purpose) -> Option<&Exchange> {
        self.exchanges.iter().find(|exchange| exchange.attempt.purpose == purpose)
    }

    pub fn answer(&self, purpose: Purpose) -> Option<&Answer> {
        self.exchange(purpose)?.answer()
    }

    /// Whether the readiness probe got an answer that the kubelet accepts, however late.
    pub fn is_probe_accepted(&self) -> bool {
        let asked = self.inquiry.probe.as_ref().zip(self.answer(Purpose::Probe));
        asked.is_some_and(|(probe, answer)| probe.accepts(answer))
    }

    /// What kept the predicted check from the pod.
    pub fn obstacle(&self) -> Option<&Obstacle> {
        self.exchange(Purpose::Check)?.result.as_ref().err()
    }

    /// Whether a checker that asks `question` was seen to pass. `None` if it was not asked.
    /// A late answer is asked for twice, and the better result counts.
    pub fn passes(&self, question: &Question) -> Option<bool> {
        self.exchanges
            .iter()
            .filter(|exchange| exchange.attempt.question.is_same_request(question))
            .filter_map(|exchange| question.passes(exchange.answer()?))
            .max()
    }
}

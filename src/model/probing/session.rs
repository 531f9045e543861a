//! Lets the search read as if it asked questions, while it only looks them up in a transcript.
//!
//! The search runs again from its start after every answer. It stops at the first question that
//! has none yet, and that is the next one to ask. The limits on number and time live here, so no
//! branch of the search can exceed them.

use std::time::Duration;

use super::{Answer, Attempt, Exchange, Inquiry, Purpose, Question, Transcript, Variation};

/// The most that one pod is asked. Redirects that the kubelet would follow come on top.
pub const MAX_QUESTIONS: usize = 20;

/// What a variation gets beyond twice the slowest answer so far.
const VARIATION_WAIT: Duration = Duration::from_secs(2);
/// What a question gets once another has gone unanswered.
const WAIT_AFTER_TIMEOUT: Duration = Duration::from_secs(1);

/// The questions without whose answers the search cannot go on.
pub(super) struct Unasked(pub Vec<Attempt>);

pub(super) struct Session<'a> {
    pub transcript: &'a Transcript,
    pub inquiry: &'a Inquiry,
}

impl<'a> Session<'a> {
    pub fn new(transcript: &'a Transcript) -> Self {
        Self { transcript, inquiry: &transcript.inquiry }
    }

    /// Asks the check and the probe together, so that a pod that hangs costs one wait. All later
    /// questions go one by one, because a queue in the app would make its answers look slow.
    pub fn open(&self) -> Result<(), Unasked> {
        if !self.transcript.exchanges.is_empty() {
            return Ok(());
        }
        let check = &self.inquiry.check;
        let probe = self.inquiry.probe.as_ref();
        let longest = check.timeout.max(probe.map_or(Duration::ZERO, |probe| probe.timeout));
        let attempt = |purpose, question: &Question, wait: Duration| Attempt {
            purpose,
            question: question.clone(),
            changes: Vec::new(),
            wait: wait.max(self.inquiry.min_wait).min(self.inquiry.max_wait),
        };
        let mut attempts = vec![attempt(Purpose::Check, check, longest)];
        attempts.extend(probe.map(|probe| attempt(Purpose::Probe, probe, probe.timeout)));
        Err(Unasked(attempts))
    }

    /// The answer to the check with these changes. `None` if it could not be had.
    pub fn ask(
        &self,
        purpose: Purpose,
        changes: &[Variation],
    ) -> Result<Option<&'a Answer>, Unasked> {
        self.ask_exactly(purpose, self.inquiry.check.with(changes), changes)
    }

    /// The same for a question that `changes` may describe only in part.
    pub fn ask_exactly(
        &self,
        purpose: Purpose,
        question: Question,
        changes: &[Variation],
    ) -> Result<Option<&'a Answer>, Unasked> {
        let exchanges = &self.transcript.exchanges;
        if let Some(known) = exchanges.iter().find(|known| known.attempt.question == question) {
            return Ok(known.answer());
        }
        // The last question is kept for the control, without which a guess would claim too much.
        let limit = if purpose == Purpose::Control { MAX_QUESTIONS } else { MAX_QUESTIONS - 1 };
        let later_losses = exchanges.iter().filter(|it| is_lost(it) && !is_opening(it)).count();
        let lost_opening = exchanges.iter().any(|it| is_lost(it) && is_opening(it));
        if exchanges.len() >= limit || later_losses + usize::from(lost_opening) >= 2 {
            return Ok(None);
        }
        let answered = exchanges.iter().filter_map(Exchange::answer).filter(|it| !it.timed_out());
        let slowest = answered.map(|answer| answer.elapsed).max().unwrap_or_default();
        let base = if lost_opening { WAIT_AFTER_TIMEOUT } else { VARIATION_WAIT };
        let wait = (base + 2 * slowest).min(self.inquiry.max_wait);
        Err(Unasked(vec![Attempt { purpose, question, changes: changes.to_vec(), wait }]))
    }
}

fn is_opening(exchange: &Exchange) -> bool {
    matches!(exchange.attempt.purpose, Purpose::Check | Purpose::Probe)
}

/// Whether time may have been spent on it for nothing.
fn is_lost(exchange: &Exchange) -> bool {
    exchange.answer().is_none_or(Answer::timed_out)
}

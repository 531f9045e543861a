//! Lets the search read as if it asked questions, while it only looks them up in a transcript.
//!
//! The search runs again from its start after every answer. It stops at the first question that
//! has none yet, and that is the next one to ask. The limits on number and time live here, so no
//! branch of the search can exceed them.

use std::time::Duration;

use super::{Answer, Attempt, Exchange, Inquiry, Purpose, Question, Transcript, Variation};

/// The most that one pod is asked. Redirects that the kubelet would follow come on top.
pub const MAX_QUESTIONS: usize = 20;

/// A variation is awaited for this long, plus twice the slowest answer so far.
const VARIATION_WAIT: Duration = Duration::from_secs(2);
/// The same once the check or the probe has gone unanswered.
const WAIT_AFTER_TIMEOUT: Duration = Duration::from_secs(1);
/// The asking stops after this many waits that ended with no answer.
const MAX_WASTED_WAITS: usize = 2;

/// The questions without whose answers the search cannot go on.
pub(super) struct Pending(pub Vec<Attempt>);

pub(super) struct Replay<'a> {
    pub transcript: &'a Transcript,
    pub inquiry: &'a Inquiry,
}

impl<'a> Replay<'a> {
    pub fn new(transcript: &'a Transcript) -> Self {
        Self { transcript, inquiry: &transcript.inquiry }
    }

    /// Asks the check and the probe together, so that a pod that hangs costs one wait. All later
    /// questions go one by one, because a queue in the app would make its answers look slow.
    pub fn ask_check_and_probe(&self) -> Result<(), Pending> {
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
        Err(Pending(attempts))
    }

    /// The answer to the check with these changes. `None` if it could not be had.
    pub fn ask(
        &self,
        purpose: Purpose,
        changes: &[Variation],
    ) -> Result<Option<&'a Answer>, Pending> {
        self.ask_exactly(purpose, self.inquiry.check.with(changes), changes)
    }

    /// The same for a question that `changes` may describe only in part.
    pub fn ask_exactly(
        &self,
        purpose: Purpose,
        question: Question,
        changes: &[Variation],
    ) -> Result<Option<&'a Answer>, Pending> {
        let exchanges = &self.transcript.exchanges;
        if let Some(known) = exchanges.iter().find(|known| known.attempt.question == question) {
            return Ok(known.answer());
        }
        // The last question is kept for the control, without which a guess would claim too much.
        let limit = if purpose == Purpose::Control { MAX_QUESTIONS } else { MAX_QUESTIONS - 1 };
        // The check and the probe are asked together, so they waste one wait between them.
        let unanswered = || exchanges.iter().filter(|exchange| is_unanswered(exchange));
        let is_first_wait_wasted = unanswered().any(is_check_or_probe);
        let wasted_waits = usize::from(is_first_wait_wasted)
            + unanswered().filter(|exchange| !is_check_or_probe(exchange)).count();
        if exchanges.len() >= limit || wasted_waits >= MAX_WASTED_WAITS {
            return Ok(None);
        }
        let answered = exchanges.iter().filter_map(Exchange::answer).filter(|it| !it.timed_out());
        let slowest = answered.map(|answer| answer.elapsed).max().unwrap_or_default();
        let base = if is_first_wait_wasted { WAIT_AFTER_TIMEOUT } else { VARIATION_WAIT };
        let wait = (base + 2 * slowest).min(self.inquiry.max_wait);
        Err(Pending(vec![Attempt { purpose, question, changes: changes.to_vec(), wait }]))
    }
}

fn is_check_or_probe(exchange: &Exchange) -> bool {
    matches!(exchange.attempt.purpose, Purpose::Check | Purpose::Probe)
}

fn is_unanswered(exchange: &Exchange) -> bool {
    exchange.answer().is_none_or(Answer::timed_out)
}

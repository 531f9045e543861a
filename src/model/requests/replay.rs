//! Lets the search read as if it asked requests, while it only looks them up in a transcript.
//!
//! The search runs again from its start after every answer. It stops at the first request that
//! has none yet, and that is the next one to ask. The limits on number and time live here, so no
//! branch of the search can exceed them.

use std::time::Duration;

use super::{Answer, Attempt, Exchange, Purpose, Request, RequestPlan, Transcript, Variation};

/// The most that one pod is asked. Redirects that the kubelet would follow come on top.
pub const MAX_REQUESTS: usize = 25;

/// A variation is awaited for this long, plus twice the slowest answer so far.
const VARIATION_WAIT: Duration = Duration::from_secs(2);
/// The same once the check or the probe has gone unanswered.
const WAIT_AFTER_TIMEOUT: Duration = Duration::from_secs(1);
/// The asking stops after this many waits that ended with no answer.
const MAX_WASTED_WAITS: usize = 2;

/// The requests without whose answers the search cannot go on.
pub(super) struct Pending(pub Vec<Attempt>);

pub(super) struct Replay<'a> {
    pub transcript: &'a Transcript,
    pub plan: &'a RequestPlan,
}

impl<'a> Replay<'a> {
    pub fn new(transcript: &'a Transcript) -> Self {
        Self { transcript, plan: &transcript.plan }
    }

    /// Sends requests together, each for the first time under its purpose. All others go one by
    /// one, because a queue in the app would make its answers look slow.
    pub fn send(&self, requests: &[(Purpose, &Request)]) -> Result<(), Pending> {
        let is_new = |(purpose, request): &&(Purpose, &Request)| {
            self.sent(*purpose, request).next().is_none()
        };
        let attempts: Vec<_> = requests
            .iter()
            .filter(is_new)
            .map(|&(purpose, request)| self.attempt(purpose, request))
            .collect();
        if attempts.is_empty() { Ok(()) } else { Err(Pending(attempts)) }
    }

    /// The answer to one such request. `None` if it could not be had.
    pub fn send_one(
        &self,
        purpose: Purpose,
        request: &Request,
    ) -> Result<Option<&'a Answer>, Pending> {
        self.send(&[(purpose, request)])?;
        Ok(self.sent(purpose, request).next().and_then(Exchange::answer))
    }

    /// Sends a request that has been sent once under this purpose for a second time.
    pub fn repeat(&self, purpose: Purpose, request: &Request) -> Result<(), Pending> {
        if self.sent(purpose, request).count() < 2 {
            return Err(Pending(vec![self.attempt(purpose, request)]));
        }
        Ok(())
    }

    fn sent(&self, purpose: Purpose, request: &Request) -> impl Iterator<Item = &'a Exchange> {
        let exchanges = self.transcript.exchanges.iter();
        exchanges.filter(move |it| it.attempt.purpose == purpose && it.attempt.request == *request)
    }

    fn attempt(&self, purpose: Purpose, request: &Request) -> Attempt {
        let wait = match purpose {
            Purpose::OwnAddress => VARIATION_WAIT,
            _ => self.plan.wait_for(request.timeout),
        };
        Attempt { purpose, request: request.clone(), changes: Vec::new(), wait }
    }

    /// The answer to the check with these changes. `None` if it could not be had.
    pub fn ask(
        &self,
        purpose: Purpose,
        changes: &[Variation],
    ) -> Result<Option<&'a Answer>, Pending> {
        self.ask_exactly(purpose, self.plan.check.with(changes), changes)
    }

    /// The same for a request that `changes` may describe only in part.
    pub fn ask_exactly(
        &self,
        purpose: Purpose,
        request: Request,
        changes: &[Variation],
    ) -> Result<Option<&'a Answer>, Pending> {
        let exchanges = &self.transcript.exchanges;
        let is_same = |known: &&Exchange| {
            known.attempt.request == request && known.attempt.purpose != Purpose::OwnAddress
        };
        if let Some(known) = exchanges.iter().rfind(is_same) {
            return Ok(known.answer());
        }
        // The last request is kept for the control, without which a guess would claim too much.
        let limit = if purpose == Purpose::Control { MAX_REQUESTS } else { MAX_REQUESTS - 1 };
        // The check, its repeat and the probe count as one wasted wait between them.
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
        let wait = (base + 2 * slowest).min(self.plan.max_wait);
        Err(Pending(vec![Attempt { purpose, request, changes: changes.to_vec(), wait }]))
    }
}

fn is_check_or_probe(exchange: &Exchange) -> bool {
    matches!(exchange.attempt.purpose, Purpose::Check | Purpose::Again | Purpose::Probe)
}

fn is_unanswered(exchange: &Exchange) -> bool {
    let is_of_check = !matches!(exchange.attempt.purpose, Purpose::OwnAddress | Purpose::Traffic);
    is_of_check && exchange.answer().is_none_or(Answer::timed_out)
}

//! One checker asking for one path, as seen from one place.

use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use http::Method;
use jiff::{SignedDuration, Timestamp};

use super::results::Results;
use super::rhythm::{RECENT, Rhythm, SHORTEST_LIFETIME};
use super::{CodeCounts, earlier};
use crate::model::observation::{
    Clue, Endpoint, Observation, Outcome, PassCriteria, Recognition, RequestPath, Silence, Vantage,
};
use crate::model::probers::Prober;

/// Anyone can send a checker's user agent once or twice.
const REQUESTS_TO_ESTABLISH: u64 = 3;

const FLAPPING_WITHIN: SignedDuration = SignedDuration::from_mins(5);

/// No rule waits as long as this for a result to last.
const SETTLED_AFTER: SignedDuration = SignedDuration::from_mins(5);

#[derive(Debug)]
pub struct Series {
    pub prober: &'static Prober,
    pub criteria: PassCriteria,
    pub path: Option<RequestPath>,
    pub endpoint: Endpoint,
    pub vantage: Vantage,

    pub evidence: Recognition,
    pub method: Option<Method>,
    pub source: Option<IpAddr>,
    /// The latest outcome that is known, while it is current.
    pub outcome: Outcome,
    pub clue: Option<Clue>,
    pub took: Option<Duration>,
    /// That outcome would have passed, had it come before the checker left.
    pub is_late: bool,
    /// How it last failed, and for which source.
    pub last_failure: Option<(Outcome, Option<IpAddr>)>,

    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    last_answered: Timestamp,
    /// Since when it has come without expiring in between.
    pub unbroken_since: Timestamp,
    pub results: Results,
    pub rhythm: Rhythm,

    pub count: u64,
    recent_count: u64,
    /// `None` while it is counted under the path `other`.
    pub codes: Option<CodeCounts>,
    /// A real check is likely to ask for this path, so a flood must not push it out.
    pub is_likely: bool,
}

impl Series {
    /// An empty series that `observation` belongs to.
    pub fn new(
        criteria: PassCriteria,
        evidence: Recognition,
        observation: &Observation,
        at: Timestamp,
    ) -> Self {
        Self {
            prober: criteria.prober,
            criteria,
            path: observation.path.clone(),
            endpoint: observation.endpoint.clone(),
            vantage: observation.vantage,
            evidence,
            method: None,
            source: None,
            outcome: observation.outcome,
            clue: None,
            took: None,
            is_late: false,
            last_failure: None,
            first_seen: at,
            last_seen: at,
            last_answered: at,
            unbroken_since: at,
            results: Results::new(at),
            rhythm: Rhythm::default(),
            count: 0,
            recent_count: 0,
            codes: None,
            is_likely: false,
        }
    }

    /// Protocol errors stand apart, since a server may log a plain 400 beside each.
    pub fn holds(&self, observation: &Observation) -> bool {
        self.path == observation.path
            && self.vantage == observation.vantage
            && self.endpoint == observation.endpoint
            && self.is_protocol_error() == matches!(observation.outcome, Outcome::Protocol(_))
    }

    pub fn record(
        &mut self,
        evidence: Recognition,
        observation: Observation,
        at: Timestamp,
        window: SignedDuration,
    ) {
        self.count += 1;
        self.recent_count += 1;
        self.evidence = self.evidence.min(evidence);
        if at < self.last_seen {
            return;
        }

        let gap = at.duration_since(self.last_seen);
        if gap > self.rhythm.lifetime(window) {
            self.unbroken_since = at;
        }
        if gap > RECENT.max(window) {
            self.recent_count = 1;
        }
        self.rhythm.add_gap(gap, window);
        self.last_seen = at;
        self.method = observation.method;
        self.source = observation.source;

        let Some(is_accepted) = self.criteria.passes(observation.outcome) else {
            // An old answer says nothing of requests that now hang.
            if at.duration_since(self.last_answered) > self.rhythm.lifetime(window) {
                self.outcome = observation.outcome;
            }
            return;
        };
        let has_left = self.has_checker_left(observation.clue.as_ref(), observation.duration);
        self.is_late = is_accepted && has_left;
        self.last_answered = at;
        self.outcome = observation.outcome;
        self.clue = observation.clue;
        self.took = observation.duration;
        self.results.record(is_accepted && !has_left, self.source, at);
        if self.is_late {
            self.last_failure = Some((Outcome::NoAnswer(Silence::GaveUp), self.source));
        } else if !is_accepted {
            self.last_failure = Some((self.outcome, self.source));
        }
    }

    /// Whether a check only repeats a result that has long been the same, and comes in its turn.
    pub fn is_repeated_by(&self, observation: &Observation, at: Timestamp) -> bool {
        let Observation { outcome, clue, duration, .. } = observation;
        let gap = at.duration_since(self.last_seen);
        (*outcome, clue) == (self.outcome, &self.clue)
            && !self.is_late
            && !self.has_checker_left(clue.as_ref(), *duration)
            && (SignedDuration::ZERO..=SHORTEST_LIFETIME).contains(&gap)
            && at.duration_since(self.results.steady_since.max(self.unbroken_since))
                >= SETTLED_AFTER
    }

    fn has_checker_left(&self, clue: Option<&Clue>, took: Option<Duration>) -> bool {
        clue == Some(&Clue::Aborted)
            || took.zip(self.criteria.timeout).is_some_and(|(took, timeout)| took > timeout)
    }

    /// The result of the latest check. `None` if the log does not show it.
    pub fn passing(&self) -> Option<bool> {
        self.criteria.passes(self.outcome).map(|is_accepted| is_accepted && !self.is_late)
    }

    /// How long it stays current after its last request.
    pub fn lifetime(&self, window: SignedDuration) -> SignedDuration {
        // A wrong path stays wrong. But a server's error passes, and a log of errors only is then
        // silent.
        if !self.rhythm.is_known() && matches!(self.outcome, Outcome::Status(500..)) {
            return SHORTEST_LIFETIME.min(window);
        }
        self.rhythm.lifetime(window)
    }

    pub fn is_protocol_error(&self) -> bool {
        matches!(self.outcome, Outcome::Protocol(_))
    }

    pub fn is_established(&self) -> bool {
        self.recent_count >= REQUESTS_TO_ESTABLISH
    }

    /// Slow checks get longer than [`FLAPPING_WITHIN`], or they could never fail often enough.
    pub fn is_flapping(&self, window: SignedDuration) -> bool {
        let slow = if self.rhythm.is_known() { self.rhythm.lifetime(window) * 2 } else { window };
        self.results.is_flapping(self.last_seen, FLAPPING_WITHIN.max(slow))
    }

    /// Whether it comes from a proxy in the same pod, which hides the real sender.
    pub fn is_from_own_pod(&self) -> bool {
        // Istio's proxy connects from 127.0.0.6 or ::6.
        const ISTIO_V6: Ipv6Addr = Ipv6Addr::from_bits(6);
        self.source.is_some_and(|source| source.to_canonical().is_loopback() || source == ISTIO_V6)
    }

    pub fn set_clock_back(&mut self, by: SignedDuration) {
        let times = [
            &mut self.first_seen,
            &mut self.last_seen,
            &mut self.last_answered,
            &mut self.unbroken_since,
        ];
        for time in times {
            *time = earlier(*time, by);
        }
        self.results.set_clock_back(by);
    }
}

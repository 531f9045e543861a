//! One checker asking for one path, as seen from one place.

use std::net::{IpAddr, Ipv6Addr};

use http::Method;
use jiff::{SignedDuration, Timestamp};

use super::rhythm::{RECENT, Rhythm};
use super::{CodeCounts, earlier};
use crate::model::observation::{
    Clue, Endpoint, Evidence, Observation, Outcome, RequestPath, Silence, Vantage,
};
use crate::model::probers::Prober;

/// Anyone can send a checker's user agent once or twice.
const SIGHTINGS_TO_ESTABLISH: u64 = 3;

/// Two outages and two recoveries.
const CHANGES_TO_FLAP: usize = 4;
const FLAPPING_WITHIN: SignedDuration = SignedDuration::from_mins(5);
/// Outages that are each too short for an alert, but keep coming.
const CHANGES_TO_FLAP_SLOWLY: usize = 6;
const SLOW_FLAPPING_WITHIN: SignedDuration = SignedDuration::from_mins(30);

#[derive(Debug)]
pub struct Series {
    pub prober: &'static Prober,
    pub path: Option<RequestPath>,
    pub endpoint: Endpoint,
    pub vantage: Vantage,

    pub evidence: Evidence,
    pub method: Option<Method>,
    pub source: Option<IpAddr>,
    pub has_several_sources: bool,
    /// The latest outcome that is known, while it is current.
    pub outcome: Outcome,
    pub clue: Option<Clue>,
    /// How it last failed, and for which source.
    pub last_failure: Option<(Outcome, Option<IpAddr>)>,

    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    last_answered: Timestamp,
    /// Since when it has come without expiring in between.
    pub unbroken_since: Timestamp,
    /// Since when it has passed, or failed, every time.
    pub steady_since: Timestamp,
    /// How many times in a row it has had its present result.
    pub streak: u64,
    pub rhythm: Rhythm,
    /// The latest changes between pass and fail, newest first.
    changes: [Option<Timestamp>; CHANGES_TO_FLAP_SLOWLY],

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
        prober: &'static Prober,
        evidence: Evidence,
        observation: &Observation,
        at: Timestamp,
    ) -> Self {
        Self {
            prober,
            path: observation.path.clone(),
            endpoint: observation.endpoint.clone(),
            vantage: observation.vantage,
            evidence,
            method: None,
            source: None,
            has_several_sources: false,
            outcome: observation.outcome,
            clue: None,
            last_failure: None,
            first_seen: at,
            last_seen: at,
            last_answered: at,
            unbroken_since: at,
            steady_since: at,
            streak: 0,
            rhythm: Rhythm::default(),
            changes: [None; CHANGES_TO_FLAP_SLOWLY],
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
        evidence: Evidence,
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
        self.has_several_sources |= self.count > 1 && self.source != observation.source;
        self.source = observation.source;

        let Some(passes) = self.prober.passes(observation.outcome) else {
            // An old answer says nothing of requests that now hang.
            if at.duration_since(self.last_answered) > self.rhythm.lifetime(window) {
                self.outcome = observation.outcome;
            }
            return;
        };
        self.last_answered = at;
        if self.passing() == Some(!passes) {
            self.changes.rotate_right(1);
            self.changes[0] = Some(at);
            (self.steady_since, self.streak) = (at, 0);
        }
        if !passes {
            self.last_failure = Some((observation.outcome, observation.source));
        }
        self.streak += 1;
        (self.outcome, self.clue) = (observation.outcome, observation.clue);
    }

    pub fn passing(&self) -> Option<bool> {
        self.prober.passes(self.outcome)
    }

    pub fn is_protocol_error(&self) -> bool {
        matches!(self.outcome, Outcome::Protocol(_))
    }

    /// Whether its failure is that of an app that is down, and not the answer to a wrong request.
    pub fn is_server_failure(&self) -> bool {
        match self.outcome {
            // 499 is nginx's own status for a client that hung up.
            Outcome::Status(status) => status >= 499,
            outcome => outcome != Outcome::NoAnswer(Silence::NotHttp),
        }
    }

    /// Only probing sees both a redirect and the answer at its end.
    pub fn followed_redirect(&self) -> bool {
        matches!(self.clue, Some(Clue::Redirect { .. }))
            && matches!(self.outcome, Outcome::Status(200..300))
    }

    pub fn is_established(&self) -> bool {
        self.recent_count >= SIGHTINGS_TO_ESTABLISH
    }

    /// Slow checks get longer than [`FLAPPING_WITHIN`], or they could never change often enough.
    pub fn is_flapping(&self, window: SignedDuration) -> bool {
        let slow = if self.rhythm.is_known() { self.rhythm.lifetime(window) * 2 } else { window };
        let within = FLAPPING_WITHIN.max(slow);
        let has_changed = |times: usize, within| {
            self.changes[times - 1].is_some_and(|at| self.last_seen.duration_since(at) <= within)
        };
        has_changed(CHANGES_TO_FLAP, within)
            || has_changed(CHANGES_TO_FLAP_SLOWLY, SLOW_FLAPPING_WITHIN) && has_changed(1, within)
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
            &mut self.steady_since,
        ];
        for time in times.into_iter().chain(self.changes.iter_mut().flatten()) {
            *time = earlier(*time, by);
        }
    }
}

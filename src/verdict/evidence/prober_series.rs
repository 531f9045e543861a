//! The paths of one checker. A flood of forged paths neither grows it nor evicts the real ones.

use jiff::{SignedDuration, Timestamp};

use super::copies::is_proxied_copy;
use super::{CodeCounts, Durations, Series, earlier};
use crate::model::observation::{Evidence, Observation, Outcome};
use crate::model::probers::{Prober, Role};

/// Paths with a label of their own in metrics.
const MAX_LABELLED: usize = 16;
/// Further paths, counted as `other` until they prove themselves.
const MAX_WAITING: usize = 8;

/// How long a series is still shown after it has stopped being current.
const KEPT_AFTER_EXPIRY: SignedDuration = SignedDuration::from_mins(10);

/// Beside a check with a rhythm, requests this close together are someone's loop.
const BURST: SignedDuration = SignedDuration::from_secs(2);

/// A pod's probes all begin within this time of each other.
const PROBES_BEGIN_WITHIN: SignedDuration = SignedDuration::from_secs(90);

#[derive(Debug)]
pub struct ProberSeries {
    pub prober: &'static Prober,
    series: Vec<Series>,
    /// Requests for paths past the limit.
    pub other: CodeCounts,
    /// Series that were pushed out by others.
    pub dropped: u64,
    /// Kept here, so that the histogram does not fall when a series ends.
    pub durations: Durations,
    /// Whether a check has ever come for long enough to show its rhythm.
    pub has_had_rhythm: bool,
    /// When an established check last came, and how long it may stay away. Never forgotten.
    pub last_established: Option<(Timestamp, SignedDuration)>,
}

impl ProberSeries {
    pub fn new(prober: &'static Prober) -> Self {
        Self {
            prober,
            series: Vec::new(),
            other: CodeCounts::default(),
            dropped: 0,
            durations: Durations::default(),
            has_had_rhythm: false,
            last_established: None,
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Series> {
        self.series.iter()
    }

    pub fn find(&self, observation: &Observation) -> Option<&Series> {
        self.all().find(|series| series.holds(observation))
    }

    pub fn record(
        &mut self,
        evidence: Evidence,
        observation: Observation,
        at: Timestamp,
        is_likely: bool,
        window: SignedDuration,
    ) {
        let known = self.all().position(|series| series.holds(&observation));
        let mut series = match known {
            Some(index) => self.series.swap_remove(index),
            None => Series::new(self.prober, evidence, &observation, at),
        };
        let (code, duration) = (observation.outcome.status(), observation.duration);
        series.is_likely |= is_likely;
        series.record(evidence, observation, at, window);
        if let Some(duration) = duration.filter(|_| !self.is_repeated_by(&series, window)) {
            self.durations.add(duration);
        }

        if series.codes.is_none() && self.make_room_for(&series, window) {
            series.codes = Some(CodeCounts::default());
        }
        series.codes.as_mut().unwrap_or(&mut self.other).add(code, 1);
        if series.is_established() && self.last_established.is_none_or(|(last, _)| last <= at) {
            self.last_established = Some((at, series.rhythm.lifetime(window)));
            self.has_had_rhythm |= series.rhythm.is_known();
        }
        self.series.push(series);
    }

    /// The series that are not an inner container's view of another's requests.
    pub fn distinct(&self, window: SignedDuration) -> impl Iterator<Item = &Series> {
        self.all().filter(move |series| !self.is_repeated_by(series, window))
    }

    pub fn current(&self, now: Timestamp, window: SignedDuration) -> impl Iterator<Item = &Series> {
        self.distinct(window).filter(move |series| self.is_current(series, now, window))
    }

    /// The current series, less those that anyone could have sent.
    pub fn credible(&self, now: Timestamp, window: SignedDuration) -> Vec<&Series> {
        let current: Vec<_> = self.current(now, window).collect();
        let counts =
            |series: &&Series| !is_stray(series, &current) && !is_ended_refusal(series, &current);
        current.iter().copied().filter(counts).collect()
    }

    pub fn forget_expired(&mut self, now: Timestamp, window: SignedDuration) {
        self.series.retain(|series| {
            let kept = series.rhythm.lifetime(window).saturating_add(KEPT_AFTER_EXPIRY);
            now.duration_since(series.last_seen) <= kept
        });
    }

    pub fn set_clock_back(&mut self, by: SignedDuration) {
        self.series.iter_mut().for_each(|series| series.set_clock_back(by));
        self.last_established = self.last_established.map(|(at, life)| (earlier(at, by), life));
    }

    fn is_repeated_by(&self, inner: &Series, window: SignedDuration) -> bool {
        self.all().any(|outer| {
            is_proxied_copy(inner, outer) && self.is_current(outer, inner.last_seen, window)
        })
    }

    fn is_current(&self, series: &Series, now: Timestamp, window: SignedDuration) -> bool {
        // A check keeps its interval when its path changes, so a successor lends its rhythm.
        let successor = || {
            self.all().find(|next| next.first_seen >= series.last_seen && next.rhythm.is_known())
        };
        let timed = if series.rhythm.is_known() { series } else { successor().unwrap_or(series) };
        now.duration_since(series.last_seen) <= timed.rhythm.lifetime(window)
    }

    /// Frees a place for a series that has no label. True if that place has a label.
    fn make_room_for(&mut self, newcomer: &Series, window: SignedDuration) -> bool {
        let labelled = self.all().filter(|series| series.codes.is_some()).count();
        if labelled < MAX_LABELLED {
            return true;
        }
        let now = newcomer.last_seen;
        let worth = |series: &Series| {
            let is_live = now.duration_since(series.last_seen) <= series.rhythm.lifetime(window);
            (is_live, series.is_established() || series.is_likely)
        };
        let weakest = |is_labelled: bool| {
            let rivals = self.all().enumerate().filter(|(_, s)| s.codes.is_some() == is_labelled);
            rivals.min_by_key(|(_, s)| (worth(s), s.is_likely, s.count, s.last_seen))
        };
        let (loser, wins_label) = match weakest(true) {
            Some((index, rival)) if worth(rival) < worth(newcomer) => (Some(index), true),
            _ if self.series.len() - labelled < MAX_WAITING => (None, false),
            _ => (weakest(false).map(|(index, _)| index), false),
        };
        if let Some(index) = loser {
            self.dropped += 1;
            let codes = self.series.swap_remove(index).codes.unwrap_or_default();
            codes.iter().for_each(|(code, count)| self.other.add(code, count));
        }
        wins_label
    }
}

fn is_stray(series: &Series, current: &[&Series]) -> bool {
    // A path says nothing against protocol errors, nor they against a path.
    let mut established = current
        .iter()
        .filter(|other| other.is_established() && other.path.is_some() == series.path.is_some());
    if series.is_established() {
        let is_burst = series.rhythm.span() < BURST;
        return established
            .any(|other| other.rhythm.is_known() && (is_burst || is_poller(series, other)));
    }
    let mut established = established.peekable();
    established.peek().is_some() && !established.any(|other| is_second_probe(series, other))
}

/// With no user agent, an open tab or an uptime monitor is as steady as a check. Beside the real
/// one, it comes from fewer addresses, or less often.
fn is_poller(series: &Series, check: &Series) -> bool {
    let is_slower =
        series.rhythm.longest_gap() >= check.rhythm.longest_gap() * 2 && series.count < check.count;
    series.evidence == Evidence::Address
        && series.path.is_some()
        && series.path != check.path
        && check.has_several_sources
        && check.last_seen >= series.first_seen
        && (!series.has_several_sources || is_slower && check.is_likely)
}

/// A slow readiness probe beside a quick liveness probe is no forgery. It has the same sender, or,
/// where the sender is hidden, begins at about the same time.
fn is_second_probe(series: &Series, first: &Series) -> bool {
    let shows_sender = series.source.is_some() && !series.is_from_own_pod();
    series.prober.role == Role::Kubelet
        && series.source == first.source
        && (shows_sender
            || series.first_seen.duration_since(first.first_seen) <= PROBES_BEGIN_WITHIN)
}

/// A connection that fails before its request has no path, so no later success would replace it.
fn is_ended_refusal(series: &Series, current: &[&Series]) -> bool {
    series.path.is_none()
        && matches!(series.outcome, Outcome::NoAnswer(_))
        && current.iter().any(|other| {
            other.endpoint == series.endpoint
                && other.last_seen > series.last_seen
                && other.outcome.status().is_some()
        })
}

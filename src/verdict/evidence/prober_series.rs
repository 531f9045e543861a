//! The paths of one checker. A flood of forged paths neither grows it nor evicts the real ones.

use jiff::{SignedDuration, Timestamp};

use probelens_parsers::Fingerprint;

use super::copies::is_proxied_copy;
use super::{CodeCounts, Durations, Series, earlier};
use crate::model::observation::{Observation, PassCriteria, Recognition, RequestPath};
use crate::model::probers::Prober;
use crate::verdict::recurrence::RecurrenceFilter;

/// Paths with a label of their own in metrics.
const MAX_LABELLED: usize = 16;
/// Further paths, counted as `other` until they prove themselves.
const MAX_WAITING: usize = 8;

/// How long a series is still shown after it has stopped being current.
const KEPT_AFTER_EXPIRY: SignedDuration = SignedDuration::from_mins(10);

/// What a path is to the pod, as far as is known.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PathKind {
    /// The kubelet asks for it, or the check has no path.
    Probed,
    /// `/`, which is most load balancers' default.
    Root,
    Other,
}

/// The last time that a check is sure to have come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LastCheck {
    pub at: Timestamp,
    pub longest_normal_silence: SignedDuration,
}

#[derive(Debug)]
pub struct ProberSeries {
    pub prober: &'static Prober,
    criteria: PassCriteria,
    series: Vec<Series>,
    /// Requests for paths past the limit.
    pub other: CodeCounts,
    /// Series that were pushed out by others.
    pub dropped: u64,
    dropped_paths: RecurrenceFilter,
    /// When a path that keeps coming was last pushed out, and so left unjudged.
    pub overflowed_at: Option<Timestamp>,
    /// Kept here, so that the histogram does not fall when a series ends.
    pub durations: Durations,
    /// Whether a check has ever come for long enough to show its rhythm.
    pub has_had_rhythm: bool,
    /// It is never forgotten, so that a check that came before stays expected.
    pub last_established: Option<LastCheck>,
}

impl ProberSeries {
    pub fn new(criteria: PassCriteria) -> Self {
        Self {
            prober: criteria.prober,
            criteria,
            series: Vec::new(),
            other: CodeCounts::default(),
            dropped: 0,
            dropped_paths: RecurrenceFilter::default(),
            overflowed_at: None,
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
        evidence: Recognition,
        observation: Observation,
        at: Timestamp,
        path_kind: PathKind,
        window: SignedDuration,
    ) {
        let known = self.all().position(|series| series.holds(&observation));
        let mut series = match known {
            Some(index) => self.series.swap_remove(index),
            None => Series::new(self.criteria.clone(), evidence, &observation, at),
        };
        let code = observation.outcome.status();
        let duration = observation.duration;
        series.is_likely |= path_kind != PathKind::Other;
        series.record(evidence, observation, at, window);
        if let Some(duration) = duration
            && !self.is_repeated_by(&series, window)
        {
            self.durations.add(duration);
        }

        if series.codes.is_none() && self.make_room_for(&series, window) {
            series.codes = Some(CodeCounts::default());
        }
        series.codes.as_mut().unwrap_or(&mut self.other).add(code, 1);
        // Without a user agent it may be an open tab, whose closing must not read as silence.
        let is_sure = series.evidence == Recognition::UserAgent || path_kind == PathKind::Probed;
        let is_newest = self.last_established.is_none_or(|last| last.at <= at);
        if is_sure && is_newest && series.is_established() {
            let longest_normal_silence = series.rhythm.longest_normal_silence(window);
            self.last_established = Some(LastCheck { at, longest_normal_silence });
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

    /// Forgets the series that ended long ago, unless they are `still_expected`.
    pub fn forget_expired(
        &mut self,
        now: Timestamp,
        window: SignedDuration,
        still_expected: impl Fn(&Series) -> bool,
    ) {
        self.series.retain(|series| {
            let kept = series.rhythm.lifetime(window).saturating_add(KEPT_AFTER_EXPIRY);
            now.duration_since(series.last_seen) <= kept || still_expected(series)
        });
    }

    pub fn set_clock_back(&mut self, by: SignedDuration) {
        self.series.iter_mut().for_each(|series| series.set_clock_back(by));
        self.overflowed_at = self.overflowed_at.map(|at| earlier(at, by));
        if let Some(last) = &mut self.last_established {
            last.at = earlier(last.at, by);
        }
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
        now.duration_since(series.last_seen) <= timed.lifetime(window)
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
            let dropped = self.series.swap_remove(index);
            let path = dropped.path.as_ref().map_or("", RequestPath::as_str);
            let was_dropped_before = self.dropped_paths.insert(Fingerprint::of(path).into());
            let (is_live, _) = worth(&dropped);
            if is_live && (was_dropped_before || dropped.is_established()) {
                self.overflowed_at = Some(now);
            }
            let codes = dropped.codes.unwrap_or_default();
            codes.iter().for_each(|(code, count)| self.other.add(code, count));
        }
        wins_label
    }
}

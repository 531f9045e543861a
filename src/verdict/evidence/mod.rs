//! The checks that one pod has had, in bounded memory.
//!
//! A [`Series`] is one checker asking for one path, as seen from one place. It keeps its `rhythm`
//! and its `results`. [`ProberSeries`] bounds the series of one checker, and [`PodSeries`] holds
//! one of those for each checker. `copies` and `present` choose the series that count.

mod copies;
mod present;
mod prober_series;
mod results;
mod rhythm;
mod scatter;
mod series;
mod tally;

use jiff::{SignedDuration, Timestamp};

pub use copies::has_proxy_name;
use prober_series::PathKind;
pub use prober_series::ProberSeries;
pub use series::Series;
pub use tally::{CodeCounts, DURATION_BUCKETS, Durations};

use super::VerdictConfig;
use crate::model::observation::{Observation, Outcome, RequestPath, Sender};
use crate::model::probers::Role;

/// Lines of one log are never further out of order than this, unless its clock was set back.
const DISORDER: SignedDuration = SignedDuration::from_mins(2);

/// Some servers log a request's start, so a slow check's line can be this late.
const SLOWEST_ANSWER: SignedDuration = SignedDuration::from_secs(20);

#[derive(Debug, Default)]
pub struct PodSeries {
    /// One for each checker seen, so the catalogue bounds them.
    groups: Vec<ProberSeries>,
    /// The times of the first check recorded, and of the newest.
    span: Option<(Timestamp, Timestamp)>,
    pub went_backwards: bool,
    /// The end of a stretch that the log went through twice, once with a failing check.
    disputed_end: Option<Timestamp>,
}

impl PodSeries {
    pub fn record(
        &mut self,
        sender: Sender,
        observation: Observation,
        at: Timestamp,
        readiness_paths: &[RequestPath],
        config: &VerdictConfig,
    ) {
        let index = self.group_index(sender, config);
        let known = self.groups[index].find(&observation);
        if known.is_some_and(|series| self.is_disputed(series, observation.outcome, at)) {
            self.disputed_end = self.disputed_end.max(self.last_time());
        }
        if let Some(series) = known
            && series.last_seen.duration_since(at) > DISORDER
        {
            self.went_backwards = true;
            // Before all that is known, it is an older file. Within it, the clock was set back.
            if at >= series.first_seen {
                self.set_clock_back(series.last_seen.duration_since(at));
            }
        }
        self.span = Some(self.span.map_or((at, at), |(first, last)| (first, last.max(at))));

        let path_kind = match &observation.path {
            None => PathKind::Probed,
            Some(path) if readiness_paths.contains(path) || self.kubelet_asks_for(path) => {
                PathKind::Probed
            }
            Some(path) if path.as_str() == "/" => PathKind::Root,
            Some(_) => PathKind::Other,
        };
        self.groups[index].record(sender.evidence, observation, at, path_kind, config.window);
    }

    pub fn is_repeat(&self, sender: Sender, observation: &Observation, at: Timestamp) -> bool {
        let group = self.groups.iter().find(|group| group.prober == sender.prober);
        let known = group.and_then(|group| group.find(observation));
        known.is_some_and(|series| {
            series.evidence <= sender.evidence && series.is_repeated_by(observation, at)
        })
    }

    pub fn all(&self) -> impl Iterator<Item = &Series> {
        self.groups.iter().flat_map(ProberSeries::all)
    }

    pub fn groups(&self) -> &[ProberSeries] {
        &self.groups
    }

    pub fn first_time(&self) -> Option<Timestamp> {
        self.span.map(|(first, _)| first)
    }

    pub fn last_time(&self) -> Option<Timestamp> {
        self.span.map(|(_, last)| last)
    }

    /// Whether the log seems to be two pods' in a row, of which one fails. Logs that were fetched
    /// together end together; a clock that was set back only passes through that moment.
    pub fn mixes_pods(&self) -> bool {
        let ends = self.disputed_end.zip(self.last_time());
        ends.is_some_and(|(first, second)| first.duration_since(second).abs() <= DISORDER)
    }

    /// The series that a verdict at `now` rests on.
    ///
    /// A path is silent only while other checks arrive. When all stop together, they all expire
    /// together, so that a stalled log never looks like one checker missing.
    pub fn present(&self, now: Timestamp, window: SignedDuration) -> Vec<&Series> {
        let Some(last) = self.last_time() else { return Vec::new() };
        if !self.groups.iter().any(|group| group.current(now, window).next().is_some()) {
            return Vec::new();
        }
        present::at(&self.groups, last, window)
    }

    /// Whether a path that keeps coming has lately been left unjudged for lack of room.
    pub fn is_over_limit(&self, now: Timestamp, window: SignedDuration) -> bool {
        let mut overflows = self.groups.iter().filter_map(|group| group.overflowed_at);
        overflows.any(|at| now.duration_since(at) <= window)
    }

    pub fn forget_expired(&mut self, now: Timestamp, window: SignedDuration) {
        let probes = self.groups.iter().filter(|group| group.prober.role == Role::Kubelet);
        let current = probes.flat_map(|group| group.current(now, window));
        let probed: Vec<_> = current.filter_map(|probe| probe.path.clone()).collect();
        // A check that has stopped on a path that is still probed may be a finding, which must
        // last.
        let still_expected = |series: &Series| {
            is_check(series) && series.path.as_ref().is_some_and(|path| probed.contains(path))
        };
        for group in &mut self.groups {
            group.forget_expired(now, window, still_expected);
        }
    }

    fn is_disputed(&self, known: &Series, outcome: Outcome, at: Timestamp) -> bool {
        let is_logged_again = known.last_seen.duration_since(at) > SLOWEST_ANSWER
            && known.first_seen.duration_since(at) <= SLOWEST_ANSWER;
        let ends_failing = |series: &Series| {
            is_check(series)
                && series.passing() == Some(false)
                && self
                    .last_time()
                    .is_some_and(|last| last.duration_since(series.last_seen) <= SLOWEST_ANSWER)
        };
        let fails = is_check(known) && known.criteria.passes(outcome) == Some(false);
        is_logged_again && (fails || self.all().any(ends_failing))
    }

    fn group_index(&mut self, sender: Sender, config: &VerdictConfig) -> usize {
        self.groups.iter().position(|group| group.prober == sender.prober).unwrap_or_else(|| {
            self.groups.push(ProberSeries::new(config.criteria_of(sender.prober)));
            self.groups.len() - 1
        })
    }

    fn kubelet_asks_for(&self, path: &RequestPath) -> bool {
        let kubelet = self.groups.iter().filter(|group| group.prober.role == Role::Kubelet);
        let mut series = kubelet.flat_map(ProberSeries::all);
        series.any(|series| series.is_established() && series.path.as_ref() == Some(path))
    }

    fn set_clock_back(&mut self, by: SignedDuration) {
        self.span = self.span.map(|(first, last)| (earlier(first, by), earlier(last, by)));
        self.groups.iter_mut().for_each(|group| group.set_clock_back(by));
    }
}

fn is_check(series: &Series) -> bool {
    series.prober.role == Role::LoadBalancer
}

fn earlier(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_sub(by).unwrap_or(time)
}

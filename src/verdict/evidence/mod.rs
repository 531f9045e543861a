//! The checks that one pod has had, in bounded memory.

mod copies;
mod prober_series;
mod rhythm;
mod series;
mod tally;

use jiff::{SignedDuration, Timestamp};

pub use prober_series::ProberSeries;
pub use series::Series;
pub use tally::{CodeCounts, DURATION_BUCKETS, Durations};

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
        window: SignedDuration,
    ) {
        let index = self.group_index(sender);
        let known = self.groups[index].find(&observation);
        if known.is_some_and(|series| self.is_disputed(series, observation.outcome, at)) {
            self.disputed_end = self.last_time();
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

        let is_likely = observation.path.as_ref().is_none_or(|path| {
            path.as_str() == "/" || readiness_paths.contains(path) || self.kubelet_asks_for(path)
        });
        self.groups[index].record(sender.evidence, observation, at, is_likely, window);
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
        let mut present: Vec<_> =
            self.groups.iter().flat_map(|group| group.credible(last, window)).collect();
        // Another load balancer's name is as easy to forge as another path.
        let is_real =
            |series: &Series| is_check(series) && series.path.is_some() && series.is_established();
        if present.iter().any(|series| is_real(series)) {
            present.retain(|series| !is_check(series) || series.path.is_none() || is_real(series));
        }
        present
    }

    pub fn forget_expired(&mut self, now: Timestamp, window: SignedDuration) {
        self.groups.iter_mut().for_each(|group| group.forget_expired(now, window));
    }

    fn is_disputed(&self, known: &Series, outcome: Outcome, at: Timestamp) -> bool {
        let is_told_again = known.last_seen.duration_since(at) > SLOWEST_ANSWER
            && known.first_seen.duration_since(at) <= SLOWEST_ANSWER;
        let ends_failing = |series: &Series| {
            is_check(series)
                && series.passing() == Some(false)
                && self
                    .last_time()
                    .is_some_and(|last| last.duration_since(series.last_seen) <= SLOWEST_ANSWER)
        };
        let fails = is_check(known) && known.prober.passes(outcome) == Some(false);
        is_told_again && (fails || self.groups.iter().flat_map(ProberSeries::all).any(ends_failing))
    }

    fn group_index(&mut self, sender: Sender) -> usize {
        self.groups.iter().position(|group| group.prober == sender.prober).unwrap_or_else(|| {
            self.groups.push(ProberSeries::new(sender.prober));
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

//! The checks that one pod has had, in bounded memory.

mod echo;
mod lane;
mod rhythm;
mod series;
mod tally;

use jiff::{SignedDuration, Timestamp};

pub use lane::Lane;
pub use series::Series;
pub use tally::{CodeCounts, DURATION_BUCKETS, Durations};

use crate::catalog::probers::Role;
use crate::observation::{Observation, RequestPath, Sender};

/// Lines of one log are never further out of order than this, unless its clock was set back.
const DISORDER: SignedDuration = SignedDuration::from_mins(2);

#[derive(Debug, Default)]
pub struct Sightings {
    /// One for each checker seen, so the catalogue bounds them.
    lanes: Vec<Lane>,
    /// The times of the first check recorded, and of the newest.
    span: Option<(Timestamp, Timestamp)>,
    pub went_backwards: bool,
}

impl Sightings {
    pub fn record(
        &mut self,
        sender: Sender,
        observation: Observation,
        at: Timestamp,
        readiness_paths: &[RequestPath],
        window: SignedDuration,
    ) {
        let index = self.lane_index(sender);
        if let Some(series) = self.lanes[index].find(&observation)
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
        self.lanes[index].record(sender.evidence, observation, at, is_likely, window);
    }

    pub fn lanes(&self) -> &[Lane] {
        &self.lanes
    }

    pub fn first_time(&self) -> Option<Timestamp> {
        self.span.map(|(first, _)| first)
    }

    pub fn last_time(&self) -> Option<Timestamp> {
        self.span.map(|(_, last)| last)
    }

    /// The series that a verdict at `now` rests on.
    ///
    /// A path is silent only while other checks arrive. When all stop together, they all expire
    /// together, so that a stalled log never looks like one checker missing.
    pub fn present(&self, now: Timestamp, window: SignedDuration) -> Vec<&Series> {
        let Some(last) = self.last_time() else { return Vec::new() };
        if !self.lanes.iter().any(|lane| lane.current(now, window).next().is_some()) {
            return Vec::new();
        }
        self.lanes.iter().flat_map(|lane| lane.credible(last, window)).collect()
    }

    pub fn forget_expired(&mut self, now: Timestamp, window: SignedDuration) {
        self.lanes.iter_mut().for_each(|lane| lane.forget_expired(now, window));
    }

    fn lane_index(&mut self, sender: Sender) -> usize {
        self.lanes.iter().position(|lane| lane.prober == sender.prober).unwrap_or_else(|| {
            self.lanes.push(Lane::new(sender.prober));
            self.lanes.len() - 1
        })
    }

    fn kubelet_asks_for(&self, path: &RequestPath) -> bool {
        let kubelet = self.lanes.iter().filter(|lane| lane.prober.role == Role::Kubelet);
        let mut series = kubelet.flat_map(Lane::all);
        series.any(|series| series.is_established() && series.path.as_ref() == Some(path))
    }

    fn set_clock_back(&mut self, by: SignedDuration) {
        self.span = self.span.map(|(first, last)| (earlier(first, by), earlier(last, by)));
        self.lanes.iter_mut().for_each(|lane| lane.set_clock_back(by));
    }
}

fn earlier(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_sub(by).unwrap_or(time)
}

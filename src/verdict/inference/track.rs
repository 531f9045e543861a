//! The recent sightings of one kind of doubtful request.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;

use super::Check;
use crate::model::observation::{Observation, Outcome, Sender};

/// Past this many, the oldest sighting is forgotten.
const MAX_SIGHTINGS: usize = 96;
const MAX_SIGHTINGS_OF_UNLIKELY: usize = 64;

/// A third of the silence that ends a path, in seconds and in the kubelet's probes.
const LONG_SECONDS: f64 = 30.0;
const LONG_BEATS: u32 = 3;

/// This many sightings in this time are a rush.
const RUSH: usize = 16;
const RUSH_SECONDS: f64 = 10.0;

#[derive(Debug, Clone, Copy)]
pub struct Sighting {
    pub at: Option<Timestamp>,
    pub source: Option<IpAddr>,
    pub outcome: Outcome,
    /// The kubelet's probes so far, which are the only clock in a log with no times.
    pub beat: u32,
    pub is_released: bool,
    micros: Option<u32>,
}

impl Sighting {
    pub fn new(observation: &Observation, at: Option<Timestamp>, beat: u32) -> Self {
        let micros = observation.duration.and_then(|duration| duration.as_micros().try_into().ok());
        let Observation { source, outcome, .. } = *observation;
        Self { at, source, outcome, beat, is_released: false, micros }
    }

    pub fn seconds(&self) -> Option<f64> {
        self.at.map(|at| at.as_duration().as_secs_f64())
    }

    pub fn is_long_after(&self, earlier: &Self) -> bool {
        match self.seconds().zip(earlier.seconds()) {
            Some((now, then)) => now - then >= LONG_SECONDS,
            None => self.beat.wrapping_sub(earlier.beat) >= LONG_BEATS,
        }
    }
}

#[derive(Debug)]
pub struct Track {
    pub key: u64,
    /// The latest sighting in full. The others differ from it only in what they hold themselves.
    pub latest: Observation,
    pub sightings: VecDeque<Sighting>,
    /// Its path is one that checkers are known to ask for, or it has none.
    pub is_likely: bool,
    /// How many sightings it has had. Each was one more chance of a rhythm by luck.
    pub trials: u64,
    /// The number of its latest sighting among all of the pod's.
    pub last_turn: u64,
    /// Who it last proved to be from, and its `trials` then.
    pub proved: Option<(Sender, u64)>,
    pub proofs: u64,
}

impl Track {
    pub fn new(key: u64, latest: Observation, is_likely: bool) -> Self {
        let sightings = VecDeque::with_capacity(1);
        Self { key, latest, sightings, is_likely, trials: 0, last_turn: 0, proved: None, proofs: 0 }
    }

    pub fn push(&mut self, sighting: Sighting) {
        let limit = if self.is_likely { MAX_SIGHTINGS } else { MAX_SIGHTINGS_OF_UNLIKELY };
        if self.sightings.len() >= limit {
            // Users must not push out the checks that get another answer than they do.
            let crowd = self.commonest_outcome().filter(|_| self.latest.sender.is_some());
            let oldest = self.sightings.iter().position(|earlier| Some(earlier.outcome) == crowd);
            self.sightings.remove(oldest.unwrap_or(0));
        }
        self.sightings.push_back(sighting);
        self.trials += 1;
    }

    /// An outcome that two thirds of the sightings share. A few samples will find one so common.
    fn commonest_outcome(&self) -> Option<Outcome> {
        let outcomes = || self.sightings.iter().map(|sighting| sighting.outcome);
        outcomes().rev().step_by(13).find(|&sample| {
            outcomes().filter(|&outcome| outcome == sample).count() * 3 > self.sightings.len() * 2
        })
    }

    /// Whether the latest sightings are alike, unproved, and too many for a checker.
    pub fn is_in_a_rush(&self) -> bool {
        let (Some(last), Some(from)) =
            (self.sightings.back(), self.sightings.len().checked_sub(RUSH))
        else {
            return false;
        };
        let span = last.seconds().zip(self.sightings[from].seconds()).map(|(now, then)| now - then);
        span.is_some_and(|span| span < RUSH_SECONDS)
            && self.sightings.range(from..).all(|s| s.outcome == last.outcome && !s.is_released)
    }

    /// The places of the sightings that `wanted` picks, oldest first.
    pub fn select(&self, wanted: impl Fn(&Sighting) -> bool) -> Vec<usize> {
        (0..self.sightings.len()).filter(|&at| wanted(&self.sightings[at])).collect()
    }

    pub fn count_sources(&self, places: &[usize]) -> usize {
        let mut sources: Vec<_> = places.iter().map(|&at| self.sightings[at].source).collect();
        sources.sort_unstable();
        sources.dedup();
        sources.len()
    }

    /// Releases those at `places` that have not been yet. The last of them is the latest.
    pub fn release(&mut self, places: &[usize], sender: Sender, believe: &mut impl FnMut(Check)) {
        for &place in places {
            let sighting = &mut self.sightings[place];
            if std::mem::replace(&mut sighting.is_released, true) {
                continue;
            }
            let mut observation = Observation { sender: Some(sender), ..self.latest.clone() };
            if Some(&place) != places.last() {
                observation.clue.take_if(|_| sighting.outcome != self.latest.outcome);
                observation.outcome = sighting.outcome;
                observation.source = sighting.source;
                observation.time = observation.time.and(sighting.at);
                observation.duration =
                    sighting.micros.map(|micros| Duration::from_micros(micros.into()));
            }
            believe(Check { sender, at: sighting.at, observation });
        }
    }
}

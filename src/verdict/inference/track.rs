//! The recent sightings of one kind of doubtful request.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::time::Duration;

use jiff::Timestamp;

use super::Check;
use crate::observation::{Observation, Outcome, Sender};

/// Past this many, the oldest sighting is forgotten.
const MAX_SIGHTINGS: usize = 96;
const MAX_SIGHTINGS_OF_UNLIKELY: usize = 32;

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
}

impl Track {
    pub fn new(key: u64, latest: Observation, is_likely: bool) -> Self {
        let sightings = VecDeque::with_capacity(1);
        Self { key, latest, sightings, is_likely, trials: 0, last_turn: 0, proved: None }
    }

    pub fn push(&mut self, sighting: Sighting) {
        let limit = if self.is_likely { MAX_SIGHTINGS } else { MAX_SIGHTINGS_OF_UNLIKELY };
        while self.sightings.len() >= limit {
            self.sightings.pop_front();
        }
        self.sightings.push_back(sighting);
        self.trials += 1;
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

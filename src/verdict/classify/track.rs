//! The recent requests of one kind that have no user agent.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::AcceptedCheck;
use super::rules::Proof;
use crate::model::observation::{Observation, Outcome, RequestPath, Sender};

/// Past this many, the oldest sample is forgotten.
const MAX_SAMPLES: usize = 96;
const MAX_SAMPLES_OF_UNLIKELY: usize = 64;

/// Twice the usual number of one load balancer's checkers, for each of two proxies.
const MAX_CHECKERS: usize = 40;

/// A checker that stays away for this long has to prove itself again.
const CHECKER_LIFETIME: SignedDuration = SignedDuration::from_mins(10);

/// So many samples within this time are a burst.
const BURST_SAMPLES: usize = 16;
const BURST_SECONDS: f64 = 10.0;

/// The parts in which the requests of a track differ.
#[derive(Debug, Clone, Copy)]
pub struct Sample {
    pub at: Option<Timestamp>,
    pub source: Option<IpAddr>,
    pub outcome: Outcome,
    is_released: bool,
    micros: Option<u32>,
}

impl Sample {
    pub fn seconds(&self) -> Option<f64> {
        self.at.map(|at| at.as_duration().as_secs_f64())
    }
}

/// An address that has been shown to be a checker's.
#[derive(Debug)]
struct Checker {
    source: IpAddr,
    sender: Sender,
    last_seen: Option<Timestamp>,
}

#[derive(Debug)]
pub struct Track {
    pub key: u64,
    /// The latest request in full.
    pub latest: Observation,
    pub samples: VecDeque<Sample>,
    /// Its path is one that load balancers are known to ask for, or it has none.
    pub is_likely: bool,
    pub is_proved: bool,
    /// How many requests it has had. Each was one more chance of a rhythm by luck.
    pub trials: u64,
    /// The number of its latest request among all of the pod's.
    pub last_request: u64,
    /// These outlast the samples, so that a rush of users on the same path cannot hide a check.
    checkers: VecDeque<Checker>,
}

impl Track {
    pub fn new(key: u64, first: Observation, is_likely: bool) -> Self {
        Self {
            key,
            latest: first,
            samples: VecDeque::with_capacity(1),
            is_likely,
            is_proved: false,
            trials: 0,
            last_request: 0,
            checkers: VecDeque::new(),
        }
    }

    /// Empty if it has none.
    pub fn path(&self) -> &str {
        self.latest.path.as_ref().map_or("", RequestPath::as_str)
    }

    pub fn push(&mut self, observation: Observation, at: Option<Timestamp>) {
        let limit = if self.is_likely { MAX_SAMPLES } else { MAX_SAMPLES_OF_UNLIKELY };
        if self.samples.len() >= limit {
            // Users must not push out the checks that get another answer than they do.
            let common = self.commonest_outcome().filter(|_| observation.sender.is_some());
            let oldest = self.samples.iter().position(|earlier| Some(earlier.outcome) == common);
            self.samples.remove(oldest.unwrap_or(0));
        }
        self.samples.push_back(Sample {
            at,
            source: observation.source,
            outcome: observation.outcome,
            is_released: false,
            micros: observation.duration.and_then(|took| took.as_micros().try_into().ok()),
        });
        self.latest = observation;
        self.trials += 1;
    }

    /// An outcome that two thirds of the samples share. Trying a few will find one so common.
    fn commonest_outcome(&self) -> Option<Outcome> {
        let outcomes = || self.samples.iter().map(|sample| sample.outcome);
        outcomes().rev().step_by(13).find(|&tried| {
            outcomes().filter(|&outcome| outcome == tried).count() * 3 > self.samples.len() * 2
        })
    }

    /// Whether the latest samples are alike, unproved, and too many for a checker.
    pub fn is_in_burst(&self) -> bool {
        let Some(last) = self.samples.back() else { return false };
        let Some(from) = self.samples.len().checked_sub(BURST_SAMPLES) else { return false };
        let span = last.seconds().zip(self.samples[from].seconds()).map(|(now, then)| now - then);
        let is_alike = |sample: &Sample| sample.outcome == last.outcome && !sample.is_released;
        span.is_some_and(|span| span < BURST_SECONDS) && self.samples.range(from..).all(is_alike)
    }

    /// The places of the samples that `wanted` picks, oldest first.
    pub fn select(&self, wanted: impl Fn(&Sample) -> bool) -> Vec<usize> {
        (0..self.samples.len()).filter(|&place| wanted(&self.samples[place])).collect()
    }

    /// The distinct sources of the samples at these places.
    pub fn sources(&self, places: &[usize]) -> Vec<IpAddr> {
        let mut sources: Vec<_> = places.iter().filter_map(|&at| self.samples[at].source).collect();
        sources.sort_unstable();
        sources.dedup();
        sources
    }

    /// Who this sample's source has been shown to be.
    pub fn known_sender(&self, sample: &Sample) -> Option<Sender> {
        let checker = self.checkers.iter().find(|known| Some(known.source) == sample.source)?;
        let absence = checker.last_seen.zip(sample.at).map(|(then, now)| now.duration_since(then));
        if absence.is_some_and(|absence| absence > CHECKER_LIFETIME) {
            return None;
        }
        Some(checker.sender)
    }

    /// Remembers the checkers that a proof names, and releases its samples unless they have been.
    pub fn accept(&mut self, proof: &Proof, release: &mut impl FnMut(AcceptedCheck)) {
        self.is_proved = true;
        let sender = proof.sender;
        let last_seen = self.samples.back().and_then(|last| last.at);
        for &source in &proof.checkers {
            self.checkers.retain(|known| known.source != source);
            self.checkers.truncate(MAX_CHECKERS - 1);
            self.checkers.push_front(Checker { source, sender, last_seen });
        }
        let newest = self.samples.len() - 1;
        for &place in &proof.places {
            let sample = &mut self.samples[place];
            if std::mem::replace(&mut sample.is_released, true) {
                continue;
            }
            let mut observation = Observation { sender: Some(sender), ..self.latest.clone() };
            if place != newest {
                observation.clue.take_if(|_| sample.outcome != self.latest.outcome);
                observation.outcome = sample.outcome;
                observation.source = sample.source;
                observation.time = observation.time.and(sample.at);
                observation.duration = sample.micros.map(|took| Duration::from_micros(took.into()));
            }
            release(AcceptedCheck { sender, at: sample.at, observation });
        }
    }
}

//! The recent requests of one kind that have no user agent.

use std::collections::VecDeque;
use std::net::IpAddr;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::AcceptedCheck;
use super::census::Census;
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
    /// The latest request in full.
    pub latest: Observation,
    pub samples: VecDeque<Sample>,
    pub census: Census,
    /// An outcome, and a place before which no sample has it.
    searched: (Outcome, usize),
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
    pub fn new(first: Observation, is_likely: bool) -> Self {
        Self {
            latest: first,
            samples: VecDeque::with_capacity(1),
            census: Census::default(),
            searched: (Outcome::NotLogged, 0),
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

    pub fn push(&mut self, observation: &Observation, at: Option<Timestamp>) {
        let limit = if self.is_likely { MAX_SAMPLES } else { MAX_SAMPLES_OF_UNLIKELY };
        if self.samples.len() >= limit {
            self.forget_one(observation.sender.is_some());
        }
        let sample = Sample {
            at,
            source: observation.source,
            outcome: observation.outcome,
            is_released: false,
            micros: observation.duration.and_then(|took| took.as_micros().try_into().ok()),
        };
        self.census.add(&sample);
        self.samples.push_back(sample);
        self.latest = observation.clone();
        self.trials += 1;
    }

    /// Users must not push out the checks that get another answer than they do. So where there can
    /// be users, the oldest sample goes of an outcome that two thirds share.
    fn forget_one(&mut self, may_have_users: bool) {
        let common = self.census.outcome_of_more_than(self.samples.len() * 2 / 3);
        let common = if may_have_users { common } else { None };
        let place = common.and_then(|common| {
            let (outcome, until) = self.searched;
            let start = if outcome == common { until } else { 0 };
            (start..self.samples.len()).find(|&place| self.samples[place].outcome == common)
        });
        if let Some(sample) = self.samples.remove(place.unwrap_or(0)) {
            self.census.remove(&sample);
            self.searched = match place {
                Some(place) => (sample.outcome, place),
                None => (self.searched.0, self.searched.1.saturating_sub(1)),
            };
        }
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
        let mut places = Vec::with_capacity(self.samples.len());
        for (place, sample) in self.samples.iter().enumerate() {
            if wanted(sample) {
                places.push(place);
            }
        }
        places
    }

    /// Whether the samples at these places have at least so many distinct sources.
    pub fn has_sources(&self, places: &[usize], count: usize) -> bool {
        let mut distinct = Vec::with_capacity(count);
        places.iter().filter_map(|&at| self.samples[at].source).any(|source| {
            if !distinct.contains(&source) {
                distinct.push(source);
            }
            distinct.len() >= count
        })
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::observation::{Recognition, Vantage};
    use crate::model::probers::GOOGLE_HC;

    proptest! {
        #[test]
        fn the_counts_and_what_is_forgotten_are_those_of_a_plain_search(
            runs in prop::collection::vec((200..204u16, 1..40usize, any::<u8>()), 1..60),
        ) {
            let sender = Some(Sender { prober: &GOOGLE_HC, evidence: Recognition::Address });
            let mut track = Track::new(Observation::new(Vantage::Log, Outcome::NotLogged), false);
            let mut want: Vec<(Outcome, Option<IpAddr>)> = Vec::new();
            for (status, length, host) in runs {
                let outcome = Outcome::Status(status.max(202));
                let source = Some(IpAddr::from([35, 191, 0, host]));
                for _ in 0..length {
                    if want.len() == MAX_SAMPLES_OF_UNLIKELY {
                        let count = |outcome| want.iter().filter(|it| it.0 == outcome).count();
                        let common = want.iter().position(|it| count(it.0) * 3 > want.len() * 2);
                        want.remove(common.unwrap_or(0));
                    }
                    want.push((outcome, source));
                    let request = Observation::new(Vantage::Log, outcome);
                    track.push(&Observation { sender, source, ..request }, None);
                }
                let got: Vec<_> = track.samples.iter().map(|it| (it.outcome, it.source)).collect();
                prop_assert_eq!(&got, &want);
                let own = want.iter().filter(|it| it.1 == source).count();
                prop_assert!(track.census.most_from(source) >= own);
            }
        }
    }
}

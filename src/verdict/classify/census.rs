//! Counts of a track's samples, so that a busy track is not searched again for each request.

use std::net::IpAddr;

use probelens_parsers::Fingerprint;

use super::track::Sample;
use crate::model::observation::Outcome;

/// Well above the number of samples, so that few sources share a slot.
const SOURCE_SLOTS: usize = 256;

/// A track has fewer samples than a `u8` can count.
#[derive(Debug)]
pub struct Census {
    outcomes: Vec<(Outcome, u8)>,
    sources: [u8; SOURCE_SLOTS],
}

impl Default for Census {
    fn default() -> Self {
        Self { outcomes: Vec::new(), sources: [0; SOURCE_SLOTS] }
    }
}

impl Census {
    pub fn add(&mut self, sample: &Sample) {
        self.sources[slot_of(sample.source)] += 1;
        match self.outcomes.iter_mut().find(|(outcome, _)| *outcome == sample.outcome) {
            Some((_, count)) => *count += 1,
            None => self.outcomes.push((sample.outcome, 1)),
        }
    }

    /// `sample` is one that was added.
    pub fn remove(&mut self, sample: &Sample) {
        self.sources[slot_of(sample.source)] -= 1;
        if let Some(place) = self.outcomes.iter().position(|&(it, _)| it == sample.outcome) {
            self.outcomes[place].1 -= 1;
            if self.outcomes[place].1 == 0 {
                self.outcomes.swap_remove(place);
            }
        }
    }

    /// An outcome that more than so many samples share.
    pub fn outcome_of_more_than(&self, samples: usize) -> Option<Outcome> {
        let found = self.outcomes.iter().find(|&&(_, count)| usize::from(count) > samples);
        found.map(|&(outcome, _)| outcome)
    }

    /// No more samples than this are from `source`.
    pub fn most_from(&self, source: Option<IpAddr>) -> usize {
        self.sources[slot_of(source)].into()
    }
}

fn slot_of(source: Option<IpAddr>) -> usize {
    let fingerprint = match source {
        Some(IpAddr::V4(v4)) => Fingerprint::of(v4.octets()),
        Some(IpAddr::V6(v6)) => Fingerprint::of(v6.octets()),
        None => Fingerprint::default(),
    };
    u64::from(fingerprint) as usize % SOURCE_SLOTS
}

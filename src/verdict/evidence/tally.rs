//! The counts behind the metrics.

use std::time::Duration;

/// A path keeps a count for this many statuses. Any further one is counted with no status.
const MAX_CODES: usize = 16;

/// Requests by status. `None` is no answer.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CodeCounts(Vec<(Option<u16>, u64)>);

impl CodeCounts {
    pub fn add(&mut self, code: Option<u16>, count: u64) {
        match self.0.iter().position(|&(known, _)| known == code) {
            Some(index) => self.0[index].1 += count,
            None if code.is_some() && self.0.len() >= MAX_CODES => self.add(None, count),
            None => self.0.push((code, count)),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Option<u16>, u64)> + '_ {
        self.0.iter().copied()
    }
}

/// Upper bounds in seconds. 1, 5 and 15 are the default timeouts of the kubelet and of GKE.
pub const DURATION_BUCKETS: [f64; 8] = [0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 5.0, 15.0];

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Durations {
    /// Cumulative, one for each of [`DURATION_BUCKETS`].
    pub at_most: [u64; DURATION_BUCKETS.len()],
    pub count: u64,
    pub seconds: f64,
}

impl Durations {
    pub fn add(&mut self, duration: Duration) {
        let seconds = duration.as_secs_f64();
        for (count, bound) in self.at_most.iter_mut().zip(DURATION_BUCKETS) {
            *count += u64::from(seconds <= bound);
        }
        self.count += 1;
        self.seconds += seconds;
    }
}

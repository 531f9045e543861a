//! Failures that keep coming between passes, though never enough in a row to be an outage.
//!
//! A log that merges several pods by time looks so when one of them fails every check.

use jiff::{SignedDuration, Timestamp};

use super::earlier;

/// Failures closer together than this count once, so that an outage's ragged edge adds little.
const RELAPSES_APART: SignedDuration = SignedDuration::from_secs(10);
const RELAPSES_TO_DOUBT: u32 = 3;
const RELAPSES_TO_BE_SURE: u32 = 6;

/// At least one check in so many must fail.
const MOST_CHECKS_PER_FAILURE: u64 = 8;

/// Failures must go on for this long to be a finding, and then stay away as long to be over.
const LASTING: SignedDuration = SignedDuration::from_mins(2);

/// Quick checks end it sooner, with this many passes in a row.
const PASSES_TO_END: u64 = 32;

/// The checks from a first failure up to the latest one.
#[derive(Debug, Clone, Copy)]
pub struct Scatter {
    pub checks: u64,
    pub failures: u64,
    first_failure: Timestamp,
    last_failure: Timestamp,
    passes_since: u64,
    /// How often it has failed again after a pass, and when that last counted.
    relapses: u32,
    last_relapse: Timestamp,
}

impl Scatter {
    /// What it is after one more check. `None` once the failures are over.
    pub fn after(before: Option<Self>, passes: bool, at: Timestamp) -> Option<Self> {
        if passes {
            return before?.after_pass(at);
        }
        Some(before.unwrap_or_else(|| Self::new(at)).after_failure(at))
    }

    fn new(at: Timestamp) -> Self {
        Self {
            checks: 0,
            failures: 0,
            first_failure: at,
            last_failure: at,
            passes_since: 0,
            relapses: 0,
            last_relapse: at,
        }
    }

    fn after_pass(mut self, at: Timestamp) -> Option<Self> {
        self.passes_since += 1;
        let has_long_passed = self.passes_since >= MOST_CHECKS_PER_FAILURE
            && at.duration_since(self.last_failure) >= LASTING;
        (self.passes_since < PASSES_TO_END && !has_long_passed).then_some(self)
    }

    fn after_failure(mut self, at: Timestamp) -> Self {
        if self.passes_since > 0 && at.duration_since(self.last_relapse) >= RELAPSES_APART {
            self.relapses = self.relapses.saturating_add(1);
            self.last_relapse = at;
        }
        self.checks += std::mem::take(&mut self.passes_since) + 1;
        self.failures += 1;
        self.last_failure = at;
        self
    }

    /// Whether too many checks fail to call the check passing.
    pub fn is_frequent(&self) -> bool {
        self.relapses >= RELAPSES_TO_DOUBT && self.failures * MOST_CHECKS_PER_FAILURE >= self.checks
    }

    /// Whether they have done so for long enough to be a finding.
    pub fn is_lasting(&self) -> bool {
        self.is_frequent()
            && self.relapses >= RELAPSES_TO_BE_SURE
            && self.last_failure.duration_since(self.first_failure) >= LASTING
    }

    pub fn set_clock_back(&mut self, by: SignedDuration) {
        for time in [&mut self.first_failure, &mut self.last_failure, &mut self.last_relapse] {
            *time = earlier(*time, by);
        }
    }
}

//! Time that never jumps.

use std::time::Instant;

use jiff::{SignedDuration, Timestamp};

/// The wall clock at the start, plus the time since. Setting the wall clock expires nothing.
#[derive(Debug)]
pub struct MonotonicClock {
    started_at: Timestamp,
    started: Instant,
}

impl MonotonicClock {
    pub fn start() -> Self {
        Self { started_at: Timestamp::now(), started: Instant::now() }
    }

    pub fn now(&self) -> Timestamp {
        self.started_at.checked_add(self.started.elapsed()).unwrap_or(Timestamp::MAX)
    }

    /// How far the wall clock has been set forward since the start, in whole seconds.
    pub fn skew(&self) -> SignedDuration {
        SignedDuration::from_secs(Timestamp::now().duration_since(self.now()).as_secs())
    }
}

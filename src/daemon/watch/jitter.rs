//! Keeps `watch`'s own requests from looking like a checker's.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

/// From three quarters of the interval to five quarters. In a log with no user agents, requests
/// at a steady rate would be taken for checks.
pub fn with_jitter(interval: Duration) -> Duration {
    let permille = RandomState::new().hash_one(()) % 1000;
    interval.mul_f64(0.75 + permille as f64 / 2000.0)
}

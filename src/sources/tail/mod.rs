//! Follows log files as they grow and rotate, losing and repeating nothing.
//!
//! A [`LogFollower`] reads one log through all its rotations. A [`LogPoller`] owns some followers,
//! and [`follow`] drives it on a thread of its own. Files are polled, because file events can
//! overflow and do not arrive on every kind of volume.

mod file;
mod follower;
mod patterns;
mod read_back;
mod rotated;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::decode::logs::ReadBuffer;
pub use follower::{LogFollower, Start};
pub use patterns::{LogPattern, Patterns};

/// Some logs, read a fair share at a time.
pub trait LogPoller: Send + 'static {
    /// A line reaches its metric within this time.
    const POLL_INTERVAL: Duration = Duration::from_millis(250);

    /// Reads what is new into `scratch`. True if more is waiting.
    fn poll(&mut self, now: Instant, scratch: &mut [u8]) -> bool;
}

/// Reads back what is there, then follows it on a blocking thread until `stop`.
pub fn follow<S: LogPoller>(mut source: S, stop: CancellationToken) -> tokio::task::JoinHandle<()> {
    let mut scratch = ReadBuffer::default();
    let mut is_behind = source.poll(Instant::now(), scratch.bytes());
    tokio::task::spawn_blocking(move || {
        // A last poll follows the stop, so that what is exported on exit is complete.
        while !stop.is_cancelled() {
            if !is_behind {
                std::thread::sleep(S::POLL_INTERVAL);
            }
            is_behind = source.poll(Instant::now(), scratch.bytes());
        }
    })
}

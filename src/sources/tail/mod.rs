//! Follows log files as they grow and rotate, losing and repeating nothing.
//!
//! A [`LogFollower`] reads one log through all its rotations. A [`LogPoller`] owns some followers,
//! and [`follow`] drives it on a thread of its own. Files are polled, because file events can
//! overflow and do not arrive on every kind of volume.

mod file;
mod follower;
mod matching_logs;
mod pattern;
mod read_back;
mod rotated;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::decode::logs::ReadBuffer;
pub use follower::{LogFollower, ReadFrom};
pub use matching_logs::MatchingLogs;
pub use pattern::LogPattern;

/// A request that waits for a further line is given up after this much quiet.
pub const FLUSH_AFTER: Duration = Duration::from_secs(2);

/// Some logs, read a fair share at a time.
pub trait LogPoller: Send + 'static {
    /// A line reaches its metric within this time.
    const POLL_INTERVAL: Duration = Duration::from_millis(250);

    /// Reads what is new into `buffer`. True if more is waiting.
    fn poll(&mut self, now: Instant, buffer: &mut [u8]) -> bool;
}

/// Reads back what is there, then follows it on a blocking thread until `stop`.
pub fn follow<S: LogPoller>(mut source: S, stop: CancellationToken) -> tokio::task::JoinHandle<()> {
    let mut buffer = ReadBuffer::default();
    let mut is_behind = source.poll(Instant::now(), buffer.bytes());
    tokio::task::spawn_blocking(move || {
        loop {
            if !is_behind {
                std::thread::sleep(S::POLL_INTERVAL);
            }
            // One whole poll follows the stop, so that what is exported on exit is complete.
            let is_last = stop.is_cancelled();
            is_behind = source.poll(Instant::now(), buffer.bytes());
            if is_last {
                return;
            }
        }
    })
}

//! Waits that suit an emulated node: they look seldom, and allow it minutes.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use super::daemons;

/// Only a hung test ever waits this long.
const PATIENCE: Duration = Duration::from_secs(480);

/// Looks until what it sees is as wanted, and gives that. A failure shows the last thing seen.
#[track_caller]
pub fn until<T: Debug>(
    what: &str,
    mut look: impl FnMut() -> T,
    mut is_wanted: impl FnMut(&T) -> bool,
) -> T {
    let start = Instant::now();
    loop {
        let seen = look();
        if is_wanted(&seen) {
            return seen;
        }
        assert_eq!(daemons::ended(), None, "a daemon ended during the wait for {what}");
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}, and last saw {seen:?}");
        std::thread::sleep(Duration::from_secs(1));
    }
}

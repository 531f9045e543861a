//! What the suites need to drive the real binary.

#![allow(dead_code, reason = "each suite uses its own part")]

pub mod access_log;
pub mod agent;
pub mod check;
pub mod command;
pub mod folder;
pub mod http;
pub mod injected;
pub mod kubelet;
pub mod lb_log;
pub mod metrics;
pub mod names;
pub mod otlp;
pub mod process;
pub mod scenarios;
pub mod setup;
pub mod stand_in;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Only a hung test ever waits this long.
const PATIENCE: Duration = Duration::from_secs(180);

/// A file of the repository, by its path from the root.
pub fn repository_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn fixture(path: &str) -> String {
    repository_file("tests/fixtures").join(path).display().to_string()
}

/// Polls until `condition` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut condition: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = condition() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Text with one space between words, so that a test does not depend on wrapping or padding.
pub fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

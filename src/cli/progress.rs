//! A progress bar on standard error, for work that takes more than a moment.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

const QUIET_FOR: Duration = Duration::from_millis(300);
const SPINNER_TICK: Duration = Duration::from_millis(300);

/// Shows nothing unless standard error is a terminal, and leaves nothing behind.
pub struct Progress {
    started: Instant,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn new() -> Self {
        Self { started: Instant::now(), bar: None }
    }

    pub fn show(&mut self, done: u64, total: Option<u64>) {
        if self.started.elapsed() >= QUIET_FOR {
            self.bar.get_or_insert_with(|| bar(total)).set_position(done);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

fn bar(total: Option<u64>) -> ProgressBar {
    let (bar, template) = match total {
        Some(total) => (ProgressBar::new(total), "reading {bar:30} {bytes} of {total_bytes}"),
        None => (ProgressBar::no_length(), "reading {bytes}"),
    };
    match ProgressStyle::with_template(template) {
        Ok(style) => bar.with_style(style),
        Err(_) => bar,
    }
}

/// A spinner for the pods that are being asked. It turns by itself, since one pod can take a whole
/// timeout, and like the bar it shows only on a terminal.
pub fn of_pods(total: usize) -> ProgressBar {
    if total == 0 {
        return ProgressBar::hidden();
    }
    let mut bar = ProgressBar::new(total as u64);
    if let Ok(style) =
        ProgressStyle::with_template("{spinner} asking pods: {pos} of {len} done, {elapsed}")
    {
        bar = bar.with_style(style.tick_chars("|/-\\ "));
    }
    bar.enable_steady_tick(SPINNER_TICK);
    bar
}

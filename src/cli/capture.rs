//! `probelens capture`.

use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::log_flags::LogFlags;
use super::output::{self, Exit, Format};
use super::probe::duration;
use super::process;
use super::run::own_pod;
use super::verdict_flags::VerdictFlags;
use crate::decode::logs::LogProfile;
use crate::model::observation::Observation;
use crate::model::phrases::count_of;
use crate::sources::capture::{Capture, CaptureError, CaptureScope};
use crate::verdict::analysis::Analysis;

/// Watch this pod's packets for a minute, and give the verdict
///
/// Made for `kubectl debug`. It needs NET_RAW, and only listens. Ctrl-C ends it early. The report
/// and the exit status are those of `analyze`.
#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  probelens capture --duration 2m --expect-lb")]
pub struct Args {
    /// How long to watch
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = duration)]
    duration: Duration,

    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    verdict: VerdictFlags,

    #[command(flatten)]
    logs: LogFlags,
}

pub fn run(args: &Args) -> anyhow::Result<Exit> {
    let probers = Arc::new(args.logs.settings_on(args.verdict.provider()).probers);
    let mut capture = Capture::open(probers, CaptureScope::Pod)?;
    let mut analysis =
        Analysis::new(args.verdict.config(), own_pod(&args.verdict), args.verdict.workload());

    let runtime = super::runtime()?;
    let stop = runtime.block_on(async { process::stop_on_signal() })?;
    // Reading packets blocks this thread, so another waits for the signal.
    let signal = stop.clone().cancelled_owned();
    std::thread::Builder::new().spawn(move || runtime.block_on(signal))?;
    read_for(args.duration, &stop, &mut capture, &mut analysis)?;

    let dropped = capture.counts().dropped;
    if dropped > 0 {
        let packets = count_of(dropped, "packet");
        output::print_warning(&format!(
            "the kernel dropped {packets}, so some checks may be missing"
        ));
    }
    let profile = LogProfile {
        is_capture: true,
        has_unread_packets: dropped > 0,
        last_time: Some(Timestamp::now()),
        ..LogProfile::default()
    };
    super::analyze::report(&analysis.conclude(profile), args.format)
}

fn read_for(
    duration: Duration,
    stop: &CancellationToken,
    capture: &mut Capture,
    analysis: &mut Analysis,
) -> Result<(), CaptureError> {
    let progress = progress_bar(duration);
    let started = Instant::now();
    let mut checks = 0;
    while started.elapsed() < duration && !stop.is_cancelled() {
        capture.poll(&mut |_, observation: Observation| {
            checks += u64::from(observation.sender.is_some());
            analysis.observe(None, observation);
        })?;
        progress.set_message(count_of(checks, "check"));
        progress.set_position(started.elapsed().as_secs());
    }
    progress.finish_and_clear();
    Ok(())
}

/// Where standard error is no terminal, one line says why nothing is happening yet.
fn progress_bar(duration: Duration) -> ProgressBar {
    let seconds = duration.as_secs().max(1);
    let bar = ProgressBar::new(seconds);
    if bar.is_hidden() {
        writeln!(std::io::stderr(), "watching for health checks for {seconds} s").ok();
    }
    match ProgressStyle::with_template("watching {bar:30} {pos} of {len} s, {msg}") {
        Ok(style) => bar.with_style(style),
        Err(_) => bar,
    }
}

//! `probelens parse`.

use std::cell::RefCell;
use std::io::{self, Write};
use std::net::IpAddr;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use jiff::Timestamp;
use serde::Serialize;

use super::log_flags::LogFlags;
use super::{Exit, output};
use crate::model::observation::{
    Mismatch, Observation, Outcome, PodName, Recognition, RequestPath,
};
use crate::render::traffic::classification;
use crate::sources::saved;
use crate::verdict::analysis::Analysis;
use crate::verdict::{Reason, VerdictConfig};

/// Print one JSON line for each health check in a log or a packet capture
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Logs or packet captures, folders of them, or - for standard input
    #[arg(value_name = "FILE", default_value = "-")]
    inputs: Vec<PathBuf>,

    /// Print the requests of every client, not only the checks
    #[arg(long)]
    all: bool,

    /// Print every request, and say why the verdict takes it for a check or not
    #[arg(long)]
    explain: bool,

    #[command(flatten)]
    log: LogFlags,
}

#[derive(Serialize)]
struct Row<'a> {
    prober: Option<&'static str>,
    evidence: Option<Recognition>,
    method: Option<&'a str>,
    path: Option<&'a RequestPath>,
    status: Option<u16>,
    source: Option<IpAddr>,
    time: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mismatch: Option<Mismatch>,
    /// A gRPC check has the status 200 whether or not it passes.
    #[serde(skip_serializing_if = "Option::is_none")]
    serving: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pod: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    check: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<&'static str>,
}

impl<'a> Row<'a> {
    fn new(pod: Option<&PodName>, observation: &'a Observation, reason: Option<Reason>) -> Self {
        Self {
            prober: observation.sender.map(|sender| sender.prober.name),
            evidence: observation.sender.map(|sender| sender.evidence),
            method: observation.method.as_ref().map(http::Method::as_str),
            path: observation.path.as_ref(),
            status: observation.outcome.status(),
            source: observation.source,
            time: observation.time,
            mismatch: match observation.outcome {
                Outcome::Protocol(mismatch) => Some(mismatch),
                _ => None,
            },
            serving: match observation.outcome {
                Outcome::Grpc { serving } => Some(serving),
                _ => None,
            },
            pod: pod.map(PodName::to_string),
            check: reason.map(Reason::is_check),
            why: reason.map(classification),
        }
    }

    /// A protocol error that names no source may be a check's.
    fn is_check(&self) -> bool {
        self.prober.is_some() || self.mismatch.is_some() && self.source.is_none()
    }
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let mut settings = args.log.settings();
    let wants_all = args.all || args.explain;
    if wants_all {
        settings.want_every_request();
    }
    let mut analysis = Analysis::new(VerdictConfig::default(), PodName::new("", ""), None);
    let rows = RefCell::new(Vec::new());
    let mut stdout = io::stdout().lock();
    let mut written = Ok(());
    // Rows go out after each read, so that a log that is being followed shows them at once.
    let mut write_rows = || {
        written = stdout.write_all(&rows.take()).and_then(|()| stdout.flush());
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let summary = saved::follow(
        &args.inputs,
        &Arc::new(settings),
        &mut write_rows,
        &mut |pod: Option<&PodName>, observation: Observation| {
            let reason = if args.explain { analysis.classify(pod, &observation) } else { None };
            let row = Row::new(pod, &observation, reason);
            let mut rows = rows.borrow_mut();
            if (wants_all || row.is_check()) && serde_json::to_writer(&mut *rows, &row).is_ok() {
                rows.push(b'\n');
            }
        },
    );
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Ok(Exit::Clean),
        result => result.context("cannot write to standard output")?,
    }
    summary.warnings.iter().for_each(|warning| output::print_warning(warning));
    if wants_all && summary.profile.is_capture {
        output::print_warning("a packet capture gives only its checks, and no user's request");
    }
    output::warn_of_skipped(summary.counts);
    let exit = if summary.errors.is_empty() { Exit::Clean } else { Exit::Trouble };
    summary.errors.into_iter().for_each(|error| output::print_error(&error.into()));
    Ok(exit)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::observation::Vantage;

    #[test]
    fn a_grpc_check_says_whether_it_passed() {
        let observation = Observation::new(Vantage::Log, Outcome::Grpc { serving: false });
        let row = serde_json::to_value(Row::new(None, &observation, None)).unwrap();
        assert_eq!(row["serving"], false);
    }
}

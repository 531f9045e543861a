//! Reads logs and packet captures that already exist, in the forms that people save them in.
//!
//! `files` expands the arguments into inputs, and `open` turns each into packets or UTF-8 lines,
//! oldest first, whatever compression, encoding or export format it came in. `reading` decodes one
//! input, and the inputs of one pod are merged by time.
//! Memory does not grow with the input. An input that fails is reported with its name, and
//! everything else, including what came before the failure, is still delivered.

pub(crate) mod blocks;
pub(crate) mod downloads;
mod entries;
mod files;
mod open;
mod order;
mod peeked;
mod reading;

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::decode::logs::{LogProfile, LogSettings, ReadBuffer, ReadCounts, Sink};
use crate::model::lb_log::LbLog;
use crate::model::observation::PodName;
pub use files::ReadError;
use peeked::Lookahead;
use reading::OpenInput;

/// A pod's files are merged by time in groups of this many.
const MAX_OPEN_FILES: usize = 32;

pub const EMPTY_EXPORT: &str = "The log has no entry. Either none matched in that time, or the log is off or in another project.";

#[derive(Debug, Default)]
pub struct Summary {
    pub counts: ReadCounts,
    /// What load balancers' own logs held.
    pub lb_log: LbLog,
    /// Whether any input gave a byte of a pod's log, or a packet.
    pub has_content: bool,
    /// Some input was an empty list, which is what gcloud prints when nothing matches.
    pub has_empty_export: bool,
    pub profile: LogProfile,
    /// The named pods that logged a request, whether or not it was a check.
    pub pods: BTreeSet<PodName>,
    /// The named pods whose log complains of their own address in the `Host` header.
    pub refusing_pods: BTreeSet<PodName>,
    /// Inputs that could not be read, each with its name and the cause. The others were read.
    pub errors: Vec<ReadError>,
    /// What is missing from inputs that were read, each with its name.
    pub warnings: Vec<String>,
}

/// Reads files, folders and `-` as one log, and delivers each pod's observations oldest first.
///
/// `progress` is told the bytes read so far, and their total if that is known.
pub fn read(
    inputs: &[PathBuf],
    settings: &Arc<LogSettings>,
    progress: &mut impl FnMut(u64, Option<u64>),
    sink: &mut impl Sink,
) -> Summary {
    let mut report = |done, total| {
        progress(done, total);
        ControlFlow::Continue(())
    };
    read_all(inputs, settings, Lookahead::UntilSure, &mut report, sink)
}

/// Like [`read`], for input that may still be being written. `after_read` can stop it.
pub fn follow(
    inputs: &[PathBuf],
    settings: &Arc<LogSettings>,
    after_read: &mut impl FnMut() -> ControlFlow<()>,
    sink: &mut impl Sink,
) -> Summary {
    read_all(inputs, settings, Lookahead::OneRead, &mut |_, _| after_read(), sink)
}

fn read_all(
    paths: &[PathBuf],
    settings: &Arc<LogSettings>,
    lookahead: Lookahead,
    report: &mut impl FnMut(u64, Option<u64>) -> ControlFlow<()>,
    sink: &mut impl Sink,
) -> Summary {
    let mut summary = Summary::default();
    let inputs = files::list(paths, &mut summary.errors);
    let total = inputs.iter().map(|input| input.size).sum();
    let done = Arc::new(AtomicU64::new(0));
    let mut buffer = ReadBuffer::default();
    for group in inputs.chunk_by(|a, b| a.pod == b.pod).flat_map(|pod| pod.chunks(MAX_OPEN_FILES)) {
        let mut open_inputs = Vec::new();
        for input in group {
            match open::open(input, lookahead, done.clone()) {
                Ok((open::Content::EmptyList, _)) => summary.has_empty_export = true,
                Ok((content, bytes)) => {
                    open_inputs.push(OpenInput::new(input, content, bytes, settings))
                }
                Err(error) => summary.errors.push(input.failure(error)),
            }
        }
        while !open_inputs.is_empty() {
            // An input with nothing queued may hold the oldest observation of all.
            if let Some(place) =
                open_inputs.iter().position(|open_input| open_input.queue.is_empty())
            {
                if open_inputs[place].has_ended {
                    open_inputs.remove(place).summarise(&mut summary);
                    continue;
                }
                let is_alone = open_inputs.len() == 1;
                let next = &mut open_inputs[place];
                let result = if is_alone {
                    next.advance(buffer.bytes(), &mut summary.lb_log, sink)
                } else {
                    next.fill_queue(buffer.bytes(), &mut summary.lb_log)
                };
                if let Err(error) = result {
                    summary.errors.push(next.input.failure(error));
                }
                if report(done.load(Ordering::Relaxed), total).is_break() {
                    return summary;
                }
            } else if let Some(oldest) =
                open_inputs.iter_mut().min_by_key(|open_input| open_input.queue[0].1.time)
                && let Some((pod, observation)) = oldest.queue.pop_front()
            {
                sink(pod.as_ref(), observation);
            }
        }
    }
    let _ = report(done.load(Ordering::Relaxed), total);
    summary
}

//! Reads one stream of log lines.

use std::sync::Arc;

use jiff::Timestamp;

use super::lines::{LineBuffer, MAX_LINE_BYTES, Piece};
use crate::catalog::probers::Probers;
use crate::observation::{Observation, PodName};

/// How to read logs. Built once, and shared by every reader.
#[derive(Debug)]
pub struct LogSettings {
    pub probers: Probers,
}

impl LogSettings {
    pub fn new(probers: Probers) -> Self {
        Self { probers }
    }
}

/// Takes each request that is or may be a check, with the pod that its line names, if any.
pub trait Sink: FnMut(Option<&PodName>, Observation) {}

impl<F: FnMut(Option<&PodName>, Observation)> Sink for F {}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ReadCounts {
    pub lines: u64,
    /// Lines that name a checker but hold no request that could be read.
    pub not_understood: u64,
    /// Lines that were too long.
    pub overlong_lines: u64,
    /// Candidate lines that were binary or not UTF-8.
    pub invalid_lines: u64,
    /// The bytes of both kinds of skipped line.
    pub skipped_bytes: u64,
}

/// What kind of log this is, so that an `unknown` verdict can say why.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct LogProfile {
    pub has_requests_with_agent: bool,
    pub has_requests_without_agent: bool,
    /// How to make the server that wrote it log user agents, in a sentence or two.
    pub way_out: Option<&'static str>,
    /// The time of the newest line, of any kind.
    pub last_time: Option<Timestamp>,
}

/// The state of one stream, such as a container's log across its rotations.
#[derive(Debug)]
pub struct LogReader {
    settings: Arc<LogSettings>,
    container: Option<Arc<str>>,
    counts: ReadCounts,
    profile: LogProfile,
}

impl LogReader {
    /// `container` names the container for lines that do not.
    pub fn new(settings: Arc<LogSettings>, container: Option<Arc<str>>) -> Self {
        Self { settings, container, counts: ReadCounts::default(), profile: LogProfile::default() }
    }

    /// Reads bytes that may be cut anywhere. Each open file of the stream has its own `buffer`.
    pub fn feed(&mut self, buffer: &mut LineBuffer, bytes: &[u8], sink: &mut impl Sink) {
        for bytes in bytes.chunks(MAX_LINE_BYTES) {
            buffer.push(bytes, |piece| self.read(piece, sink));
        }
    }

    /// Reads the last line of a file that has ended.
    pub fn end_file(&mut self, buffer: &mut LineBuffer, sink: &mut impl Sink) {
        buffer.finish(|piece| self.read(piece, sink));
    }

    /// Gives up the requests that wait for a further line. Call it when the stream ends or falls quiet.
    pub fn flush(&mut self, _sink: &mut impl Sink) {}

    /// The counts since the last call.
    pub fn take_counts(&mut self) -> ReadCounts {
        std::mem::take(&mut self.counts)
    }

    pub fn profile(&self) -> LogProfile {
        self.profile
    }

    fn read(&mut self, piece: Piece<'_>, _sink: &mut impl Sink) {
        match piece {
            Piece::Lines(lines) => {
                self.counts.lines += memchr::memchr_iter(b'\n', lines).count() as u64;
            }
            Piece::Skipped { bytes, ends_line } => {
                self.counts.skipped_bytes += bytes as u64;
                self.counts.overlong_lines += u64::from(ends_line);
                self.counts.lines += u64::from(ends_line);
            }
        }
    }
}

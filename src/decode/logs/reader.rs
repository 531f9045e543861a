//! Reads one log, in which wrappers may name many containers.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::Arc;

use jiff::Timestamp;
use probelens_parsers::wrapper::{self, Origin};
use probelens_parsers::{Fingerprint, without_colour};

use super::LogSettings;
use super::clock::EndTime;
use super::container::{ContainerLog, ReaderContext};
use super::lines::{LineBuffer, MAX_LINE_BYTES, Piece};
use super::scan::Pace;
use crate::model::observation::{Observation, PodName};
use crate::model::text::printable;

/// Past this many named containers, what is known of each is dropped and learnt again.
const MAX_CONTAINERS: usize = 2048;

/// The same goes for when their unfinished lines come to this much.
const MAX_PIECE_BYTES: usize = 4 * MAX_LINE_BYTES;

const KUBECTL_PREFIX: &[u8] = b"[pod/";

/// The longest name that Kubernetes allows a container.
const MAX_CONTAINER_CHARS: usize = 63;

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
    /// Lines that were binary or not UTF-8. While a log is skimmed, only candidates are checked.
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
    pub user_agent_hint: Option<&'static str>,
    /// The time of the newest line, of any kind.
    pub last_time: Option<Timestamp>,
    /// Its times state no zone, so they may be local.
    pub lacks_zone: bool,
    /// It is a packet capture, and no log.
    pub is_capture: bool,
}

impl AddAssign for ReadCounts {
    fn add_assign(&mut self, other: Self) {
        self.lines += other.lines;
        self.not_understood += other.not_understood;
        self.overlong_lines += other.overlong_lines;
        self.invalid_lines += other.invalid_lines;
        self.skipped_bytes += other.skipped_bytes;
    }
}

impl AddAssign for LogProfile {
    fn add_assign(&mut self, other: Self) {
        self.has_requests_with_agent |= other.has_requests_with_agent;
        self.has_requests_without_agent |= other.has_requests_without_agent;
        self.user_agent_hint = self.user_agent_hint.or(other.user_agent_hint);
        self.last_time = self.last_time.max(other.last_time);
        self.lacks_zone |= other.lacks_zone;
        self.is_capture |= other.is_capture;
    }
}

/// The state of one stream, such as a container's log across its rotations.
#[derive(Debug)]
pub struct LogReader {
    settings: Arc<LogSettings>,
    /// The lines whose wrapper names no container.
    own: ContainerLog,
    named: BTreeMap<Fingerprint, ContainerLog>,
    /// The container that the last line named. A wrapper may name it only once for a block of lines.
    last_named: Option<Fingerprint>,
    /// The pod whose container writes this log, where Kubernetes has said so.
    writer: Option<PodName>,
    /// The bytes of whole lines so far. Choices go by this, and never by where a read ended.
    offset: u64,
    pace: Pace,
    end_time: EndTime,
    counts: ReadCounts,
}

impl LogReader {
    /// `container` names the container for lines that do not.
    pub fn new(settings: Arc<LogSettings>, container: Option<Arc<str>>) -> Self {
        Self {
            settings,
            own: ContainerLog::new(None, container, 0),
            named: BTreeMap::new(),
            last_named: None,
            writer: None,
            offset: 0,
            pace: Pace::EveryLine,
            end_time: EndTime::default(),
            counts: ReadCounts::default(),
        }
    }

    /// For a container's own output. A log shipper prints other pods' lines, and no pod may speak
    /// for another.
    pub fn of_container(settings: Arc<LogSettings>, pod: &PodName, container: Arc<str>) -> Self {
        Self { writer: Some(pod.clone()), ..Self::new(settings, Some(container)) }
    }

    /// A reader of the same log that has read nothing.
    pub fn fresh(&self) -> Self {
        Self { writer: self.writer.clone(), ..Self::new(self.settings.clone(), None) }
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
    pub fn flush(&mut self, sink: &mut impl Sink) {
        let Self { settings, counts, offset, .. } = self;
        let mut cx = ReaderContext { settings, counts, offset: *offset, sink };
        self.own.flush(&mut cx);
        self.named.values_mut().for_each(|container| container.flush(&mut cx));
    }

    /// The counts since the last call.
    pub fn take_counts(&mut self) -> ReadCounts {
        std::mem::take(&mut self.counts)
    }

    pub fn profile(&self) -> LogProfile {
        let end = self.end_time.end();
        let mut profile = LogProfile {
            last_time: end.map(|time| time.at),
            lacks_zone: end.is_some_and(|time| !time.has_zone),
            ..LogProfile::default()
        };
        self.named.values().chain([&self.own]).for_each(|container| container.add_to(&mut profile));
        profile
    }

    /// The pods that lines have named, and that have logged a request of any client.
    pub fn serving_pods(&self) -> impl Iterator<Item = &PodName> {
        self.named.values().filter_map(ContainerLog::serving_pod)
    }

    fn read(&mut self, piece: Piece<'_>, sink: &mut impl Sink) {
        match piece {
            Piece::Lines(lines) => {
                self.counts.lines += bytecount::count(lines, b'\n') as u64;
                self.scan(lines, sink);
                self.end_time.see_lines(lines);
            }
            Piece::Skipped { bytes, ends_line } => {
                self.counts.skipped_bytes += bytes as u64;
                self.counts.overlong_lines += u64::from(ends_line);
                self.counts.lines += u64::from(ends_line);
            }
        }
    }

    fn scan(&mut self, mut lines: &[u8], sink: &mut impl Sink) {
        let mut next_marked = None;
        while !lines.is_empty() {
            if !self.named.is_empty() && !self.settings.wants_every_request {
                lines = self.skip_prefixed(lines, &mut next_marked);
            }
            let next = self.settings.searchers.next_line(self.pace, lines, self.offset);
            let next = next.unwrap_or(lines.len()..lines.len());
            if self.pace == Pace::Search {
                self.count_invalid(&lines[..next.start]);
            }
            self.offset += next.start as u64;
            if !next.is_empty() {
                self.read_line(&lines[next.clone()], sink);
            }
            self.offset += next.len() as u64;
            lines = &lines[next.end..];
        }
    }

    /// Passes over the leading lines that a skim would not parse, if `kubectl logs --prefix` says
    /// that they are of containers which may be skimmed. `next_marked` keeps the place in the log of
    /// the next line that a skim stops at, so that no byte is searched twice.
    fn skip_prefixed<'a>(&mut self, lines: &'a [u8], next_marked: &mut Option<u64>) -> &'a [u8] {
        let mut rest = lines;
        // The prefix of the line before, which was skipped. Most lines repeat it.
        let mut skipped_prefix: &[u8] = &[];
        loop {
            let mut key = self.last_named;
            if skipped_prefix.is_empty() || !rest.starts_with(skipped_prefix) {
                let Some(prefix) = kubectl_prefix(rest) else { return rest };
                let named = Fingerprint::of(&prefix[KUBECTL_PREFIX.len() - 1..prefix.len() - 1]);
                if self.named.get(&named).is_none_or(|log| log.pace(self.offset) != Pace::Skim) {
                    return rest;
                }
                key = Some(named);
                skipped_prefix = prefix;
            }
            if next_marked.is_none_or(|marked| marked < self.offset) {
                let line = self.settings.searchers.next_line(Pace::Skim, rest, self.offset);
                *next_marked = Some(self.offset + line.map_or(rest.len(), |it| it.start) as u64);
            }
            if *next_marked == Some(self.offset) {
                return rest;
            }
            let length = memchr::memchr(b'\n', rest).map_or(rest.len(), |end| end + 1);
            rest = &rest[length..];
            self.offset += length as u64;
            self.last_named = key;
        }
    }

    fn count_invalid(&mut self, lines: &[u8]) {
        if !lines.is_empty() && as_text(lines).is_none() {
            lines.split_inclusive(|&byte| byte == b'\n').for_each(|line| _ = self.text_of(line));
        }
    }

    /// Counts the line as skipped if it is not text.
    fn text_of<'a>(&mut self, line: &'a [u8]) -> Option<&'a str> {
        // A writer that does not append leaves a hole of zeros when its file is truncated.
        let start = line.iter().position(|&byte| byte != 0).unwrap_or(0);
        let text = as_text(&line[start..]);
        self.counts.invalid_lines += u64::from(text.is_none());
        self.counts.skipped_bytes += if text.is_none() { line.len() } else { start } as u64;
        text
    }

    fn read_line(&mut self, line: &[u8], sink: &mut impl Sink) {
        let Some(line) = self.text_of(line) else { return };
        let line =
            without_colour(line.trim_end_matches(['\n', '\r']).trim_start_matches('\u{feff}'));
        let line = wrapper::unwrap(&line);
        let held = || self.named.values().map(ContainerLog::held_bytes).sum::<usize>();
        if self.named.len() > MAX_CONTAINERS || line.is_partial && held() > MAX_PIECE_BYTES {
            self.counts.skipped_bytes += held() as u64;
            self.flush(sink);
            self.named.clear();
        }
        let continues_block = line.content.starts_with([' ', '\t', '}']);
        self.last_named = line.origin.map(key_of).or(self.last_named.filter(|_| continues_block));
        let container = match (line.origin, &self.writer) {
            (Some(origin), Some(writer)) if origin.pod != writer.pod() => return,
            (_, Some(_)) => &mut self.own,
            (Some(origin), None) => {
                let key = self.last_named.unwrap_or_default();
                self.named.entry(key).or_insert_with(|| container_log_of(origin, self.offset))
            }
            (None, None) => {
                self.last_named.and_then(|key| self.named.get_mut(&key)).unwrap_or(&mut self.own)
            }
        };
        let settings = &*self.settings;
        let offset = self.offset;
        let time = container
            .read(&line, &mut ReaderContext { settings, counts: &mut self.counts, offset, sink });
        self.end_time.see_request(time);
        // In a merged log, any line could be the first of a container with another format. So
        // only `skip_prefixed` passes over lines there.
        let is_read_whole = settings.wants_every_request || !self.named.is_empty();
        self.pace = if is_read_whole { Pace::EveryLine } else { self.own.pace(offset) };
    }
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    std::str::from_utf8(bytes).ok().filter(|_| memchr::memchr(0, bytes).is_none())
}

/// `[pod/NAME/CONTAINER]`, if the first line starts so.
fn kubectl_prefix(lines: &[u8]) -> Option<&[u8]> {
    if !lines.starts_with(KUBECTL_PREFIX) {
        return None;
    }
    let end = memchr::memchr2(b']', b'\n', lines).filter(|&end| lines[end] == b']')?;
    Some(&lines[..=end])
}

/// With no namespace, this is also the fingerprint of `/NAME/CONTAINER` in kubectl's prefix.
fn key_of(origin: Origin<'_>) -> Fingerprint {
    Fingerprint::of(origin.namespace).and("/").and(origin.pod).and("/").and(origin.container)
}

fn container_log_of(origin: Origin<'_>, start: u64) -> ContainerLog {
    let container: String = printable(origin.container).chars().take(MAX_CONTAINER_CHARS).collect();
    let container = (!container.is_empty()).then(|| container.into());
    ContainerLog::new(Some(PodName::new(origin.namespace, origin.pod)), container, start)
}

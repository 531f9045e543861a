//! Reads one log, in which wrappers may name many containers.

use std::cell::LazyCell;
use std::sync::Arc;

use probelens_parsers::{Fingerprint, Run, without_colour, wrapper};

use super::clock::EndTime;
use super::container::{ContainerLog, ReaderContext};
use super::lines::{LineBuffer, MAX_LINE_BYTES, Piece};
use super::named::{NamedLogs, key_at_a_glance, key_of, kubectl_prefix};
use super::scan::Pace;
use super::{LogProfile, LogSettings, ReadCounts, Table};
use crate::model::observation::{Observation, PodName};

/// Past this many named containers, what is known of each is dropped and learnt again.
const MAX_CONTAINERS: usize = 2048;

/// It is also dropped when their unfinished lines come to this many bytes.
const MAX_PIECE_BYTES: usize = 4 * MAX_LINE_BYTES;

/// Takes each request that is or may be a check, with the pod that its line names, if any.
pub trait Sink: FnMut(Option<&PodName>, Observation) {}

impl<F: FnMut(Option<&PodName>, Observation)> Sink for F {}

/// The state of one stream, such as a container's log across its rotations.
#[derive(Debug)]
pub struct LogReader {
    settings: Arc<LogSettings>,
    /// The lines whose wrapper names no container.
    own: ContainerLog,
    named: NamedLogs,
    /// The container that the last line named. A wrapper may name it only once for a block of
    /// lines.
    last_named: Option<Fingerprint>,
    /// The pod whose container writes this log, where Kubernetes has said so.
    writer: Option<PodName>,
    /// The bytes of whole lines so far. Choices go by this, and never by where a read ended.
    offset: u64,
    pace: Pace,
    /// Set if the lines are rows of CSV.
    table: Option<Arc<Table>>,
    run: Run,
    end_time: EndTime,
    counts: ReadCounts,
}

/// How far it is known which container some lines are of.
enum Wrapped<'a> {
    /// For as long as they start with this.
    Prefix(&'a [u8]),
    /// Only for the first, which is this long.
    Line(usize),
}

impl LogReader {
    /// `container` names the container for lines that do not.
    pub fn new(settings: Arc<LogSettings>, container: Option<Arc<str>>) -> Self {
        Self {
            settings,
            own: ContainerLog::new(None, container, 0),
            named: NamedLogs::default(),
            last_named: None,
            writer: None,
            offset: 0,
            pace: Pace::EveryLine,
            table: None,
            run: Run::default(),
            end_time: EndTime::default(),
            counts: ReadCounts::default(),
        }
    }

    /// For a container's own output. A log shipper prints other pods' lines, and no pod may speak
    /// for another.
    pub fn of_container(settings: Arc<LogSettings>, pod: &PodName, container: Arc<str>) -> Self {
        Self { writer: Some(pod.clone()), ..Self::new(settings, Some(container)) }
    }

    /// With a table, the lines are its rows.
    pub fn of_rows(mut self, table: Option<Arc<Table>>) -> Self {
        self.end_time.table.clone_from(&table);
        Self { table, ..self }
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

    /// Gives up the requests that wait for a further line. Call it when the stream ends or falls
    /// quiet.
    pub fn flush(&mut self, sink: &mut impl Sink) {
        let Self { settings, counts, end_time, offset, .. } = self;
        let mut cx = ReaderContext { settings, counts, end_time, offset: *offset, sink };
        self.own.flush(&mut cx);
        self.named.iter_mut().for_each(|container| container.flush(&mut cx));
        self.end_time.settle();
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
        self.named.iter().chain([&self.own]).for_each(|container| container.add_to(&mut profile));
        profile
    }

    /// The pods that lines have named, and that have logged a request of any client.
    pub fn serving_pods(&self) -> impl Iterator<Item = &PodName> {
        self.named.iter().filter_map(ContainerLog::serving_pod)
    }

    pub fn refusing_pods(&self) -> impl Iterator<Item = &PodName> {
        self.named.iter().filter_map(ContainerLog::refusing_pod)
    }

    fn read(&mut self, piece: Piece<'_>, sink: &mut impl Sink) {
        match piece {
            Piece::Lines(lines) => {
                if self.settings.counts_lines {
                    self.counts.lines += bytecount::count(lines, b'\n') as u64;
                }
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

    fn scan(&mut self, block: &[u8], sink: &mut impl Sink) {
        let text = LazyCell::new(|| str::from_utf8(block).unwrap_or_default());
        let mut lines = block;
        let mut next_marked = None;
        let mut expects_run = false;
        while !lines.is_empty() {
            if !self.named.is_empty() && !self.settings.wants_every_request {
                lines = self.skip_named(lines, &mut next_marked);
            }
            let next = self.settings.searchers.next_line(self.pace, lines, self.offset);
            let next = next.unwrap_or(lines.len()..lines.len());
            if self.pace == Pace::Search {
                self.count_invalid(&lines[..next.start]);
            }
            self.offset += next.start as u64;
            lines = &lines[next.start..];
            let mut length = 0;
            if expects_run && let Some(rest) = text.get(block.len() - lines.len()..) {
                length = self.read_run(rest, sink);
            }
            if length == 0 && !next.is_empty() {
                length = next.len();
                let line = Table::read(self.table.as_deref(), &lines[..length]);
                expects_run = self.read_line(&line, sink) && self.table.is_none();
                self.offset += length as u64;
            }
            lines = &lines[length..];
        }
    }

    /// Passes over the leading lines that a skim would not parse, if their wrappers say that they
    /// are of containers which may be skimmed. `next_marked` keeps the place in the log of the next
    /// line that a skim stops at, so that no byte is searched twice.
    fn skip_named<'a>(&mut self, lines: &'a [u8], next_marked: &mut Option<u64>) -> &'a [u8] {
        let mut rest = lines;
        while let Some((key, wrapped)) = self.skimmed_line(rest) {
            let marked = next_marked.filter(|&marked| marked >= self.offset).unwrap_or_else(|| {
                let line = self.settings.searchers.next_line(Pace::Skim, rest, self.offset);
                self.offset + line.map_or(rest.len(), |line| line.start) as u64
            });
            *next_marked = Some(marked);
            let unmarked = &rest[..(marked - self.offset) as usize];
            let length = match wrapped {
                Wrapped::Prefix(prefix) => length_of_run(prefix, unmarked),
                Wrapped::Line(length) => length.min(unmarked.len()),
            };
            if length == 0 {
                break;
            }
            rest = &rest[length..];
            self.offset += length as u64;
            self.last_named = Some(key);
        }
        rest
    }

    /// The container of the first line, if it may be skimmed.
    #[inline]
    fn skimmed_line<'a>(&mut self, lines: &'a [u8]) -> Option<(Fingerprint, Wrapped<'a>)> {
        if let Some(prefix) = kubectl_prefix(lines) {
            return Some((self.named.skimmed_key(prefix, self.offset)?, Wrapped::Prefix(prefix)));
        }
        let end = memchr::memchr(b'\n', lines)?;
        let key = key_at_a_glance(&lines[..end], self.table.as_deref())?;
        let log = self.named.get(key).filter(|log| log.is_well_known())?;
        (log.pace(self.offset) == Pace::Skim).then_some((key, Wrapped::Line(end + 1)))
    }

    /// Reads the leading lines that go on with the last container's run, and gives their length.
    fn read_run(&mut self, lines: &str, sink: &mut impl Sink) -> usize {
        let Self { settings, counts, end_time, run, offset, .. } = self;
        let mut cx = ReaderContext { settings, counts, end_time, offset: *offset, sink };
        match self.last_named {
            None => self.own.read_run(run, "", lines, &mut cx),
            Some(key) => {
                let length = kubectl_prefix(lines.as_bytes()).map_or(0, <[u8]>::len);
                let Some(prefix) = lines.get(..=length).filter(|prefix| prefix.ends_with("] "))
                else {
                    return 0;
                };
                if wrapper::unwrap(prefix).origin.map(key_of) == Some(key) {
                    self.named
                        .update(key, *offset, |log| log.read_run(run, prefix, lines, &mut cx));
                }
            }
        }
        let length = cx.offset - *offset;
        *offset = cx.offset;
        length as usize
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

    /// Says whether the line's container is now in a run of plain requests.
    fn read_line(&mut self, line: &[u8], sink: &mut impl Sink) -> bool {
        let Some(line) = self.text_of(line) else { return false };
        let line =
            without_colour(line.trim_end_matches(['\n', '\r']).trim_start_matches('\u{feff}'));
        let line = wrapper::unwrap(&line);
        let held = || self.named.iter().map(ContainerLog::held_bytes).sum::<usize>();
        if self.named.len() > MAX_CONTAINERS || line.is_partial && held() > MAX_PIECE_BYTES {
            self.counts.skipped_bytes += held() as u64;
            self.flush(sink);
            self.named = NamedLogs::default();
        }
        let continues_block = line.content.starts_with([' ', '\t', '}']);
        self.last_named = match (line.origin, &self.writer) {
            (Some(origin), Some(writer)) if origin.pod != writer.pod() => return false,
            (_, Some(_)) => None,
            (Some(origin), None) => Some(self.named.include(origin, self.offset)),
            (None, None) if continues_block => self.last_named,
            (None, None) => None,
        };
        let offset = self.offset;
        let Self { settings, counts, end_time, .. } = self;
        let mut cx = ReaderContext { settings, counts, end_time, offset, sink };
        let mut read = |log: &mut ContainerLog| {
            log.read(&line, &mut cx);
            log.shape_of_run(offset).is_some()
        };
        let named = self.last_named.and_then(|key| self.named.update(key, offset, &mut read));
        let is_in_run = named.unwrap_or_else(|| read(&mut self.own));
        // In a merged log, any line could be the first of a container with another format. So
        // only `skip_named` passes over lines there.
        let is_read_whole = settings.wants_every_request || !self.named.is_empty();
        self.pace = match self.own.pace(offset) {
            _ if is_read_whole => Pace::EveryLine,
            // A method in a cell of its own has none of the marks of a search.
            Pace::Search if self.table.is_some() => Pace::EveryLine,
            pace => pace,
        };
        is_in_run
    }
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    if memchr::memchr(0, bytes).is_some() {
        return None;
    }
    std::str::from_utf8(bytes).ok()
}

/// The length of the first line, and of those after it for as long as they start with `prefix`.
fn length_of_run(prefix: &[u8], lines: &[u8]) -> usize {
    let mut rest = lines;
    while let Some(end) = memchr::memchr(b'\n', rest) {
        rest = &rest[end + 1..];
        if !rest.starts_with(prefix) {
            break;
        }
    }
    lines.len() - rest.len()
}

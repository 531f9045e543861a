//! Parses the lines of one container.

use std::sync::Arc;

use probelens_parsers::time::LogTime;
use probelens_parsers::wrapper::Unwrapped;
use probelens_parsers::{Block, Entry, Fingerprint, Request, Run, user_agent_hint, without_colour};

use super::clock::EndTime;
use super::dedup::LineDedup;
use super::join::Joiner;
use super::request::{Client, LoggedRequest, is_plain_status, observation_of};
use super::scan::Pace;
use super::shapes::Shapes;
use super::{LogProfile, LogSettings, MAX_LINE_BYTES, ReadCounts, Sink};
use crate::model::observation::{Outcome, PodName};

/// So many bytes at the start of a log are searched for requests with no user agent.
const WARM_UP_BYTES: u64 = 64 * 1024;
/// An export holds few lines in so many bytes, so there a container must also have shown this many.
const WARM_UP_LINES: u64 = 256;
/// After each such request, the search goes on for so many bytes.
const SEARCH_BYTES: u64 = 32 * 1024 * 1024;

/// The user agent of each request that probelens sends ends with this.
const OWN_AGENT_SUFFIX: &str = "-probelens";

/// What a container's log needs of its reader.
pub struct ReaderContext<'a, S> {
    pub settings: &'a LogSettings,
    pub counts: &'a mut ReadCounts,
    pub end_time: &'a mut EndTime,
    /// The place of the current line in the log.
    pub offset: u64,
    pub sink: &'a mut S,
}

#[derive(Debug, Default)]
pub struct ContainerLog {
    /// The pieces so far of a line of standard output, and of standard error.
    pieces: [Option<Pieces>; 2],
    block: Block,
    block_time: Option<LogTime>,
    has_blocks: bool,
    /// The next request that ends has had its `Host` refused.
    is_host_refused: bool,
    refuses_own_address: bool,
    lines: u64,
    /// The place of its first line in the log.
    start: u64,
    joiner: Joiner,
    output: Output,
    user_agent_hint: Option<&'static str>,
}

#[derive(Debug)]
enum Pieces {
    Text(String),
    TooLong,
}

/// Where whole requests go.
#[derive(Debug, Default)]
struct Output {
    pod: Option<PodName>,
    container: Option<Arc<str>>,
    shapes: Shapes,
    dedup: LineDedup,
}

impl ContainerLog {
    pub fn new(pod: Option<PodName>, container: Option<Arc<str>>, start: u64) -> Self {
        Self { output: Output { pod, container, ..Output::default() }, start, ..Self::default() }
    }

    /// How closely the lines after the one at `offset` must be read.
    pub fn pace(&self, offset: u64) -> Pace {
        let shapes = &self.output.shapes;
        if self.joiner.needs_every_line()
            || self.has_blocks
            || self.block.is_open()
            || self.pieces.iter().any(Option::is_some)
        {
            Pace::EveryLine
        } else if offset - self.start < WARM_UP_BYTES
            || !shapes.has_any_with_agent()
            || shapes.last_without_agent().is_some_and(|last| offset < last + SEARCH_BYTES)
        {
            Pace::Search
        } else {
            Pace::Skim
        }
    }

    pub fn is_well_known(&self) -> bool {
        self.lines >= WARM_UP_LINES
    }

    /// The shape of the requests that can take the quick path next: no earlier line waits to be
    /// joined with them, and their format is known to have no user agent.
    pub fn shape_of_run(&self, offset: u64) -> Option<Fingerprint> {
        let Output { shapes, dedup, .. } = &self.output;
        dedup.shape_of_run().filter(|&shape| {
            shapes.lacks_agent(shape)
                && self.joiner.is_idle()
                && self.pace(offset) == Pace::Search
                && self.user_agent_hint.is_some()
                && !self.is_host_refused
        })
    }

    /// Does what [`Self::read`] would with the leading lines that are `prefix` and a plain request,
    /// and moves `cx.offset` past them.
    pub fn read_run(
        &mut self,
        run: &mut Run,
        prefix: &str,
        mut lines: &str,
        cx: &mut ReaderContext<'_, impl Sink>,
    ) {
        let Some(shape) = self.shape_of_run(cx.offset) else { return };
        let LogSettings { parser, probers, .. } = cx.settings;
        let Output { pod, container, shapes, .. } = &mut self.output;
        while let Some(line) =
            if prefix.is_empty() { Some(lines) } else { lines.strip_prefix(prefix) }
            && let Some((request, rest)) = run.read(parser, shape, line)
        {
            if !is_plain_status(request.status) {
                break;
            }
            self.lines += 1;
            self.joiner.pass(request.id);
            shapes.see_possible_check(cx.offset);
            cx.end_time.see_request(request.time);
            (cx.sink)(pod.as_ref(), observation_of(&request, probers, container));
            cx.offset += (lines.len() - rest.len()) as u64;
            lines = rest;
        }
    }

    pub fn read(&mut self, line: &Unwrapped<'_>, cx: &mut ReaderContext<'_, impl Sink>) {
        let pieces = &mut self.pieces[usize::from(line.is_stderr)];
        if pieces.is_none() && !line.is_partial {
            return self.parse(&line.content, line.time, cx);
        }
        let held = pieces.take().unwrap_or(Pieces::Text(String::new()));
        let more = &line.content;
        let joined = match held {
            Pieces::Text(text) if text.len() + more.len() <= MAX_LINE_BYTES => {
                Pieces::Text(text + more)
            }
            Pieces::Text(text) => {
                cx.counts.overlong_lines += 1;
                cx.counts.skipped_bytes += (text.len() + more.len()) as u64;
                Pieces::TooLong
            }
            Pieces::TooLong => {
                cx.counts.skipped_bytes += more.len() as u64;
                Pieces::TooLong
            }
        };
        match joined {
            _ if line.is_partial => *pieces = Some(joined),
            Pieces::Text(text) => self.parse(&without_colour(&text), line.time, cx),
            Pieces::TooLong => {}
        }
    }

    pub fn flush(&mut self, cx: &mut ReaderContext<'_, impl Sink>) {
        self.end_block(cx);
        self.joiner.flush(&mut |logged| self.output.push(logged, cx));
        self.output.with_dedup(cx, |dedup, mut emit| dedup.flush(&mut emit));
    }

    /// The bytes of lines that wait for a further piece.
    pub fn held_bytes(&self) -> usize {
        let length = |pieces: &Pieces| if let Pieces::Text(text) = pieces { text.len() } else { 0 };
        self.pieces.iter().flatten().map(length).sum()
    }

    pub fn serving_pod(&self) -> Option<&PodName> {
        if self.output.shapes.has_any_with_agent() { self.output.pod.as_ref() } else { None }
    }

    pub fn refusing_pod(&self) -> Option<&PodName> {
        if self.refuses_own_address { self.output.pod.as_ref() } else { None }
    }

    pub fn add_to(&self, profile: &mut LogProfile) {
        let shapes = &self.output.shapes;
        profile.has_requests_with_agent |= shapes.has_any_with_agent();
        profile.refuses_own_address |= self.refuses_own_address;
        if shapes.has_any_without_agent() {
            profile.has_requests_without_agent = true;
            profile.user_agent_hint = profile.user_agent_hint.or(self.user_agent_hint);
        }
    }

    fn parse(&mut self, line: &str, time: Option<LogTime>, cx: &mut ReaderContext<'_, impl Sink>) {
        let LogSettings { parser, probers, .. } = cx.settings;
        self.lines += 1;
        self.joiner.expire(self.lines, &mut |logged| self.output.push(logged, cx));
        if self.block.push(parser, line) {
            self.block_time = time;
            return;
        }
        self.end_block(cx);
        match parser.read(line) {
            Some(Entry::Request(mut request)) => {
                if self.user_agent_hint.is_none()
                    && request.agent.is_none()
                    && request.target.is_some()
                {
                    self.user_agent_hint = Some(user_agent_hint(line));
                }
                request.time = time.or(request.time);
                self.join(&request, cx);
                cx.end_time.see_request(request.time);
            }
            Some(Entry::ProtocolError(mut error)) => {
                error.time = time.or(error.time);
                self.output.push(LoggedRequest::of_error(&error, probers), cx);
                cx.end_time.see_request(error.time);
            }
            Some(Entry::HostRefused { is_private_address }) => {
                self.is_host_refused = true;
                self.refuses_own_address |= is_private_address;
            }
            None => {
                let names_checker = probers.iter().any(|prober| line.contains(prober.agent));
                let names_checker = names_checker && !line.contains(OWN_AGENT_SUFFIX);
                cx.counts.not_understood += u64::from(names_checker);
                let offset = cx.offset;
                self.output.with_dedup(cx, |dedup, mut emit| dedup.expire(offset, &mut emit));
            }
        }
    }

    fn end_block(&mut self, cx: &mut ReaderContext<'_, impl Sink>) {
        if self.block.is_open()
            && let Some(request) = self.block.take(&cx.settings.parser)
        {
            self.has_blocks |= request.method.is_some() && request.target.is_some();
            self.join(&Request { time: self.block_time.or(request.time), ..request }, cx);
        }
    }

    fn join(&mut self, request: &Request<'_>, cx: &mut ReaderContext<'_, impl Sink>) {
        let mut logged = LoggedRequest::of_request(request, &cx.settings.probers);
        logged.is_host_refused = logged.outcome != Outcome::NotLogged
            && std::mem::take(&mut self.is_host_refused)
            && matches!(logged.outcome, Outcome::Status(400 | 403));
        if logged.path.is_none() && matches!(logged.client, Client::Checker(_)) {
            cx.counts.not_understood += u64::from(!self.joiner.needs_every_line());
        }
        self.joiner.push(logged, self.lines, &mut |logged| self.output.push(logged, cx));
    }
}

impl Output {
    fn push(&mut self, mut logged: LoggedRequest, cx: &mut ReaderContext<'_, impl Sink>) {
        let offset = cx.offset;
        if logged.path.is_some() {
            self.shapes.learn(&mut logged, offset);
        }
        self.with_dedup(cx, |dedup, mut emit| dedup.push(logged, offset, &mut emit));
    }

    fn with_dedup(
        &mut self,
        cx: &mut ReaderContext<'_, impl Sink>,
        step: impl FnOnce(&mut LineDedup, &mut dyn FnMut(LoggedRequest)),
    ) {
        step(&mut self.dedup, &mut |logged| {
            if cx.settings.wants_every_request || logged.may_be_check() || logged.is_error() {
                let observation =
                    logged.into_observation(&cx.settings.probers, self.container.clone());
                (cx.sink)(self.pod.as_ref(), observation);
            }
        });
    }
}

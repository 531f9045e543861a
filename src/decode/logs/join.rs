//! Joins the line that starts a request to the line that ends it.

use std::collections::VecDeque;

use probelens_parsers::Fingerprint;

use super::request::LoggedRequest;
use crate::model::observation::Outcome;

/// Past either limit, the oldest request is given up with no status.
const MAX_OPEN: usize = 32;
const MAX_WAIT_LINES: u64 = 500;

/// After this many starts in a row that nothing ended, the log is taken to have no endings.
const MAX_UNANSWERED: u8 = 8;

/// Some logs give every request the same id, so one that comes again later is another request's.
const SAME_ID_SECONDS: i64 = 4;

/// After this many requests in a row that seem alone, an ending that is still due is taken to be
/// lost.
const LONE_REQUESTS_TO_RESET: u8 = 16;

#[derive(Debug)]
struct Open {
    logged: LoggedRequest,
    line: u64,
    /// It overlaps another, and only their order could tell their endings apart.
    is_ambiguous: bool,
    /// It has the id of the request that has just ended, and is another only if it ends too.
    repeats_last_id: bool,
}

impl Open {
    fn give_up(self, emit: &mut impl FnMut(LoggedRequest)) {
        if !self.repeats_last_id {
            emit(self.logged);
        }
    }
}

#[derive(Debug, Default)]
pub struct Joiner {
    open: VecDeque<Open>,
    unanswered: u8,
    /// Endings that are still to come, of requests that were given up as ambiguous.
    pending_endings: usize,
    lone_requests: u8,
    last_id: Option<Fingerprint>,
    relies_on_order: bool,
}

impl Joiner {
    /// Whether a line that names no method could matter.
    pub fn needs_every_line(&self) -> bool {
        self.relies_on_order || !self.open.is_empty()
    }

    /// Whether a whole request would pass through unchanged.
    pub fn is_idle(&self) -> bool {
        self.open.is_empty()
    }

    /// Notes a whole request with this id, in place of pushing it while [`Self::is_idle`].
    #[inline]
    pub fn pass(&mut self, id: Option<Fingerprint>) {
        self.last_id = id;
    }

    /// `line` counts the lines of the container that were parsed.
    pub fn push(&mut self, logged: LoggedRequest, line: u64, emit: &mut impl FnMut(LoggedRequest)) {
        match (&logged.path, logged.outcome) {
            (Some(_), Outcome::NotLogged) => self.start(logged, line, emit),
            (Some(_), _) => emit(self.complete(logged)),
            (None, _) => self.end(logged, emit),
        }
    }

    pub fn expire(&mut self, line: u64, emit: &mut impl FnMut(LoggedRequest)) {
        while self.open.front().is_some_and(|open| line - open.line > MAX_WAIT_LINES) {
            self.give_up(0, emit);
        }
    }

    pub fn flush(&mut self, emit: &mut impl FnMut(LoggedRequest)) {
        self.pending_endings = 0;
        self.open.drain(..).for_each(|open| open.give_up(emit));
    }

    fn start(&mut self, logged: LoggedRequest, line: u64, emit: &mut impl FnMut(LoggedRequest)) {
        // An app may repeat a request's fields on each line that it writes while serving it.
        if logged.id.is_some() {
            let is_same = |open: &&mut Open| {
                open.logged.id == logged.id
                    && open.logged.path == logged.path
                    && open.logged.is_within(&logged, SAME_ID_SECONDS)
            };
            if let Some(open) = self.open.iter_mut().find(is_same) {
                return open.logged.absorb(logged);
            }
        }
        let repeats_last_id = logged.id.is_some() && logged.id == self.last_id;
        if self.unanswered >= MAX_UNANSWERED {
            self.flush(emit);
            return emit(logged);
        }
        let on_same_thread = |open: &Open| {
            logged.thread.is_some()
                && open.logged.thread == logged.thread
                && open.logged.shape == logged.shape
        };
        if let Some(at) = self.open.iter().position(on_same_thread) {
            self.give_up(at, emit);
        } else if self.open.len() == MAX_OPEN {
            self.give_up(0, emit);
        }
        self.open.push_back(Open {
            logged,
            line,
            is_ambiguous: self.pending_endings > 0,
            repeats_last_id,
        });
    }

    /// A line with both path and status needs no start, but a start may know more of the client.
    fn complete(&mut self, mut logged: LoggedRequest) -> LoggedRequest {
        self.last_id = logged.id;
        if self.open.is_empty() {
            return logged;
        }
        let belongs = |start: &LoggedRequest, end: &LoggedRequest| match start.id.zip(end.id) {
            Some((a, b)) => a == b,
            None => {
                start.path == end.path
                    && start.method.zip(end.method).is_none_or(|(a, b)| a == b)
                    && start.source.zip(end.source).is_none_or(|(a, b)| a == b || a.is_loopback())
            }
        };
        // Only the starts of one client are joined. Several lines may repeat the start of this
        // request, but a start from another client is another request.
        let mut client = None;
        let mut at = 0;
        while let Some(open) = self.open.get(at) {
            if belongs(&open.logged, &logged)
                && *client.get_or_insert(open.logged.client) == open.logged.client
                && let Some(open) = self.open.remove(at)
            {
                logged.absorb(open.logged);
                self.unanswered = 0;
            } else {
                at += 1;
            }
        }
        logged
    }

    fn end(&mut self, end: LoggedRequest, emit: &mut impl FnMut(LoggedRequest)) {
        self.unanswered = 0;
        let same_key = |open: &Open| {
            let start = &open.logged;
            start.id.zip(end.id).or(start.thread.zip(end.thread)).map(|(a, b)| a == b)
        };
        let keyed = self.open.iter().position(|open| same_key(open) == Some(true));
        let at = keyed.or_else(|| {
            let mut unkeyed = (0..self.open.len()).filter(|&at| same_key(&self.open[at]).is_none());
            let first = unkeyed.next();
            let others = unkeyed.count();
            self.relies_on_order |= first.is_some();
            if others == 0 && first.is_some_and(|at| !self.open[at].is_ambiguous) {
                return first;
            }
            // Where requests overlap, an ending could belong to any of them. They are given up with
            // no status, which is better than giving one the status of another.
            self.lone_requests =
                if first.is_some() && others == 0 { self.lone_requests + 1 } else { 0 };
            self.pending_endings =
                (self.pending_endings + others + usize::from(first.is_some())).saturating_sub(1);
            if self.lone_requests == LONE_REQUESTS_TO_RESET {
                (self.pending_endings, self.lone_requests) = (0, 0);
            }
            while let Some(at) = self.open.iter().position(|open| same_key(open).is_none()) {
                self.open.remove(at).into_iter().for_each(|open| open.give_up(emit));
            }
            None
        });
        if let Some(Open { mut logged, .. }) = at.and_then(|at| self.open.remove(at)) {
            self.last_id = logged.id;
            logged.absorb(end);
            emit(logged);
        }
    }

    fn give_up(&mut self, at: usize, emit: &mut impl FnMut(LoggedRequest)) {
        if let Some(open) = self.open.remove(at) {
            self.unanswered = self.unanswered.saturating_add(u8::from(!open.repeats_last_id));
            open.give_up(emit);
        }
    }
}

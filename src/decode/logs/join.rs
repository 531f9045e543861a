//! Joins the line that starts a request to the line that ends it.

use std::collections::VecDeque;

use super::sighting::Sighting;
use crate::model::observation::Outcome;

/// Past either limit, the oldest request is given up with no status.
const MAX_OPEN: usize = 32;
const MAX_WAIT_LINES: u64 = 500;

/// After this many starts in a row that nothing ended, the log is taken to have no endings.
const PATIENCE: u8 = 8;

/// Some logs give every request the same id, so one that comes again later is another request's.
const SAME_ID_SECONDS: i64 = 4;

/// After this many requests in a row that seem alone, an ending that is owed is taken to be lost.
const TURNS_TO_FORGIVE: u8 = 16;

#[derive(Debug)]
struct Open {
    sighting: Sighting,
    line: u64,
    /// It overlaps another, and only their order could tell their endings apart.
    is_ambiguous: bool,
    /// It has the id of the request that has just ended, and is another only if it ends too.
    is_echo: bool,
}

impl Open {
    fn give_up(self, emit: &mut impl FnMut(Sighting)) {
        if !self.is_echo {
            emit(self.sighting);
        }
    }
}

#[derive(Debug, Default)]
pub struct Joiner {
    open: VecDeque<Open>,
    unanswered: u8,
    /// Endings that are still to come, of requests that were given up as ambiguous.
    owed: usize,
    turns_alone: u8,
    last_id: Option<probelens_parsers::Fingerprint>,
    relies_on_order: bool,
}

impl Joiner {
    /// Whether a line that names no method could matter.
    pub fn needs_every_line(&self) -> bool {
        self.relies_on_order || !self.open.is_empty()
    }

    /// `line` counts the lines of the stream that were parsed.
    pub fn push(&mut self, sighting: Sighting, line: u64, emit: &mut impl FnMut(Sighting)) {
        match (&sighting.path, sighting.outcome) {
            (Some(_), Outcome::NotLogged) => self.start(sighting, line, emit),
            (Some(_), _) => emit(self.complete(sighting)),
            (None, _) => self.end(sighting, emit),
        }
    }

    pub fn expire(&mut self, line: u64, emit: &mut impl FnMut(Sighting)) {
        while self.open.front().is_some_and(|open| line - open.line > MAX_WAIT_LINES) {
            self.give_up(0, emit);
        }
    }

    pub fn flush(&mut self, emit: &mut impl FnMut(Sighting)) {
        self.owed = 0;
        self.open.drain(..).for_each(|open| open.give_up(emit));
    }

    fn start(&mut self, sighting: Sighting, line: u64, emit: &mut impl FnMut(Sighting)) {
        // An app may repeat a request's fields on each line that it writes while serving it.
        if sighting.id.is_some() {
            let is_same = |open: &&mut Open| {
                open.sighting.id == sighting.id
                    && open.sighting.path == sighting.path
                    && open.sighting.is_within(&sighting, SAME_ID_SECONDS)
            };
            if let Some(open) = self.open.iter_mut().find(is_same) {
                return open.sighting.absorb(sighting);
            }
        }
        let is_echo = sighting.id.is_some() && sighting.id == self.last_id;
        if self.unanswered >= PATIENCE {
            self.flush(emit);
            return emit(sighting);
        }
        let on_same_thread = |open: &Open| {
            sighting.thread.is_some()
                && open.sighting.thread == sighting.thread
                && open.sighting.shape == sighting.shape
        };
        if let Some(at) = self.open.iter().position(on_same_thread) {
            self.give_up(at, emit);
        } else if self.open.len() == MAX_OPEN {
            self.give_up(0, emit);
        }
        self.open.push_back(Open { sighting, line, is_ambiguous: self.owed > 0, is_echo });
    }

    /// A line with both path and status needs no start, but a start may know more of the client.
    fn complete(&mut self, mut sighting: Sighting) -> Sighting {
        self.last_id = sighting.id;
        if self.open.is_empty() {
            return sighting;
        }
        let belongs = |start: &Sighting, end: &Sighting| match start.id.zip(end.id) {
            Some((a, b)) => a == b,
            None => {
                start.path == end.path
                    && start.method.zip(end.method).is_none_or(|(a, b)| a == b)
                    && start.source.zip(end.source).is_none_or(|(a, b)| a == b || a.is_loopback())
            }
        };
        // One start of each client: lines in between may repeat it, but another's is not this one.
        let mut client = None;
        let mut at = 0;
        while let Some(open) = self.open.get(at) {
            if belongs(&open.sighting, &sighting)
                && *client.get_or_insert(open.sighting.client) == open.sighting.client
                && let Some(open) = self.open.remove(at)
            {
                sighting.absorb(open.sighting);
                self.unanswered = 0;
            } else {
                at += 1;
            }
        }
        sighting
    }

    fn end(&mut self, end: Sighting, emit: &mut impl FnMut(Sighting)) {
        self.unanswered = 0;
        let same_key = |open: &Open| {
            let start = &open.sighting;
            start.id.zip(end.id).or(start.thread.zip(end.thread)).map(|(a, b)| a == b)
        };
        let keyed = self.open.iter().position(|open| same_key(open) == Some(true));
        let at = keyed.or_else(|| {
            let mut unkeyed = (0..self.open.len()).filter(|&at| same_key(&self.open[at]).is_none());
            let (first, others) = (unkeyed.next(), unkeyed.count());
            self.relies_on_order |= first.is_some();
            if others == 0 && first.is_some_and(|at| !self.open[at].is_ambiguous) {
                return first;
            }
            // No status is better than another request's.
            self.turns_alone =
                if first.is_some() && others == 0 { self.turns_alone + 1 } else { 0 };
            self.owed = (self.owed + others + usize::from(first.is_some())).saturating_sub(1);
            if self.turns_alone == TURNS_TO_FORGIVE {
                (self.owed, self.turns_alone) = (0, 0);
            }
            while let Some(at) = self.open.iter().position(|open| same_key(open).is_none()) {
                self.open.remove(at).into_iter().for_each(|open| open.give_up(emit));
            }
            None
        });
        if let Some(Open { mut sighting, .. }) = at.and_then(|at| self.open.remove(at)) {
            self.last_id = sighting.id;
            sighting.absorb(end);
            emit(sighting);
        }
    }

    fn give_up(&mut self, at: usize, emit: &mut impl FnMut(Sighting)) {
        if let Some(open) = self.open.remove(at) {
            self.unanswered = self.unanswered.saturating_add(u8::from(!open.is_echo));
            open.give_up(emit);
        }
    }
}

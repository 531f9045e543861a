//! Counts once a request that one stream logs in two shapes, as an app and its proxy do.

use std::collections::VecDeque;

use probelens_parsers::Fingerprint;

use super::sighting::{Client, Sighting};
use crate::model::observation::Outcome;

/// How far apart twins can be: in requests, in bytes and in time.
const MAX_RECENT: usize = 8;
const MAX_DISTANCE_BYTES: u64 = 8 * 1024;
const MAX_DELAY_SECONDS: i64 = 2;

/// After this many requests of one shape, none waits for a twin.
const UNIFORM_RUN: u8 = 16;

#[derive(Debug)]
struct Recent {
    sighting: Sighting,
    offset: u64,
    /// It waits for a twin that might name its client.
    is_held: bool,
    /// The shape of its last twin. One more of that shape is another request.
    twin: Option<Fingerprint>,
}

#[derive(Debug, Default)]
pub struct Twins {
    recent: VecDeque<Recent>,
    run: (Fingerprint, u8),
    /// Tomcat says only once why it cannot read a client's requests.
    cause_of_unreadable: Option<Outcome>,
}

impl Twins {
    /// `offset` is the place of its last line in the log.
    pub fn push(&mut self, mut sighting: Sighting, offset: u64, emit: &mut impl FnMut(Sighting)) {
        let length = if self.run.0 == sighting.shape { self.run.1.saturating_add(1) } else { 0 };
        self.run = (sighting.shape, length);
        let is_uniform = length >= UNIFORM_RUN;
        // Nearly every request of a log with no user agents takes this way.
        if is_uniform
            && sighting.client == Client::Unnamed
            && matches!(sighting.outcome, Outcome::Status(status) if status != 400)
        {
            self.flush(emit);
            return emit(sighting);
        }
        self.expire(offset, emit);
        let is_unreadable = sighting.path.is_none() && !sighting.is_error();
        if let Some(first) = self.recent.iter_mut().find(|first| first.is_twin_of(&sighting)) {
            if is_unreadable && first.sighting.source.is_none() {
                self.cause_of_unreadable = Some(first.sighting.outcome);
            }
            return first.merge(sighting, emit);
        }
        if is_unreadable {
            let Some(cause) = self.cause_of_unreadable else { return };
            sighting.outcome = cause;
        }
        let is_held = sighting.client == Client::Unnamed && !is_uniform;
        if !is_held {
            self.recent.iter_mut().for_each(|recent| recent.release(emit));
            emit(sighting.clone());
        }
        if self.recent.len() == MAX_RECENT {
            self.forget_oldest(emit);
        }
        self.recent.push_back(Recent { sighting, offset, is_held, twin: None });
    }

    pub fn expire(&mut self, offset: u64, emit: &mut impl FnMut(Sighting)) {
        while self.recent.front().is_some_and(|oldest| offset - oldest.offset > MAX_DISTANCE_BYTES)
        {
            self.forget_oldest(emit);
        }
    }

    pub fn flush(&mut self, emit: &mut impl FnMut(Sighting)) {
        while !self.recent.is_empty() {
            self.forget_oldest(emit);
        }
    }

    fn forget_oldest(&mut self, emit: &mut impl FnMut(Sighting)) {
        if let Some(oldest) = self.recent.pop_front().filter(|oldest| oldest.is_held) {
            emit(oldest.sighting);
        }
    }
}

impl Recent {
    fn is_twin_of(&self, second: &Sighting) -> bool {
        let first = &self.sighting;
        if first.shape == second.shape || self.twin == Some(second.shape) {
            return false;
        }
        let is_same_request = if first.is_error() {
            second.outcome == first.outcome || second.outcome == Outcome::Status(400)
        } else {
            first.path == second.path
                && first.method.zip(second.method).is_none_or(|(a, b)| a == b)
                && (first.outcome == second.outcome || second.outcome == Outcome::NotLogged)
        };
        let clients = [first.client, second.client];
        is_same_request
            && (first.client == second.client || clients.contains(&Client::Unnamed))
            && first
                .source
                .zip(second.source)
                .is_none_or(|(a, b)| a == b || a.is_loopback() != b.is_loopback())
            && first.is_within(second, MAX_DELAY_SECONDS)
    }

    fn merge(&mut self, second: Sighting, emit: &mut impl FnMut(Sighting)) {
        self.twin = Some(second.shape);
        // Counting one request twice does less harm than losing the only line that names a checker.
        self.is_held |= self.sighting.client == Client::Unnamed
            && matches!(second.client, Client::Checker(_))
            && !self.sighting.is_error();
        self.sighting.absorb(second);
        if self.sighting.client != Client::Unnamed {
            self.release(emit);
        }
    }

    fn release(&mut self, emit: &mut impl FnMut(Sighting)) {
        if std::mem::take(&mut self.is_held) {
            emit(self.sighting.clone());
        }
    }
}

//! Counts once a request that one container logs in two shapes, as an app and its proxy do.

use std::collections::VecDeque;

use probelens_parsers::Fingerprint;

use super::request::{Client, LoggedRequest, is_plain_status};
use crate::model::observation::Outcome;

/// How far apart two lines of one request can be: in requests, in bytes and in time.
const MAX_RECENT: usize = 8;
const MAX_DISTANCE_BYTES: u64 = 8 * 1024;
const MAX_DELAY_SECONDS: i64 = 2;

/// After this many requests of one shape, none waits for a second line.
const UNIFORM_RUN: u8 = 16;

#[derive(Debug)]
struct Recent {
    logged: LoggedRequest,
    offset: u64,
    /// It waits for a second line that might name its client.
    is_held: bool,
    /// The shape of the last line that was taken for a duplicate of this request. A second line of
    /// that shape is a new request.
    last_duplicate: Option<Fingerprint>,
}

#[derive(Debug, Default)]
pub struct LineDedup {
    recent: VecDeque<Recent>,
    run: (Fingerprint, u8),
    /// Tomcat says only once why it cannot read a client's requests.
    cause_of_unreadable: Option<Outcome>,
}

impl LineDedup {
    /// `offset` is the place of its last line in the log.
    pub fn push(
        &mut self,
        mut logged: LoggedRequest,
        offset: u64,
        emit: &mut impl FnMut(LoggedRequest),
    ) {
        let length = if self.run.0 == logged.shape { self.run.1.saturating_add(1) } else { 0 };
        self.run = (logged.shape, length);
        let is_uniform = length >= UNIFORM_RUN;
        // This is the quick path, which nearly every request takes in a log with no user agents.
        if is_uniform
            && logged.client == Client::Unnamed
            && matches!(logged.outcome, Outcome::Status(status) if is_plain_status(status))
        {
            self.flush(emit);
            return emit(logged);
        }
        self.expire(offset, emit);
        let is_unreadable = logged.path.is_none() && !logged.is_error();
        if let Some(first) = self.recent.iter_mut().find(|first| first.is_same_request_as(&logged))
        {
            if is_unreadable && first.logged.source.is_none() {
                self.cause_of_unreadable = Some(first.logged.outcome);
            }
            return first.merge(logged, emit);
        }
        if is_unreadable {
            let Some(cause) = self.cause_of_unreadable else { return };
            logged.outcome = cause;
        }
        let is_held = logged.client == Client::Unnamed && !is_uniform;
        if !is_held {
            self.recent.iter_mut().for_each(|recent| recent.release(emit));
            emit(logged.clone());
        }
        if self.recent.len() == MAX_RECENT {
            self.forget_oldest(emit);
        }
        self.recent.push_back(Recent { logged, offset, is_held, last_duplicate: None });
    }

    /// The shape in which a plain status to an unnamed client would only be passed on.
    pub fn shape_of_run(&self) -> Option<Fingerprint> {
        (self.run.1 >= UNIFORM_RUN && self.recent.is_empty()).then_some(self.run.0)
    }

    pub fn expire(&mut self, offset: u64, emit: &mut impl FnMut(LoggedRequest)) {
        while self.recent.front().is_some_and(|oldest| offset - oldest.offset > MAX_DISTANCE_BYTES)
        {
            self.forget_oldest(emit);
        }
    }

    pub fn flush(&mut self, emit: &mut impl FnMut(LoggedRequest)) {
        while !self.recent.is_empty() {
            self.forget_oldest(emit);
        }
    }

    fn forget_oldest(&mut self, emit: &mut impl FnMut(LoggedRequest)) {
        if let Some(oldest) = self.recent.pop_front().filter(|oldest| oldest.is_held) {
            emit(oldest.logged);
        }
    }
}

impl Recent {
    fn is_same_request_as(&self, second: &LoggedRequest) -> bool {
        let first = &self.logged;
        if first.shape == second.shape || self.last_duplicate == Some(second.shape) {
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

    fn merge(&mut self, second: LoggedRequest, emit: &mut impl FnMut(LoggedRequest)) {
        self.last_duplicate = Some(second.shape);
        // Counting one request twice does less harm than losing the only line that names a checker.
        self.is_held |= self.logged.client == Client::Unnamed
            && matches!(second.client, Client::Checker(_))
            && !self.logged.is_error();
        self.logged.absorb(second);
        if self.logged.client != Client::Unnamed {
            self.release(emit);
        }
    }

    fn release(&mut self, emit: &mut impl FnMut(LoggedRequest)) {
        if std::mem::take(&mut self.is_held) {
            emit(self.logged.clone());
        }
    }
}

//! Reads one connection from the side: bytes in, sightings out.
//!
//! A tap holds no traffic back and cannot fail. Where it cannot follow, it stops reading.

mod frames;
mod framing;
mod hpack;
mod http1;
mod http2;
mod huffman;
mod opening;
#[cfg(test)]
mod tests;
mod tls;

use std::sync::Arc;
use std::time::{Duration, Instant};

use opening::Opening;

use super::answer::Answer;
use super::request::{Head, Request};
use crate::model::observation::{Clue, Outcome, Silence};
use crate::model::probers::Probers;

pub use opening::starts_like_http;
pub use tls::{HANDSHAKE_START, offers_only_http2};

/// The most that a tap holds for each direction: one head, or one block of HTTP/2 headers.
const MAX_HEAD_BYTES: usize = 32 * 1024;
/// The most requests that it follows at once on a connection.
const MAX_PENDING: usize = 128;
/// A client that stops sending this soon after its request is half-closing, and still listens.
/// No checker's timeout is as short.
const HALF_CLOSE: Duration = Duration::from_millis(100);
/// An empty connection that lasts longer was opened ahead of need, and is no check.
const BARE_CHECK: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, PartialEq)]
pub enum Sighting {
    Exchange(Exchange),
    /// The app gave a proper answer in this layer.
    Speaks(Layer),
    LostTrack,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Exchange {
    /// `None` if it ended before any request could be read.
    pub request: Option<Request>,
    pub outcome: Outcome,
    pub clue: Option<Clue>,
    pub ended: Instant,
    /// What the client spoke, if the app never sent a byte on this connection.
    pub ignored: Option<Layer>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layer {
    Plain,
    Tls,
}

pub struct Tap {
    stage: Stage,
    notes: Notes,
    opened: Instant,
    /// `None` while the client has sent nothing.
    client_last_sent: Option<Instant>,
    is_bare_check: bool,
    /// Why whatever is still unanswered will stay so.
    silence: Option<Silence>,
}

enum Stage {
    Opening(Opening),
    Reading(Box<dyn Reader>),
    Deaf,
}

/// Follows one protocol.
trait Reader: Send {
    fn client_sent(&mut self, bytes: &[u8], notes: &mut Notes) -> Result<(), Stop>;
    fn app_sent(&mut self, bytes: &[u8], notes: &mut Notes) -> Result<(), Stop>;
    /// Reports whatever is still waiting for its answer.
    fn abandon(&mut self, silence: Silence, notes: &mut Notes);
    /// Whether the connection could close now without cutting anything short.
    fn is_idle(&self) -> bool {
        false
    }
}

/// Why a reader reads no further.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Stop {
    /// The rest is opaque by design, as after a WebSocket upgrade.
    Done,
    /// The bytes broke the protocol, or one of the tap's limits.
    Lost,
}

impl Tap {
    /// `layer` is `Tls` where the bytes have been decrypted.
    pub fn new(probers: Arc<Probers>, layer: Layer, now: Instant) -> Self {
        Self {
            stage: Stage::Opening(Opening::default()),
            notes: Notes { probers, layer, now, app_spoke: false, sightings: Vec::new() },
            opened: now,
            client_last_sent: None,
            is_bare_check: false,
            silence: None,
        }
    }

    pub fn client_sent(&mut self, bytes: &[u8], now: Instant) {
        self.notes.now = now;
        self.client_last_sent = Some(now);
        let result = match &mut self.stage {
            Stage::Opening(opening) => opening
                .client_sent(bytes, &mut self.notes)
                .map(|reader| reader.into_iter().for_each(|it| self.stage = Stage::Reading(it))),
            Stage::Reading(reader) => reader.client_sent(bytes, &mut self.notes),
            Stage::Deaf => Ok(()),
        };
        self.heed(result);
    }

    pub fn app_sent(&mut self, bytes: &[u8], now: Instant) {
        self.notes.now = now;
        self.notes.app_spoke = true;
        let result = match &mut self.stage {
            Stage::Opening(opening) => {
                opening.app_sent(bytes);
                Ok(())
            }
            Stage::Reading(reader) => reader.app_sent(bytes, &mut self.notes),
            Stage::Deaf => Ok(()),
        };
        self.heed(result);
    }

    pub fn client_closed(&mut self, now: Instant) {
        self.notes.now = now;
        let silence = *self.silence.get_or_insert(Silence::GaveUp);
        if matches!(&self.stage, Stage::Opening(opening) if opening.is_empty()) {
            self.is_bare_check |= now.duration_since(self.opened) <= BARE_CHECK;
        } else if self.client_last_sent.is_some_and(|sent| now.duration_since(sent) >= HALF_CLOSE) {
            // An answer that comes after this reaches nobody, so it must not count.
            self.abandon(silence);
        }
    }

    pub fn app_closed(&mut self) {
        self.silence.get_or_insert(Silence::Closed);
    }

    pub fn app_refused(&mut self) {
        self.silence = Some(Silence::Refused);
    }

    /// Ends the reading with an outcome that was learnt some other way.
    pub fn conclude(&mut self, outcome: Outcome) {
        self.stage = Stage::Deaf;
        self.notes.ended(None, outcome);
    }

    /// The connection is over.
    pub fn finish(&mut self, now: Instant) {
        self.notes.now = now;
        let silence = self.silence.unwrap_or(Silence::Closed);
        if std::mem::take(&mut self.is_bare_check) {
            let outcome = match silence {
                Silence::Refused => Outcome::NoAnswer(silence),
                _ => Outcome::Connected,
            };
            self.notes.ended(None, outcome);
        }
        self.abandon(silence);
    }

    /// Whether the client has said enough to show what it is.
    pub fn knows_client(&self) -> bool {
        !matches!(self.stage, Stage::Opening(_))
    }

    pub fn is_idle(&self) -> bool {
        match &self.stage {
            Stage::Opening(opening) => opening.is_empty() && !self.notes.app_spoke,
            Stage::Reading(reader) => reader.is_idle(),
            Stage::Deaf => false,
        }
    }

    /// Hands over what has been seen since the last call.
    pub fn sightings(&mut self) -> Vec<Sighting> {
        std::mem::take(&mut self.notes.sightings)
    }

    fn abandon(&mut self, silence: Silence) {
        if let Stage::Reading(mut reader) = std::mem::replace(&mut self.stage, Stage::Deaf) {
            reader.abandon(silence, &mut self.notes);
        }
    }

    /// Checks that were under way are forgotten: their answers may well arrive unread.
    fn heed(&mut self, result: Result<(), Stop>) {
        let Err(stop) = result else { return };
        self.stage = Stage::Deaf;
        if stop == Stop::Lost {
            self.notes.sightings.push(Sighting::LostTrack);
        }
    }
}

/// What every reader needs to know, and where it writes down what it sees.
struct Notes {
    probers: Arc<Probers>,
    layer: Layer,
    now: Instant,
    app_spoke: bool,
    sightings: Vec<Sighting>,
}

impl Notes {
    fn request(&self, head: &Head, is_first: bool) -> Option<Request> {
        Request::of(head, is_first, &self.probers, self.now)
    }

    fn answered(&mut self, request: Request, answer: &Answer) {
        let clue = answer.clue(&request.path, request.host.as_deref(), self.layer == Layer::Tls);
        self.exchange(Some(request), answer.outcome(), clue);
    }

    fn ended(&mut self, request: Option<Request>, outcome: Outcome) {
        self.exchange(request, outcome, None);
    }

    fn exchange(&mut self, request: Option<Request>, outcome: Outcome, clue: Option<Clue>) {
        let ignored = (!self.app_spoke).then_some(self.layer);
        let exchange = Exchange { request, outcome, clue, ended: self.now, ignored };
        self.sightings.push(Sighting::Exchange(exchange));
    }

    fn app_speaks_this_layer(&mut self) {
        self.sightings.push(Sighting::Speaks(self.layer));
    }
}

/// Removes up to `count` bytes from the front of `input`, and returns them.
fn take_up_to<'a>(input: &mut &'a [u8], count: usize) -> &'a [u8] {
    let (taken, rest) = input.split_at(count.min(input.len()));
    *input = rest;
    taken
}

/// Appends to a buffer that traffic must not grow past `MAX_HEAD_BYTES`.
fn hold(held: &mut Vec<u8>, bytes: &[u8]) -> Result<(), Stop> {
    if held.len() + bytes.len() > MAX_HEAD_BYTES {
        return Err(Stop::Lost);
    }
    held.extend_from_slice(bytes);
    Ok(())
}

//! Follows one TCP connection from the side, and reports the health checks in it.
//!
//! The caller passes in each direction's bytes, in order, and says when either side closes. The tap
//! works out the protocol from the client's first bytes, pairs requests with their answers, and
//! queues a [`TapEvent`] for each result. It does no I/O and reads no clock, so the proxy and packet
//! capture share it. It never delays traffic and cannot fail: where it cannot follow the bytes, or
//! they exceed one of its limits, it stops reading and blames neither side.

mod http1;
mod http2;
mod opening;
mod reader;
mod recorder;
#[cfg(test)]
mod tests;
mod tls;

use std::sync::Arc;
use std::time::{Duration, Instant};

use opening::Opening;
use reader::{ProtocolReader, Stop};
use recorder::Recorder;

use super::request::Request;
use crate::model::observation::{Clue, Outcome, Silence};
use crate::model::probers::Probers;

pub use opening::starts_like_http;
pub use tls::{HANDSHAKE_START, is_client_hello, offers_only_http2};

/// A client that stops sending this soon after its request is half-closing, and still listens.
/// No checker's timeout is as short.
const HALF_CLOSE: Duration = Duration::from_millis(100);
/// An empty connection that lasts longer was opened ahead of need, and is no check.
const BARE_CHECK: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, PartialEq)]
pub enum TapEvent {
    Exchange(Exchange),
    /// The app gave a proper answer in this layer.
    AppSpeaks(Layer),
    /// The bytes broke the protocol or a limit, so later checks on this connection are not seen.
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
    pub unanswered_layer: Option<Layer>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layer {
    Plain,
    Tls,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Client,
    App,
}

pub struct Tap {
    stage: Stage,
    recorder: Recorder,
    opened: Instant,
    /// `None` while the client has sent nothing.
    client_last_sent: Option<Instant>,
    is_bare_check: bool,
    /// Set once a side has closed or refused. It is the outcome of every request still unanswered.
    silence: Option<Silence>,
}

enum Stage {
    Opening(Opening),
    Reading(Box<dyn ProtocolReader>),
    Stopped,
}

impl Tap {
    /// `layer` is `Tls` where the bytes have been decrypted.
    pub fn new(probers: Arc<Probers>, layer: Layer, now: Instant) -> Self {
        Self {
            stage: Stage::Opening(Opening::default()),
            recorder: Recorder::new(probers, layer, now),
            opened: now,
            client_last_sent: None,
            is_bare_check: false,
            silence: None,
        }
    }

    pub fn client_sent(&mut self, bytes: &[u8], now: Instant) {
        self.recorder.now = now;
        self.client_last_sent = Some(now);
        let result = match &mut self.stage {
            Stage::Opening(opening) => match opening.client_sent(bytes, &mut self.recorder) {
                Ok(Some(reader)) => {
                    self.stage = Stage::Reading(reader);
                    Ok(())
                }
                Ok(None) => Ok(()),
                Err(stop) => Err(stop),
            },
            Stage::Reading(reader) => reader.client_sent(bytes, &mut self.recorder),
            Stage::Stopped => Ok(()),
        };
        self.stop_on_error(result);
    }

    pub fn app_sent(&mut self, bytes: &[u8], now: Instant) {
        self.recorder.now = now;
        self.recorder.app_spoke = true;
        let result = match &mut self.stage {
            Stage::Opening(opening) => {
                opening.app_sent(bytes);
                Ok(())
            }
            Stage::Reading(reader) => reader.app_sent(bytes, &mut self.recorder),
            Stage::Stopped => Ok(()),
        };
        self.stop_on_error(result);
    }

    /// Says that `side` has sent bytes which the caller does not have. An answer whose status has
    /// been read is reported. Any other check that is under way gives [`TapEvent::LostTrack`].
    pub fn bytes_missed(&mut self, side: Side, now: Instant) {
        self.recorder.now = now;
        self.recorder.app_spoke |= side == Side::App;
        let result = match &mut self.stage {
            Stage::Reading(reader) => reader.bytes_missed(side, &mut self.recorder),
            Stage::Opening(_) | Stage::Stopped => Err(Stop::Done),
        };
        self.stop_on_error(result);
    }

    pub fn client_closed(&mut self, now: Instant) {
        self.recorder.now = now;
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

    /// Stops reading, and reports an outcome that the caller has found out by itself.
    pub fn conclude(&mut self, outcome: Outcome) {
        self.stage = Stage::Stopped;
        self.recorder.ended(None, outcome);
    }

    /// Reports what is still unanswered, because the connection is over.
    pub fn finish(&mut self, now: Instant) {
        self.recorder.now = now;
        let silence = self.silence.unwrap_or(Silence::Closed);
        if std::mem::take(&mut self.is_bare_check) {
            let outcome = match silence {
                Silence::Refused => Outcome::NoAnswer(silence),
                _ => Outcome::Connected,
            };
            self.recorder.ended(None, outcome);
        }
        self.abandon(silence);
    }

    /// Whether the client has sent enough to show its protocol.
    pub fn knows_client(&self) -> bool {
        !matches!(self.stage, Stage::Opening(_))
    }

    /// Whether the head of a request has been read, whoever sent it.
    pub fn has_request(&self) -> bool {
        self.recorder.has_request
    }

    /// Whether any request so far has been a health check.
    pub fn has_check(&self) -> bool {
        self.recorder.has_check
    }

    /// Roughly how much memory the tap holds.
    pub fn size(&self) -> usize {
        let stage = match &self.stage {
            Stage::Opening(opening) => opening.size(),
            Stage::Reading(reader) => reader.size(),
            Stage::Stopped => 0,
        };
        size_of::<Self>() + stage
    }

    pub fn is_reading(&self) -> bool {
        !matches!(self.stage, Stage::Stopped)
    }

    pub fn is_idle(&self) -> bool {
        match &self.stage {
            Stage::Opening(opening) => opening.is_empty() && !self.recorder.app_spoke,
            Stage::Reading(reader) => reader.is_idle(),
            Stage::Stopped => false,
        }
    }

    /// Whether the client will send no more, and every answer has been passed on in full. Over TLS
    /// it still has a closing message to send.
    pub fn is_client_done(&self) -> bool {
        let Stage::Reading(reader) = &self.stage else { return false };
        self.recorder.layer == Layer::Plain && reader.has_last_request() && reader.is_idle()
    }

    /// Hands over what has been seen since the last call.
    pub fn take_events(&mut self) -> Vec<TapEvent> {
        std::mem::take(&mut self.recorder.events)
    }

    fn abandon(&mut self, silence: Silence) {
        if let Stage::Reading(mut reader) = std::mem::replace(&mut self.stage, Stage::Stopped) {
            reader.abandon(silence, &mut self.recorder);
        }
    }

    /// Checks that were under way are forgotten, since their answers may still arrive unread.
    fn stop_on_error(&mut self, result: Result<(), Stop>) {
        let Err(stop) = result else { return };
        self.stage = Stage::Stopped;
        if stop == Stop::Lost {
            self.recorder.events.push(TapEvent::LostTrack);
        }
    }
}

//! Follows one TCP connection, and gives each of its bytes to a tap once, in order.
//!
//! Nothing is buffered to wait for a missing segment. A check is a packet or two each way, so a gap
//! costs that one check, and HTTP/1 is picked up again at the next request.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Segment;
use crate::decode::tap::{Exchange, Layer, Side, Tap, TapEvent};
use crate::model::observation::{Outcome, Silence, Unread};
use crate::model::probers::Probers;

/// A request that is longer is almost never a check, so missing one is not worth a report.
const USUAL_CHECK_BYTES: u32 = 512;
/// Copies of one SYN on several interfaces come much sooner than this, and its repeat later.
const SYN_REPEAT: Duration = Duration::from_millis(500);
/// A tap that grows beyond this is reading users' traffic, and is dropped.
const MAX_TAP_BYTES: usize = 32 * 1024;

#[derive(Debug)]
pub enum FlowEvent {
    Tap(TapEvent),
    Unread(Unread),
    /// What may have been a check was cut short by the capture's snapshot length.
    Snapped,
}

/// What a flow needs for one step, and where it puts the results.
pub struct FlowContext<'a> {
    pub probers: &'a Arc<Probers>,
    pub now: Instant,
    pub events: &'a mut Vec<FlowEvent>,
}

pub struct Flow {
    pub client: SocketAddr,
    /// Behind NAT, this is the address that answers, and not the one that the client sends to.
    pub server: SocketAddr,
    pub has_check: bool,
    /// The client's last segment has had no reply, so a copy of it may still be on its way.
    pub awaits_reply: bool,
    pub opened: Instant,
    last_payload: Instant,
    state: FlowState,
    /// The next sequence number of each side.
    client_next: u32,
    app_next: u32,
    tap: Option<Box<Tap>>,
    /// Whether the current tap has been given any of the client's bytes.
    client_has_sent: bool,
    /// Whether the current tap began in the middle of the connection.
    is_resumed: bool,
    /// Why the client's bytes go unread while there is no tap, if they could hold checks.
    unread: Option<Unread>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum FlowState {
    Connecting {
        is_repeated: bool,
    },
    Open,
    /// It has carried something other than checks, and can no longer be followed. It is not picked
    /// up again, or a request's body could pose as a check.
    Abandoned,
    Closed,
}

impl Flow {
    /// Starts at a SYN, or at a request on an older connection. That segment must be fed next.
    pub fn starting_at(segment: &Segment, now: Instant) -> Self {
        Self {
            client: segment.source,
            server: segment.destination,
            has_check: false,
            awaits_reply: true,
            opened: now,
            last_payload: now,
            state: if segment.syn {
                FlowState::Connecting { is_repeated: false }
            } else {
                FlowState::Open
            },
            client_next: segment.seq.wrapping_add(segment.syn.into()),
            app_next: segment.ack.unwrap_or_default(),
            tap: None,
            client_has_sent: false,
            is_resumed: false,
            unread: None,
        }
    }

    pub fn is_connecting(&self) -> bool {
        matches!(self.state, FlowState::Connecting { .. })
    }

    /// Whether the client has had to send its SYN again, which proves that it got no reply.
    pub fn has_repeated_syn(&self) -> bool {
        self.state == FlowState::Connecting { is_repeated: true }
    }

    pub fn is_closed(&self) -> bool {
        self.state == FlowState::Closed
    }

    pub fn size(&self) -> usize {
        self.tap.as_ref().map_or(0, |tap| tap.size())
    }

    pub fn feed(&mut self, segment: &Segment, context: &mut FlowContext) {
        let side = if segment.source == self.client { Side::Client } else { Side::App };
        self.awaits_reply = side == Side::Client;
        if self.is_connecting() {
            self.handshake(segment, side, context);
        }
        if self.state == FlowState::Open && !segment.syn {
            self.read(segment, side, context);
        }
        if self.state == FlowState::Abandoned {
            if side == Side::Client && segment.length > 0 {
                context.events.extend(self.unread.map(FlowEvent::Unread));
            }
            if segment.fin || segment.rst {
                self.state = FlowState::Closed;
            }
        }
    }

    /// Ends an attempt to connect that has failed.
    pub fn fail_to_connect(&mut self, silence: Silence, context: &mut FlowContext) {
        self.state = FlowState::Closed;
        context.events.push(FlowEvent::Tap(TapEvent::Exchange(Exchange {
            request: None,
            outcome: Outcome::NoAnswer(silence),
            clue: None,
            ended: context.now,
            unanswered_layer: None,
        })));
    }

    fn handshake(&mut self, segment: &Segment, side: Side, context: &mut FlowContext) {
        let answers_syn = segment.ack == Some(self.client_next);
        let app_next = match side {
            Side::Client if segment.syn => {
                if context.now.duration_since(self.opened) >= SYN_REPEAT {
                    self.state = FlowState::Connecting { is_repeated: true };
                }
                return;
            }
            Side::App if segment.rst && answers_syn => {
                return self.fail_to_connect(Silence::Refused, context);
            }
            Side::App if segment.syn => Some(segment.seq.wrapping_add(1)),
            _ if segment.rst => None,
            // In these two cases the app's SYN was missed.
            Side::App => Some(segment.seq),
            Side::Client => segment.ack,
        };
        let Some(app_next) = app_next else {
            self.state = FlowState::Closed;
            return;
        };
        self.app_next = app_next;
        self.state = FlowState::Open;
        self.start_tap(context);
    }

    fn read(&mut self, segment: &Segment, side: Side, context: &mut FlowContext) {
        if let Some(ack) = segment.ack {
            self.skip_to(other(side), ack, context);
        }
        self.skip_to(side, segment.seq, context);
        // Retransmissions, and copies from other interfaces, start before the next byte.
        let repeated = self.next(side).wrapping_sub(segment.seq);
        if repeated < segment.length {
            self.read_payload(segment, side, repeated, context);
            *self.next(side) = segment.seq.wrapping_add(segment.length);
        }
        if segment.rst {
            // A reset fails a check only if its sequence numbers show that no answer was missed.
            let has_missed_nothing = repeated == 0 && (side == Side::App || segment.ack.is_some());
            if has_missed_nothing || !self.client_has_sent {
                self.close(side, true, context);
            }
            self.tap = None;
            self.state = FlowState::Closed;
        } else if segment.fin && repeated <= segment.length {
            *self.next(side) = self.next(side).wrapping_add(1);
            self.close(side, false, context);
        }
    }

    fn read_payload(
        &mut self,
        segment: &Segment,
        side: Side,
        repeated: u32,
        context: &mut FlowContext,
    ) {
        if side == Side::Client && self.tap.is_none() && self.state == FlowState::Open {
            if repeated == 0 && segment.starts_request() {
                self.start_tap(context);
                self.is_resumed = true;
            } else {
                context.events.extend(self.unread.map(FlowEvent::Unread));
            }
        }
        self.last_payload = context.now;
        let is_snapped_check = segment.is_cut() && self.may_be_check(side, segment.length);
        let bytes = segment.payload.get(repeated as usize..).unwrap_or_default();
        if !bytes.is_empty()
            && let Some(tap) = &mut self.tap
        {
            match side {
                Side::Client => tap.client_sent(bytes, context.now),
                Side::App => tap.app_sent(bytes, context.now),
            }
            self.client_has_sent |= side == Side::Client;
        }
        if segment.is_cut()
            && let Some(tap) = &mut self.tap
        {
            tap.bytes_missed(side, context.now);
        }
        if is_snapped_check {
            context.events.push(FlowEvent::Snapped);
        }
        self.collect(context);
    }

    /// Moves past bytes that `side` is known to have sent, and that were not captured.
    fn skip_to(&mut self, side: Side, seq: u32, context: &mut FlowContext) {
        let missed = seq.wrapping_sub(*self.next(side));
        if missed.cast_signed() <= 0 {
            return;
        }
        *self.next(side) = seq;
        if self.may_be_check(side, missed) {
            context.events.push(FlowEvent::Tap(TapEvent::LostTrack));
        } else if side == Side::Client {
            self.client_has_sent = true;
        }
        if let Some(tap) = &mut self.tap {
            // A gap may be noticed only at the next check, so an answer is dated by its own packet.
            tap.bytes_missed(side, self.last_payload);
        }
        self.collect(context);
    }

    /// Whether the next `length` bytes from `side` could be the request of a check.
    fn may_be_check(&self, side: Side, length: u32) -> bool {
        // A FIN takes one sequence number, so a gap of one byte may hold no data.
        let has_size_of_check = (2..=USUAL_CHECK_BYTES).contains(&length);
        side == Side::Client && has_size_of_check && (self.has_check || !self.client_has_sent)
    }

    fn close(&mut self, side: Side, is_reset: bool, context: &mut FlowContext) {
        // A client that has asked may only be half-closing, and an app may close on a client that
        // has not yet asked. In the other two cases nothing more can happen.
        let is_over = match side {
            Side::Client => is_reset || !self.client_has_sent,
            Side::App => is_reset || self.client_has_sent,
        };
        if let Some(tap) = &mut self.tap {
            match side {
                Side::Client => tap.client_closed(context.now),
                Side::App => tap.app_closed(),
            }
            if is_over {
                tap.finish(context.now);
            }
        }
        self.collect(context);
        if self.tap.is_none() {
            self.state = FlowState::Closed;
        }
    }

    fn start_tap(&mut self, context: &FlowContext) {
        self.tap = Some(Box::new(Tap::new(context.probers.clone(), Layer::Plain, context.now)));
        self.client_has_sent = false;
    }

    /// Passes the tap's events on, and drops the tap once it is of no more use.
    fn collect(&mut self, context: &mut FlowContext) {
        let Some(tap) = &mut self.tap else { return };
        self.has_check |= tap.has_check();
        for event in tap.take_events() {
            match &event {
                TapEvent::AppSpeaks(Layer::Tls) => self.unread = Some(Unread::Tls),
                // A user's connection that breaks the protocol hides no check.
                TapEvent::LostTrack if !self.has_check => continue,
                // A tap that began in the middle of the connection may have seen the end of an
                // earlier answer, so bytes that are not HTTP prove nothing.
                TapEvent::Exchange(exchange)
                    if self.is_resumed
                        && exchange.outcome == Outcome::NoAnswer(Silence::NotHttp) =>
                {
                    context.events.push(FlowEvent::Tap(TapEvent::LostTrack));
                    continue;
                }
                _ => {}
            }
            context.events.push(FlowEvent::Tap(event));
        }
        if tap.is_reading() && tap.size() <= MAX_TAP_BYTES {
            return;
        }
        self.tap = None;
        if self.has_check {
            self.unread = Some(Unread::LostPackets);
        } else if self.client_has_sent {
            self.state = FlowState::Abandoned;
        }
    }

    fn next(&mut self, side: Side) -> &mut u32 {
        match side {
            Side::Client => &mut self.client_next,
            Side::App => &mut self.app_next,
        }
    }
}

fn other(side: Side) -> Side {
    match side {
        Side::Client => Side::App,
        Side::App => Side::Client,
    }
}

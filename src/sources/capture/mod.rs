//! Reads health checks from the packets of this network namespace.
//!
//! It only listens. `socket` opens a packet socket, gives up the capability that this needs, and
//! never sends or changes an interface. `filter` has the kernel hand over only what could be part of
//! a check, and `muted` lists the connections that have shown themselves to be users'. A reader that
//! falls behind delays no traffic: the kernel drops its copies, and says how many.
//!
//! [`Capture`] is the reader, and `source` runs it for `run`. It needs Linux.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "only the socket uses it all"))]

mod filter;
mod listeners;
mod muted;
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod socket;
mod source;

use std::io;
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;

use listeners::Listeners;
use muted::MutedFlows;
use socket::PacketSocket;
pub use source::start;

use crate::decode::packets::{PacketCounts, PacketDecoder, PacketSink, Segment};
use crate::model::observation::{Clue, Observation, Outcome, Silence};
use crate::model::probers::Probers;

#[derive(Debug, thiserror::Error)]
pub enum CaptureError {
    #[error(
        "cannot capture packets without the NET_RAW capability. In the container's securityContext, \
         set `capabilities: {{add: [NET_RAW]}}`, `runAsUser: 0` and `runAsNonRoot: false`. \
         Outside Kubernetes, run as root"
    )]
    NotPermitted,
    #[error(
        "cannot capture packets on this system, which has no Linux packet sockets. \
         Save them with tcpdump, and give the file to `probelens analyze`"
    )]
    Unsupported,
    #[error("cannot capture packets: {0}")]
    Socket(#[from] io::Error),
}

/// Whose checks a capture is after.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CaptureScope {
    /// The connections that end in this network namespace.
    Pod,
    /// Those that pass through it too.
    Node,
}

/// A packet from its IP header on, as far as the filter lets it through.
struct LivePacket<'a> {
    bytes: &'a [u8],
    time: Timestamp,
    is_outgoing: bool,
    /// How many packets the kernel has dropped since the one before.
    dropped_before: u32,
}

pub struct Capture {
    socket: PacketSocket,
    scope: CaptureScope,
    decoder: PacketDecoder,
    muted: MutedFlows,
    listeners: Listeners,
}

impl Capture {
    /// Capabilities belong to a thread, so this must be called before any other is started.
    pub fn open(probers: Arc<Probers>, scope: CaptureScope) -> Result<Self, CaptureError> {
        let now = Instant::now();
        Ok(Self {
            socket: PacketSocket::open(&filter::program(&[], false))?,
            scope,
            decoder: PacketDecoder::with_known_losses(probers, now),
            muted: MutedFlows::new(now),
            listeners: Listeners::default(),
        })
    }

    /// Reads the packets that are waiting. If there are none, it waits for a fraction of a second.
    pub fn poll(&mut self, sink: &mut impl PacketSink) -> Result<(), CaptureError> {
        let Self { socket, scope, decoder, muted, listeners } = self;
        let mut sink = |server, mut observation: Observation| {
            if *scope == CaptureScope::Pod
                && observation.outcome == Outcome::NoAnswer(Silence::Refused)
                && observation.endpoint.port.is_some_and(|port| listeners.is_loopback_only(port))
            {
                observation.clue = Some(Clue::LocalhostOnly);
            }
            sink(server, observation);
        };
        socket.receive(|packet| {
            if packet.dropped_before > 0 {
                decoder.packets_dropped(packet.dropped_before.into(), packet.time, &mut sink);
            }
            if let Ok(mut segment) = Segment::from_ip(packet.bytes) {
                segment.leaves_host = packet.is_outgoing && *scope == CaptureScope::Pod;
                muted.note(&segment, decoder.feed(&segment, Some(packet.time), &mut sink));
            }
        })?;
        if let Some(program) = muted.new_program(decoder.ignores_loopback(), Instant::now())
            && socket.set_filter(&program).is_err()
        {
            // The kernel has no room for so long a program. A stale one could hide a new check.
            muted.shrink();
            socket.set_filter(&filter::program(&[], false))?;
        }
        Ok(())
    }

    pub fn counts(&self) -> PacketCounts {
        self.decoder.counts
    }
}

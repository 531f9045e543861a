//! Turns what the connections show into observations, each for the address of its server.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};

use super::Segment;
use super::flow::FlowEvent;
use super::table::{FlowTable, Interest, LocatedEvent, is_local};
use crate::decode::port_classifier::PortClassifier;
use crate::decode::rate_limit::RateLimit;
use crate::decode::tap::{Exchange, Layer, TapEvent};
use crate::model::observation::{Observation, Outcome, Unread, Vantage};
use crate::model::probers::{Probers, Role};

const MAX_PORTS: usize = 1024;
/// A port scan must not crowd the real checks out of the verdict's queue.
const MAX_UNATTRIBUTED_PER_SECOND: u32 = 200;
const EXPIRY_PERIOD: Duration = Duration::from_secs(1);
/// Each reason for unread traffic is reported this often for a port, at most.
const UNREAD_PERIOD: Duration = Duration::from_secs(5);
/// Packets from different cores are out of order by less. More means that the clock was set back.
const MAX_DISORDER: SignedDuration = SignedDuration::from_secs(1);
/// After a longer pause every timeout has passed, so the exact length does not matter.
const MAX_PAUSE: SignedDuration = SignedDuration::from_hours(1);

/// The ports of Istio's and Linkerd's sidecars, and probelens's own. A probe that goes there has a
/// path which says nothing about the app's.
const SIDECAR_PORTS: [u16; 4] = [15020, 15021, 4191, 19400];

/// Receives each observation with the address of the server that it is about.
pub trait PacketSink: FnMut(IpAddr, Observation) {}

impl<F: FnMut(IpAddr, Observation)> PacketSink for F {}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct PacketCounts {
    pub segments: u64,
    /// How many of the `segments` came with no time.
    pub untimed: u64,
    /// Packets that the kernel dropped because they were not read in time.
    pub dropped: u64,
    /// How often a connection may have carried a check that could not be read.
    pub unread: u64,
    /// How many of the `unread` were cut short by the snapshot length.
    pub snapped: u64,
}

pub struct PacketDecoder {
    probers: Arc<Probers>,
    table: FlowTable,
    ports: HashMap<SocketAddr, ServerPort>,
    unattributed: RateLimit,
    /// The time of the newest packet, on a clock that never goes back.
    now: Instant,
    /// The same time as the packet states it.
    time: Option<Timestamp>,
    next_expiry: Instant,
    /// Since when no packet has been lost, if that is known.
    complete_since: Option<Instant>,
    last_loss_report: Option<Instant>,
    pub counts: PacketCounts,
}

struct ServerPort {
    classifier: PortClassifier,
    last_used: Instant,
    /// The unread traffic that has been reported in the last `UNREAD_PERIOD`.
    reported: Vec<UnreadReport>,
}

struct UnreadReport {
    reason: Unread,
    is_from_checker: bool,
    at: Instant,
}

impl PacketDecoder {
    /// `origin` may be any instant. Only the distances between packets are added to it.
    pub fn new(probers: Arc<Probers>, origin: Instant) -> Self {
        Self {
            table: FlowTable::new(probers.clone()),
            probers,
            ports: HashMap::default(),
            unattributed: RateLimit::per_second(MAX_UNATTRIBUTED_PER_SECOND),
            now: origin,
            time: None,
            next_expiry: origin + EXPIRY_PERIOD,
            complete_since: None,
            last_loss_report: None,
            counts: PacketCounts::default(),
        }
    }

    /// For a caller that reports every lost packet with [`Self::packets_dropped`].
    pub fn with_known_losses(probers: Arc<Probers>, origin: Instant) -> Self {
        Self { complete_since: Some(origin), ..Self::new(probers, origin) }
    }

    /// For a segment with no `time`, the clock stands still.
    pub fn feed(
        &mut self,
        segment: &Segment,
        time: Option<Timestamp>,
        sink: &mut impl PacketSink,
    ) -> Interest {
        self.counts.segments += 1;
        match time {
            Some(time) => self.advance(time),
            None => self.counts.untimed += 1,
        }
        let interest = self.table.feed(segment, self.now);
        if self.now >= self.next_expiry {
            self.next_expiry = self.now.checked_add(EXPIRY_PERIOD).unwrap_or(self.now);
            self.table.expire(self.now, self.complete_since);
        }
        if !self.table.events.is_empty() {
            self.deliver(sink);
        }
        interest
    }

    /// Says that packets were lost before `time`. They may have been any server's checks.
    pub fn packets_dropped(&mut self, count: u64, time: Timestamp, sink: &mut impl PacketSink) {
        self.counts.dropped += count;
        self.advance(time);
        self.complete_since = self.complete_since.map(|_| self.now);
        if self.last_loss_report.is_none_or(|last| self.now.duration_since(last) >= UNREAD_PERIOD) {
            self.last_loss_report = Some(self.now);
            for server in self.ports.keys().map(SocketAddr::ip).collect::<BTreeSet<_>>() {
                sink(server, self.unread(Unread::LostPackets));
            }
        }
    }

    /// Reports what the end of the capture settles. A check that is under way is left out.
    pub fn finish(&mut self, sink: &mut impl PacketSink) {
        self.table.expire(self.now, self.complete_since);
        self.deliver(sink);
    }

    /// The time of the newest packet.
    pub fn time(&self) -> Option<Timestamp> {
        self.time
    }

    /// Once checks come from outside, those inside the host are copies that a sidecar passes on.
    pub fn ignores_loopback(&self) -> bool {
        self.table.has_remote_check
    }

    #[cfg(any(test, fuzzing))]
    pub fn is_within_bounds(&self) -> bool {
        self.table.is_within_bounds() && self.ports.len() <= MAX_PORTS
    }

    fn advance(&mut self, time: Timestamp) {
        let step = self.time.map_or(SignedDuration::ZERO, |last| time.duration_since(last));
        if step.is_positive() {
            self.now = self.now.checked_add(step.min(MAX_PAUSE).unsigned_abs()).unwrap_or(self.now);
        }
        if !step.is_negative() || step < -MAX_DISORDER {
            self.time = Some(time);
        }
    }

    fn deliver(&mut self, sink: &mut impl PacketSink) {
        let mut events = std::mem::take(&mut self.table.events);
        for LocatedEvent { client, server, event } in events.drain(..) {
            if self.ignores_loopback() && is_local(client, server) {
                continue;
            }
            if let Some(observation) = self.observe(client.ip(), server, event) {
                sink(server.ip(), observation);
            }
        }
        // Its memory is used again.
        self.table.events = events;
    }

    fn observe(
        &mut self,
        client: IpAddr,
        server: SocketAddr,
        event: FlowEvent,
    ) -> Option<Observation> {
        let reason = match event {
            FlowEvent::Tap(TapEvent::Exchange(exchange)) => {
                return self.classify(exchange, client, server);
            }
            FlowEvent::Tap(TapEvent::AppSpeaks(layer)) => {
                self.port(server).classifier.app_speaks(layer);
                match layer {
                    Layer::Plain => return None,
                    Layer::Tls => Unread::Tls,
                }
            }
            FlowEvent::Tap(TapEvent::LostTrack) => {
                self.counts.unread += 1;
                Unread::LostPackets
            }
            FlowEvent::Snapped => {
                self.counts.unread += 1;
                self.counts.snapped += 1;
                Unread::LostPackets
            }
            FlowEvent::Unread(reason) => reason,
        };
        let is_from_checker = self.probers.by_address(client).is_some();
        let report = UnreadReport { reason, is_from_checker, at: self.now };
        if !self.port(server).admit(report) {
            return None;
        }
        let mut observation = self.unread(reason);
        observation.source = Some(client);
        observation.endpoint.port = Some(server.port());
        Some(observation)
    }

    fn classify(
        &mut self,
        exchange: Exchange,
        client: IpAddr,
        server: SocketAddr,
    ) -> Option<Observation> {
        let mut observation = self.port(server).classifier.observe(exchange, client)?;
        observation.time = self.time;
        observation.duration.take_if(|_| self.counts.untimed > 0);
        match observation.sender {
            None if !self.unattributed.admit(self.now) => return None,
            Some(sender)
                if sender.prober.role == Role::Kubelet
                    && SIDECAR_PORTS.contains(&server.port()) =>
            {
                observation.path = None;
            }
            _ => {}
        }
        Some(observation)
    }

    fn unread(&self, reason: Unread) -> Observation {
        Observation {
            time: self.time,
            ..Observation::new(Vantage::Capture, Outcome::Unread(reason))
        }
    }

    fn port(&mut self, server: SocketAddr) -> &mut ServerPort {
        if self.ports.len() >= MAX_PORTS && !self.ports.contains_key(&server) {
            let mut used: Vec<_> =
                self.ports.iter().map(|(&key, port)| (port.last_used, key)).collect();
            used.sort_unstable();
            for (_, key) in &used[..MAX_PORTS / 2] {
                self.ports.remove(key);
            }
        }
        let port = self.ports.entry(server).or_insert_with(|| ServerPort {
            classifier: PortClassifier::new(self.probers.clone(), server.port(), Vantage::Capture),
            last_used: self.now,
            reported: Vec::new(),
        });
        port.last_used = self.now;
        port
    }
}

impl ServerPort {
    fn admit(&mut self, report: UnreadReport) -> bool {
        self.reported.retain(|earlier| report.at.duration_since(earlier.at) < UNREAD_PERIOD);
        let is_repeat = self.reported.iter().any(|earlier| {
            earlier.reason == report.reason && earlier.is_from_checker == report.is_from_checker
        });
        if !is_repeat {
            self.reported.push(report);
        }
        !is_repeat
    }
}

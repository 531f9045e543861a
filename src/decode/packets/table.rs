//! Sorts segments into connections, in bounded memory.
//!
//! A copy of a packet on another interface has the same addresses, and its flow skips it as it does
//! a retransmission. A copy on the other side of NAT has other addresses but the same sequence
//! numbers. The first of those is read, since it names the real client, and the later one says which
//! server answers.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::Segment;
use super::flow::{Flow, FlowContext, FlowEvent};
use crate::decode::tap::TapEvent;
use crate::model::observation::{Silence, Unread};
use crate::model::probers::Probers;

const MAX_CONNECTIONS: usize = 3072;
/// The connections with checks are evicted only by each other, beyond this many.
const MAX_CHECK_CONNECTIONS: usize = 1024;
/// The memory of all taps together.
const MAX_TAP_BYTES: usize = 2 * 1024 * 1024;
/// A connection that has had this many segments of data and no check is taken for a user's.
const SEGMENTS_TO_SHOW_CHECK: u32 = 16;

/// Linux repeats a SYN after 1, 2 and 4 s.
const SYN_TIMEOUT: Duration = Duration::from_secs(5);
/// Copies of a closed connection's last packets must not look like a new one.
const CLOSED_LIFETIME: Duration = Duration::from_secs(2);
/// Twice the longest interval of a check.
const IDLE_LIFETIME: Duration = Duration::from_secs(600);

/// Whether a live capture should go on handing over the data of a connection.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interest {
    Wanted,
    Unwanted,
}

/// The two addresses and the two ports of a connection, the lower end first. Every packet is looked
/// up by this, and plain numbers are quicker to compare and to hash than socket addresses.
type FlowKey = (u128, u128, u16, u16);
/// The sequence and acknowledgement numbers of a SYN or a request, which NAT leaves as they are.
type SequenceNumbers = (u32, Option<u32>);

/// An event, and the connection that it is about.
#[derive(Debug)]
pub struct LocatedEvent {
    pub client: SocketAddr,
    pub server: SocketAddr,
    pub event: FlowEvent,
}

struct TableEntry {
    tracking: Tracking,
    /// The sequence number of its SYN, which tells it from a later connection with the same ports.
    syn: Option<u32>,
    last_seen: Instant,
    data_segments: u32,
    is_closing: bool,
}

enum Tracking {
    Read(Box<Flow>),
    /// It is older than the capture, and no request has yet shown which end is the client.
    Older,
    /// It is a copy of another behind NAT, or its server is not on this host.
    Ignored,
}

pub struct FlowTable {
    probers: Arc<Probers>,
    entries: HashMap<FlowKey, TableEntry>,
    /// The SYNs and requests of the last moments.
    openings: HashMap<SequenceNumbers, FlowKey>,
    /// The memory that the taps hold. It can be too high until the next expiry or eviction.
    tap_bytes: usize,
    /// Lent to each flow in turn, and then emptied into `events`.
    flow_events: Vec<FlowEvent>,
    pub events: Vec<LocatedEvent>,
    /// Whether a check has come from another host.
    pub has_remote_check: bool,
}

impl FlowTable {
    pub fn new(probers: Arc<Probers>) -> Self {
        Self {
            probers,
            entries: HashMap::default(),
            openings: HashMap::default(),
            tap_bytes: 0,
            flow_events: Vec::new(),
            events: Vec::new(),
            has_remote_check: false,
        }
    }

    pub fn feed(&mut self, segment: &Segment, now: Instant) -> Interest {
        let key = key_of(segment);
        let is_opening = segment.opens_connection() || segment.starts_request();
        let is_copy = self.match_across_nat(segment, key, is_opening);
        if self.entries.len() >= MAX_CONNECTIONS || self.tap_bytes > MAX_TAP_BYTES {
            self.evict();
        }
        let entry = match self.entries.get_mut(&key) {
            Some(entry) => entry,
            None if !is_opening && segment.length == 0 => return Interest::Wanted,
            None => self.entries.entry(key).or_insert(TableEntry::new(None, now)),
        };
        if segment.opens_connection() && entry.syn != Some(segment.seq) {
            *entry = TableEntry::new(Some(segment.seq), now);
        }
        if is_opening && (is_copy || segment.leaves_host) {
            entry.tracking = Tracking::Ignored;
        } else if is_opening && matches!(entry.tracking, Tracking::Older) {
            entry.tracking = Tracking::Read(Box::new(Flow::starting_at(segment, now)));
        }
        entry.last_seen = now;
        entry.is_closing |= segment.fin || segment.rst;
        entry.data_segments = entry.data_segments.saturating_add((segment.length > 0).into());

        match &mut entry.tracking {
            Tracking::Read(flow) => {
                let size_before = flow.size();
                flow.feed(
                    segment,
                    &mut FlowContext { probers: &self.probers, now, events: &mut self.flow_events },
                );
                self.tap_bytes = (self.tap_bytes + flow.size()).saturating_sub(size_before);
                self.has_remote_check |= flow.has_check && !is_local(flow.client, flow.server);
                locate(flow, &mut self.flow_events, &mut self.events);
            }
            Tracking::Older => {
                if segment.is_opaque() && self.probers.by_address(segment.source.ip()).is_some() {
                    let event = FlowEvent::Unread(Unread::OlderConnection);
                    self.events.push(LocatedEvent {
                        client: segment.source,
                        server: segment.destination,
                        event,
                    });
                }
            }
            Tracking::Ignored => {}
        }
        if entry.data_segments >= SEGMENTS_TO_SHOW_CHECK && !entry.has_check() && !entry.is_closing
        {
            return Interest::Unwanted;
        }
        Interest::Wanted
    }

    /// Forgets old connections, and reports the SYNs that have had no reply. No packet has been
    /// lost since `complete_since`. Without that, only a repeated SYN proves anything.
    pub fn expire(&mut self, now: Instant, complete_since: Option<Instant>) {
        let Self { probers, entries, flow_events, events, .. } = self;
        entries.retain(|_, entry| {
            let idle = now.duration_since(entry.last_seen);
            match &mut entry.tracking {
                Tracking::Read(flow) if flow.is_connecting() => {
                    if idle < SYN_TIMEOUT {
                        return true;
                    }
                    if flow.has_repeated_syn()
                        || complete_since.is_some_and(|since| since <= flow.opened)
                    {
                        flow.fail_to_connect(
                            Silence::Dropped,
                            &mut FlowContext { probers, now, events: flow_events },
                        );
                        locate(flow, flow_events, events);
                    }
                    false
                }
                Tracking::Read(flow) if flow.is_closed() => idle < CLOSED_LIFETIME,
                Tracking::Older | Tracking::Ignored if entry.is_closing => idle < CLOSED_LIFETIME,
                _ => idle < IDLE_LIFETIME,
            }
        });
        self.count_tap_bytes();
        let entries = &self.entries;
        self.openings
            .retain(|_, key| entries.get(key).is_some_and(|entry| entry.is_forwarding(now)));
    }

    #[cfg(any(test, fuzzing))]
    pub fn is_within_bounds(&self) -> bool {
        let tap_bytes: usize = self.entries.values().map(TableEntry::size).sum();
        self.entries.len() <= MAX_CONNECTIONS
            && self.openings.len() <= MAX_CONNECTIONS
            && tap_bytes <= MAX_TAP_BYTES + 64 * 1024
    }

    /// Whether the segment belongs to a connection that is already read under other addresses.
    fn match_across_nat(&mut self, segment: &Segment, key: FlowKey, is_opening: bool) -> bool {
        // With Cilium, the SYN may go straight into the pod, so that only the reply shows its address.
        let (numbers, server) = match segment.ack {
            _ if is_opening => ((segment.seq, segment.ack), segment.destination),
            Some(ack) if segment.syn || segment.rst => {
                ((ack.wrapping_sub(1), None), segment.source)
            }
            _ => return false,
        };
        let first = self.openings.get(&numbers).filter(|&&first| first != key);
        if let Some(entry) = first.and_then(|first| self.entries.get_mut(first))
            && let Tracking::Read(flow) = &mut entry.tracking
            && flow.awaits_reply
        {
            flow.server = server;
            if is_opening && segment.leaves_host {
                entry.tracking = Tracking::Ignored;
            }
            return true;
        }
        if is_opening {
            if self.openings.len() >= MAX_CONNECTIONS {
                self.openings.clear();
            }
            self.openings.insert(numbers, key);
        }
        false
    }

    /// Frees half of the table, so that a flood pays for this only now and then. Closed connections
    /// go first, and then the quieter open ones. A check whose SYN is dropped here is picked up
    /// again at its request.
    fn evict(&mut self) {
        self.entries.retain(|_, entry| !entry.is_closing || entry.size() > 0);
        self.count_tap_bytes();
        if self.entries.len() <= MAX_CONNECTIONS / 2 && self.tap_bytes <= MAX_TAP_BYTES / 2 {
            return;
        }
        self.evict_quieter_half(false);
        let checks = self.entries.values().filter(|entry| entry.has_check());
        let check_bytes: usize = checks.clone().map(TableEntry::size).sum();
        if checks.count() > MAX_CHECK_CONNECTIONS || check_bytes > MAX_TAP_BYTES * 3 / 4 {
            self.evict_quieter_half(true);
        }
        self.count_tap_bytes();
    }

    fn count_tap_bytes(&mut self) {
        self.tap_bytes = self.entries.values().map(TableEntry::size).sum();
    }

    /// Chooses among the connections with checks, or else among those without.
    fn evict_quieter_half(&mut self, of_checks: bool) {
        let chosen = self.entries.iter().filter(|(_, entry)| entry.has_check() == of_checks);
        let mut chosen: Vec<_> = chosen.map(|(&key, entry)| (entry.last_seen, key)).collect();
        chosen.sort_unstable_by_key(|&(last_seen, _)| last_seen);
        for (_, key) in &chosen[..chosen.len().div_ceil(2)] {
            if let Some(TableEntry { tracking: Tracking::Read(flow), .. }) =
                self.entries.remove(key)
                && flow.has_check
            {
                self.flow_events.push(FlowEvent::Tap(TapEvent::LostTrack));
                locate(&flow, &mut self.flow_events, &mut self.events);
            }
        }
    }
}

impl TableEntry {
    fn new(syn: Option<u32>, now: Instant) -> Self {
        Self { tracking: Tracking::Older, syn, last_seen: now, data_segments: 0, is_closing: false }
    }

    fn flow(&self) -> Option<&Flow> {
        match &self.tracking {
            Tracking::Read(flow) => Some(flow),
            Tracking::Older | Tracking::Ignored => None,
        }
    }

    fn has_check(&self) -> bool {
        self.flow().is_some_and(|flow| flow.has_check)
    }

    fn size(&self) -> usize {
        self.flow().map_or(0, Flow::size)
    }

    /// Whether a copy of the client's last segment may still appear on another interface.
    fn is_forwarding(&self, now: Instant) -> bool {
        let is_recent = now.duration_since(self.last_seen) < CLOSED_LIFETIME;
        is_recent && self.flow().is_some_and(|flow| flow.awaits_reply)
    }
}

/// Whether a connection begins and ends on one host.
pub fn is_local(client: SocketAddr, server: SocketAddr) -> bool {
    client.ip().is_loopback() || server.ip().is_loopback() || client.ip() == server.ip()
}

fn key_of(segment: &Segment) -> FlowKey {
    let numbers = |end: SocketAddr| match end.ip() {
        IpAddr::V4(address) => (address.to_ipv6_mapped().to_bits(), end.port()),
        IpAddr::V6(address) => (address.to_bits(), end.port()),
    };
    let (source, destination) = (numbers(segment.source), numbers(segment.destination));
    let (lower, higher) = (source.min(destination), source.max(destination));
    (lower.0, higher.0, lower.1, higher.1)
}

/// Moves a flow's events to `events`, with the flow's addresses.
fn locate(flow: &Flow, flow_events: &mut Vec<FlowEvent>, events: &mut Vec<LocatedEvent>) {
    if flow_events.is_empty() {
        return;
    }
    let Flow { client, server, .. } = *flow;
    events.extend(flow_events.drain(..).map(|event| LocatedEvent { client, server, event }));
}

//! The connections whose data the kernel's filter does not hand over.
//!
//! A load balancer sends its users over a few long connections. Once one has shown that it carries
//! no checks, it is added to the filter, and its requests then cost this process nothing.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::filter::{self, Instruction, flow_hash};
use crate::decode::packets::{Interest, Segment};

/// Two programs of this size fit in the 20 KiB that older kernels allow a socket.
const MAX_MUTED: usize = 512;
/// The kernel compiles each new program, so changes are gathered for this long.
const UPDATE_PERIOD: Duration = Duration::from_millis(100);
/// After this long a connection is unmuted and read again. That frees the places of idle ones, and
/// shows whether one that cannot be read is still in use.
const MUTED_FOR: Duration = Duration::from_secs(60);
/// If all came back together, their traffic could overflow the kernel's queue.
const MAX_EXPIRED_AT_ONCE: usize = 8;

pub struct MutedFlows {
    /// When each was muted, by its hash.
    since: BTreeMap<u32, Instant>,
    capacity: usize,
    ignores_loopback: bool,
    has_changed: bool,
    last_update: Instant,
}

impl MutedFlows {
    pub fn new(now: Instant) -> Self {
        Self {
            since: BTreeMap::new(),
            capacity: MAX_MUTED,
            ignores_loopback: false,
            has_changed: false,
            last_update: now,
        }
    }

    pub fn note(&mut self, segment: &Segment, interest: Interest) {
        let hash = flow_hash(segment.source, segment.destination);
        // A new connection may have the ports, or by chance the hash, of a muted one.
        if segment.syn || segment.fin || segment.rst {
            self.has_changed |= self.since.remove(&hash).is_some();
        } else if interest == Interest::Unwanted
            && self.since.len() < self.capacity
            && !self.since.contains_key(&hash)
        {
            self.since.insert(hash, self.last_update);
            self.has_changed = true;
        }
    }

    /// The filter to install, if it is time for another.
    pub fn new_program(
        &mut self,
        ignores_loopback: bool,
        now: Instant,
    ) -> Option<Vec<Instruction>> {
        if now.duration_since(self.last_update) < UPDATE_PERIOD {
            return None;
        }
        self.last_update = now;
        let expired = self.since.extract_if(.., |_, since| now.duration_since(*since) >= MUTED_FOR);
        self.has_changed |= expired.take(MAX_EXPIRED_AT_ONCE).count() > 0;
        if !self.has_changed && self.ignores_loopback == ignores_loopback {
            return None;
        }
        self.has_changed = false;
        self.ignores_loopback = ignores_loopback;
        Some(filter::program(&self.since.keys().copied().collect::<Vec<_>>(), ignores_loopback))
    }

    /// Starts again with room for half as many.
    pub fn shrink(&mut self) {
        self.capacity = self.since.len() / 2;
        self.since.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn segment(client_port: u16) -> Segment<'static> {
        Segment {
            source: ([198, 51, 100, 20], client_port).into(),
            destination: ([192, 0, 2, 11], 8080).into(),
            seq: 0,
            ack: Some(0),
            syn: false,
            fin: false,
            rst: false,
            payload: b"x",
            length: 1,
            leaves_host: false,
        }
    }

    #[test]
    fn the_list_is_bounded_and_gives_way_to_new_connections_and_to_time() {
        let start = Instant::now();
        let mut muted = MutedFlows::new(start);
        (1..1000).for_each(|port| muted.note(&segment(port), Interest::Unwanted));
        assert_eq!(muted.since.len(), MAX_MUTED);
        assert!(muted.new_program(false, start).is_none());
        assert!(muted.new_program(false, start + UPDATE_PERIOD).is_some());
        assert!(muted.new_program(false, start + 2 * UPDATE_PERIOD).is_none());

        muted.note(&Segment { syn: true, ..segment(1) }, Interest::Wanted);
        assert!(muted.new_program(false, start + 3 * UPDATE_PERIOD).is_some());
        assert!(muted.new_program(false, start + MUTED_FOR).is_some());
        assert_eq!(muted.since.len(), MAX_MUTED - 1 - MAX_EXPIRED_AT_ONCE);
    }
}

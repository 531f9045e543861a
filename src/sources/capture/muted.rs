//! The connections whose data the kernel keeps to itself.
//!
//! A load balancer sends its users over a few long connections. Once one has shown that it carries no
//! checks, it is added to the filter, and its requests then cost this process nothing.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::filter::{self, Instruction, flow_hash};
use crate::decode::packets::{Interest, Segment};

/// Two programs of this size fit in the 20 KiB that older kernels allow a socket.
const MAX_MUTED: usize = 512;
/// The kernel compiles each new program, so changes are gathered for this long.
const UPDATE_PERIOD: Duration = Duration::from_millis(100);
/// A connection is then looked at again. That frees the places of idle ones, and shows whether one
/// that cannot be read is still in use.
const MUTED_FOR: Duration = Duration::from_secs(60);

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
        let count = self.since.len();
        self.since.retain(|_, since| now.duration_since(*since) < MUTED_FOR);
        if !self.has_changed
            && self.since.len() == count
            && self.ignores_loopback == ignores_loopback
        {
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

//! Decides which of the servers in a capture file get a verdict.
//!
//! A capture also shows the databases and APIs that its host connects to. A server becomes a target
//! once a checker is known to have reached it. Until then its observations wait.

use std::collections::{HashMap, VecDeque};
use std::net::IpAddr;
use std::sync::Arc;

use crate::decode::logs::Sink;
use crate::model::observation::{Observation, PodName};
use crate::model::probers::Probers;

/// Later servers are still passed on, but only with the observations that name a checker.
const MAX_KNOWN: usize = 4096;
const MAX_WAITING: usize = 1024;

pub struct Targets {
    probers: Arc<Probers>,
    known: HashMap<IpAddr, PodName>,
    waiting: VecDeque<(IpAddr, Observation)>,
}

impl Targets {
    pub fn new(probers: Arc<Probers>) -> Self {
        Self { probers, known: HashMap::new(), waiting: VecDeque::new() }
    }

    pub fn observe(&mut self, server: IpAddr, observation: Observation, sink: &mut impl Sink) {
        if let Some(name) = self.known.get(&server) {
            return sink(Some(name), observation);
        }
        let is_from_checker = observation.sender.is_some()
            || observation.path.is_some()
            || observation.source.is_some_and(|source| self.probers.by_address(source).is_some());
        if !is_from_checker {
            if self.waiting.len() == MAX_WAITING {
                self.waiting.pop_front();
            }
            return self.waiting.push_back((server, observation));
        }
        let name = name_of(server);
        if self.known.len() < MAX_KNOWN {
            self.known.insert(server, name.clone());
            for (_, earlier) in self.waiting.iter().filter(|(address, _)| *address == server) {
                sink(Some(&name), earlier.clone());
            }
            self.waiting.retain(|(address, _)| *address != server);
        }
        sink(Some(&name), observation);
    }

    /// Delivers the observations that were held back if no checker was recognised at all, since
    /// they are then the only evidence.
    pub fn finish(&mut self, sink: &mut impl Sink) {
        if self.known.is_empty() {
            for (server, observation) in self.waiting.drain(..) {
                sink(Some(&name_of(server)), observation);
            }
        }
    }
}

fn name_of(server: IpAddr) -> PodName {
    PodName::standing_for("", &server.to_string())
}

//! One pod of the monitor: its tracker, its sources, and whether it is exported.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::sources::handle::SourceKind;
use crate::verdict::{SourceState, Tracker};

/// A pod that only log lines name is forgotten this long after the last of them.
const NAMED_POD_LIFETIME: SignedDuration = SignedDuration::from_mins(30);

/// How the monitor came to know a pod, which decides when the pod is exported.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PodOrigin {
    /// The sidecar's own pod. It is exported unless all the evidence is about other pods.
    Own,
    /// A pod on the node. It is exported while a load balancer checks it, or should.
    OnNode,
    /// A pod that log lines name. It is exported until they stop.
    NamedInLog,
}

#[derive(Debug)]
pub struct TrackedPod {
    pub tracker: Tracker,
    origin: PodOrigin,
    pub last_updated: Timestamp,
    /// How well each of the pod's sources sees it.
    states: BTreeMap<SourceKind, SourceState>,
}

impl TrackedPod {
    pub fn new(tracker: Tracker, origin: PodOrigin, now: Timestamp) -> Self {
        Self { tracker, origin, last_updated: now, states: BTreeMap::new() }
    }

    pub fn is_exported(&self, has_other_pods: bool) -> bool {
        match self.origin {
            PodOrigin::Own => !has_other_pods || self.tracker.last_time().is_some(),
            PodOrigin::OnNode => self.tracker.is_load_balanced(),
            PodOrigin::NamedInLog => true,
        }
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.origin == PodOrigin::NamedInLog
            && now.duration_since(self.last_updated) >= NAMED_POD_LIFETIME
    }

    pub fn has_source(&self) -> bool {
        !self.states.is_empty()
    }

    pub fn set_state(&mut self, source: SourceKind, state: SourceState) {
        self.states.insert(source, state);
        self.merge_states();
    }

    /// Does nothing unless the source watches this pod.
    pub fn mark_stalled(&mut self, source: SourceKind) {
        if let Some(&state) = self.states.get(&source) {
            self.set_state(source, SourceState { is_stalled: true, ..state });
        }
    }

    pub fn remove_source(&mut self, source: SourceKind) {
        self.states.remove(&source);
        self.merge_states();
    }

    fn merge_states(&mut self) {
        let mut whole = SourceState::merged(self.states.values().copied());
        // A capture that works sees every check, so a stalled log beside it hides nothing.
        let capture = self.states.get(&SourceKind::Capture);
        if capture.is_some_and(|capture| !capture.is_stalled) {
            whole.is_stalled = false;
        }
        self.tracker.set_source_state(whole);
    }
}

//! The one way in which a running source hands over what it learns.
//!
//! A source never sees the daemon's state. It sends [`Update`]s through a [`SourceHandle`], and
//! each is marked with the source's kind. So a source can speak only for its own health, and one
//! that fails cannot hide, or be hidden by, another that watches the same pod.
//!
//! Wherever a pod is an `Option`, `None` is the pod that probelens itself runs in.

use std::fmt::Debug;
use std::sync::Arc;

use serde::Serialize;

use crate::decode::logs::ReadCounts;
use crate::model::observation::{Arrival, Observation, PodName};
use crate::verdict::{PodFacts, SourceState};

/// The `source` label of `probelens_source_up`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&'static str")]
pub enum SourceKind {
    Log,
    Proxy,
    Capture,
    PodLogs,
    FollowPod,
    ApiServer,
}

impl From<SourceKind> for &'static str {
    fn from(kind: SourceKind) -> Self {
        match kind {
            SourceKind::Log => "log",
            SourceKind::Proxy => "proxy",
            SourceKind::Capture => "capture",
            SourceKind::PodLogs => "pod-logs",
            SourceKind::FollowPod => "follow-pod",
            SourceKind::ApiServer => "api-server",
        }
    }
}

/// All that a source can say. The methods of [`SourceHandle`] explain each.
#[derive(Debug)]
pub enum Update {
    Observation { pod: Option<PodName>, observation: Observation, arrival: Arrival },
    State { pod: Option<PodName>, state: SourceState },
    Facts { pod: Option<PodName>, facts: PodFacts },
    PodRemoved(PodName),
    Status { name: String, error: Option<String> },
    Failed { name: String, error: String },
    LinesRead(ReadCounts),
}

/// Receives the updates of all sources, on their own threads.
pub trait UpdateSink: Debug + Send + Sync {
    fn apply(&self, source: SourceKind, update: Update);
}

#[derive(Debug, Clone)]
pub struct SourceHandle {
    kind: SourceKind,
    sink: Arc<dyn UpdateSink>,
}

impl SourceHandle {
    pub fn new(kind: SourceKind, sink: Arc<dyn UpdateSink>) -> Self {
        Self { kind, sink }
    }

    /// Records a request that may be a check.
    pub fn observe(&self, pod: Option<&PodName>, observation: Observation, arrival: Arrival) {
        self.send(Update::Observation { pod: pod.cloned(), observation, arrival });
    }

    /// Says how well this source sees a pod. It holds until the next call, or [`Self::remove_pod`].
    pub fn set_state(&self, pod: Option<&PodName>, state: SourceState) {
        self.send(Update::State { pod: pod.cloned(), state });
    }

    /// Says what Kubernetes knows of a pod.
    pub fn set_facts(&self, pod: Option<&PodName>, facts: PodFacts) {
        self.send(Update::Facts { pod: pod.cloned(), facts });
    }

    /// Stops watching a pod of the node. Its series end once no source watches it.
    pub fn remove_pod(&self, pod: &PodName) {
        self.send(Update::PodRemoved(pod.clone()));
    }

    /// Says whether a file, route or connection works, for `/status` and `probelens_source_up`.
    /// An error names the place and the cause. It is logged when it begins, changes and ends.
    pub fn report(&self, name: &str, error: Option<String>) {
        self.send(Update::Status { name: name.to_owned(), error });
    }

    /// Like [`Self::report`], for an error that no further try can mend.
    pub fn report_failure(&self, name: &str, error: String) {
        self.send(Update::Failed { name: name.to_owned(), error });
    }

    pub fn count_lines(&self, counts: ReadCounts) {
        if counts != ReadCounts::default() {
            self.send(Update::LinesRead(counts));
        }
    }

    fn send(&self, update: Update) {
        self.sink.apply(self.kind, update);
    }
}

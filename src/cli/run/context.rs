//! What each source of `run` is started with.

use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::daemon::{Monitor, Supervisor, UpdateQueue};
use crate::decode::logs::LogSettings;
use crate::sources::handle::{SourceHandle, SourceKind};
use crate::sources::node::pods::PodStore;
use crate::sources::node::{NodePods, PodFilter};

pub struct SourceContext {
    pub monitor: Arc<Monitor>,
    pub settings: Arc<LogSettings>,
    /// Cancelled on SIGTERM. Exit waits for the source's tasks to end.
    pub stop: CancellationToken,
    /// Every task of a source is given to it.
    pub supervisor: Supervisor,
    /// With `--node-name`, the pods that the API server knows. Otherwise it stays empty.
    pub node_store: watch::Sender<PodStore>,
    /// `None` without `--node-name`.
    pub node_filter: Option<PodFilter>,
}

impl SourceContext {
    /// For a source that may wait a moment for a lock.
    pub fn handle(&self, kind: SourceKind) -> SourceHandle {
        SourceHandle::new(kind, self.monitor.clone())
    }

    /// For a source in the path of traffic. No call on it ever waits or logs.
    pub fn queued_handle(&self, kind: SourceKind) -> SourceHandle {
        SourceHandle::new(kind, Arc::new(UpdateQueue::start(&self.monitor)))
    }

    /// With `--node-name`, a queued handle that finds the node's pods by their addresses.
    pub fn node_pods(&self, kind: SourceKind) -> Option<NodePods> {
        let filter = self.node_filter.clone()?;
        let pods = NodePods::new(self.queued_handle(kind));
        self.supervisor.spawn(kind, pods.clone().follow(self.node_store.subscribe(), filter));
        Some(pods)
    }

    /// Where a source registers metrics of its own.
    pub fn registry(&self) -> &prometheus::Registry {
        &self.monitor.counters.registry
    }
}

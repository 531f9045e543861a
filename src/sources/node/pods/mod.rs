//! What the API server says of the pods that probelens looks at.

mod object;
mod own;
#[cfg(test)]
mod tests;
mod watch;
mod workload;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

pub use own::poll_own_pod;
pub use watch::watch_node;
pub use workload::workload_from_name;

use crate::model::observation::PodName;
use crate::verdict::PodFacts;

#[derive(Debug, Default)]
pub struct PodRecord {
    /// As in the name of the pod's log folder.
    pub uid: String,
    pub node: String,
    pub facts: PodFacts,
    /// It has run to its end, or was evicted.
    pub has_ended: bool,
    /// The lasting containers, other than probelens itself, and whether each has begun its log.
    pub containers: BTreeMap<Arc<str>, bool>,
    /// What is wrong with the pod's annotations.
    pub complaints: Vec<String>,
}

/// The pods as last seen. It outlasts an outage.
#[derive(Debug, Default)]
pub struct PodStore {
    pub pods: BTreeMap<PodName, PodRecord>,
    /// A pod that existed before this and is not in `pods` has been deleted.
    pub listed_at: Option<Instant>,
}

impl PodStore {
    fn put(&mut self, name: PodName, record: PodRecord) {
        if self.pods.get(&name).is_none_or(|known| known.complaints != record.complaints) {
            record.complaints.iter().for_each(|complaint| tracing::warn!("{name}: {complaint}"));
        }
        self.pods.insert(name, record);
    }

    /// An unready pod may recover unseen during an outage, and would then be reported falsely.
    fn forget_unreadiness(&mut self) {
        for record in self.pods.values_mut() {
            record.facts.readiness.take_if(|readiness| !readiness.is_ready);
        }
    }
}

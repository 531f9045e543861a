//! What the API server says of the pods that an agent looks at.
//!
//! One task fills a [`PodStore`], by watching the node or by polling the sidecar's own pod. The
//! other sources read it through a `watch` channel, and never wait for the API server themselves.

mod own;
mod record;
#[cfg(test)]
mod tests;
mod watch;
mod workload;

use std::collections::BTreeMap;
use std::time::Instant;

pub use own::poll_own_pod;
pub use record::PodRecord;
pub use watch::watch_node;
pub use workload::workload_from_name;

use crate::k8s::{Name, Object, Pod};
use crate::model::observation::PodName;
use crate::model::text::printable;

/// The pods as last seen. It outlasts an outage.
#[derive(Debug, Default)]
pub struct PodStore {
    pub pods: BTreeMap<PodName, PodRecord>,
    /// A pod that existed before this and is not in `pods` has been deleted.
    pub listed_at: Option<Instant>,
}

impl PodStore {
    fn add(&mut self, object: Object) {
        let name = pod_name(&object.name);
        match Pod::read(object) {
            Ok(pod) => self.put(name, PodRecord::from(&pod)),
            Err(invalid) => tracing::warn!("cannot read {name}: {}", printable(&invalid.cause)),
        }
    }

    fn put(&mut self, name: PodName, record: PodRecord) {
        if self.pods.get(&name).is_none_or(|known| known.warnings != record.warnings) {
            record.warnings.iter().for_each(|warning| tracing::warn!("{name}: {warning}"));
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

fn pod_name(name: &Name) -> PodName {
    PodName::new(&name.namespace, &name.name)
}

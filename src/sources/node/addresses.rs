//! Finds a node's pod by its address, for a source that sees packets and no names.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;

use tokio::sync::watch::{Receiver, Sender};

use super::PodFilter;
use super::pods::{PodRecord, PodStore};
use crate::model::observation::{Arrival, Observation, PodName};
use crate::sources::handle::SourceHandle;
use crate::verdict::SourceState;

/// A source's handle for all the pods of a node. It can be used from any thread.
#[derive(Debug, Clone)]
pub struct NodePods {
    by_address: Sender<HashMap<IpAddr, PodName>>,
    state: Sender<SourceState>,
    handle: SourceHandle,
}

impl NodePods {
    pub fn new(handle: SourceHandle) -> Self {
        Self { by_address: Sender::default(), state: Sender::default(), handle }
    }

    /// Records a request of the pod that has this address now. Other addresses are ignored.
    pub fn observe_at(&self, address: IpAddr, observation: Observation) {
        // The table stays borrowed, so that the pod cannot be removed ahead of its observation.
        if let Some(pod) = self.by_address.borrow().get(&address.to_canonical()) {
            self.handle.observe(Some(pod), observation, Arrival::Now);
        }
    }

    /// Says how well the source sees every pod.
    pub fn set_state(&self, state: SourceState) {
        self.state.send_if_modified(|known| std::mem::replace(known, state) != state);
    }

    /// Keeps the pods in step with the store, until it is dropped.
    pub async fn follow(self, mut store: Receiver<PodStore>, filter: PodFilter) {
        let mut state = self.state.subscribe();
        loop {
            self.update(&store.borrow_and_update(), &filter, *state.borrow_and_update());
            tokio::select! {
                Ok(()) = store.changed() => {}
                Ok(()) = state.changed() => {}
                else => return,
            }
        }
    }

    fn update(&self, store: &PodStore, filter: &PodFilter, state: SourceState) {
        // A pod with a sidecar is left out, or each fault would be reported twice.
        let is_watched = |(pod, record): &(&PodName, &PodRecord)| {
            filter.admits(pod) && !record.has_ended && !record.has_sidecar
        };
        let mut pods: Vec<_> = store.pods.iter().filter(is_watched).collect();
        // An address is soon used again, and belongs to the newest pod that claims it.
        pods.sort_by_key(|(_, record)| record.created);
        let mut by_address = HashMap::new();
        for (pod, record) in pods {
            by_address.extend(record.addresses.iter().map(|&address| (address, pod.clone())));
        }
        let watched: BTreeSet<_> = by_address.values().cloned().collect();
        for (pod, record) in store.pods.iter().filter(|(pod, _)| watched.contains(pod)) {
            self.handle.set_facts(Some(pod), record.facts.clone());
            self.handle.set_state(Some(pod), state);
        }
        let earlier = self.by_address.send_replace(by_address);
        for pod in earlier.values().filter(|pod| !watched.contains(pod)) {
            self.handle.remove_pod(pod);
        }
    }
}

//! Finds the agent or sidecar that sees a pod's traffic.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use crate::clients::kubernetes::{WatchEvent, WatchScope};
use crate::k8s::resource::PODS;
use crate::k8s::{Name, Pod};
use crate::sources::node::agents::status_address;

const AGENT_LABEL: &str = "app.kubernetes.io/name=probelens";

#[derive(Debug, PartialEq)]
struct Agent {
    node: String,
    address: SocketAddr,
}

/// The running pods of the DaemonSet.
#[derive(Debug, Default)]
pub struct AgentDirectory(BTreeMap<Name, Agent>);

impl AgentDirectory {
    /// Anyone can label a pod, so only those of probelens's own namespace are believed.
    pub fn scope(own_namespace: String) -> WatchScope {
        WatchScope::new(&PODS, Some(own_namespace)).with_labels(AGENT_LABEL)
    }

    /// True if the agents may have changed. A failure is no error, since agents are optional.
    pub fn apply(&mut self, event: WatchEvent) -> bool {
        match event {
            WatchEvent::Applied(name, object) => {
                let pod = object.ok().and_then(|object| Pod::read(object).ok());
                let agent = pod.filter(|pod| !pod.is_gone()).and_then(|pod| {
                    Some(Agent { address: status_address(&pod)?, node: pod.status.node })
                });
                let has_changed = self.0.remove(&name) != agent;
                self.0.extend(agent.map(|agent| (name, agent)));
                has_changed
            }
            WatchEvent::Deleted(name) => self.0.remove(&name).is_some(),
            WatchEvent::Listed { names, .. } => {
                self.0.retain(|name, _| names.contains(name));
                true
            }
            WatchEvent::Watching | WatchEvent::Failed { .. } => false,
        }
    }

    /// A node's agent leaves a pod with a sidecar to that sidecar.
    pub fn address_for(&self, pod: &Pod) -> Option<SocketAddr> {
        let on_node = || self.0.values().find(|agent| agent.node == pod.status.node);
        status_address(pod).or_else(|| on_node().map(|agent| agent.address))
    }
}

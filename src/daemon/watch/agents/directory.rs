//! Finds the agent or sidecar that sees a pod's traffic.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use crate::clients::kubernetes::{WatchEvent, WatchScope};
use crate::k8s::resource::PODS;
use crate::k8s::{Name, Pod};
use crate::sources::node::agents::{Agent, status_address};

const AGENT_LABEL: &str = "app.kubernetes.io/name=probelens";

#[derive(Debug, PartialEq)]
struct AgentPod {
    node: String,
    address: SocketAddr,
}

/// The running pods of the DaemonSet.
#[derive(Debug, Default)]
pub struct AgentDirectory(BTreeMap<Name, AgentPod>);

/// The address of each node's agent.
#[derive(Debug)]
pub struct NodeAgents(BTreeMap<String, SocketAddr>);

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
                    Some(AgentPod { address: status_address(&pod)?, node: pod.status.node })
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

    pub fn by_node(&self) -> NodeAgents {
        NodeAgents(self.0.values().map(|agent| (agent.node.clone(), agent.address)).collect())
    }
}

impl NodeAgents {
    /// A node's agent leaves a pod with a sidecar to that sidecar.
    pub fn beside(&self, pod: &Pod) -> Option<Agent> {
        let sidecar = status_address(pod);
        let address = sidecar.or_else(|| self.0.get(&pod.status.node).copied())?;
        Some(Agent { address, is_sidecar: sidecar.is_some() })
    }
}

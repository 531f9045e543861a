//! The sources of `run` inside Kubernetes.
//!
//! `pods` keeps what the API server says of the node's pods, or of the sidecar's own. `logs` reads
//! the kubelet's log folder, and `follow` reads the log API. Each keeps trying through any error,
//! and reports it through its handle. `addresses` finds the pod of a captured packet, and `agents`
//! lets `watch` read what these sources have seen.

mod addresses;
pub mod agents;
mod filter;
pub mod follow;
pub mod logs;
pub mod pods;

pub use addresses::NodePods;
pub use filter::{Namespaces, PodFilter};

use crate::verdict::SourceState;

/// The state of a pod's logs as a whole, from that of each container's. A pod with no log open
/// yet still has one, so that it gets advice about logs and not about the proxy.
fn state_of_logs(containers: impl IntoIterator<Item = SourceState>) -> SourceState {
    SourceState { has_log: true, ..SourceState::merged(containers) }
}

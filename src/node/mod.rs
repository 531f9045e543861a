//! `run` inside Kubernetes.
//!
//! `pods` learns about pods from the API server. `logs` reads a node's log folder and `follow` the
//! log API; both feed the monitor. `events` writes the monitor's findings back on the pods.

pub mod events;
pub mod follow;
mod link;
pub mod logs;
pub mod pods;

pub use link::Link;

use crate::verdict::SourceState;

/// The container's name in the chart and in `inject`. Its log names checkers, so it is never read.
const OWN_CONTAINER: &str = "probelens";

/// The state of a pod's logs as a whole, from that of each container's.
fn combined(states: impl Iterator<Item = SourceState>) -> SourceState {
    states.fold(SourceState::default(), |mut all, one| {
        all.is_stalled |= one.is_stalled;
        all.has_requests_with_agent |= one.has_requests_with_agent;
        all.has_requests_without_agent |= one.has_requests_without_agent;
        all.way_out = all.way_out.or(one.way_out);
        all
    })
}

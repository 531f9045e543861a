//! `run` inside Kubernetes.
//!
//! `pods` learns about pods from the API server. `logs` reads a node's log folder and `follow` the
//! log API; both feed the monitor. `events` writes the monitor's findings back on the pods.

pub mod follow;
pub mod link;
pub mod logs;
pub mod pods;

pub use link::Link;

use crate::verdict::SourceState;

/// A pod with no stream yet still gets advice about logs, and not about the proxy.
fn awaiting_logs() -> SourceState {
    SourceState { has_log: true, ..SourceState::default() }
}

/// The state of a pod's logs as a whole, from that of each container's.
fn combined(states: impl Iterator<Item = SourceState>) -> SourceState {
    states.fold(awaiting_logs(), |mut all, one| {
        all.is_stalled |= one.is_stalled;
        all.has_requests_with_agent |= one.has_requests_with_agent;
        all.has_requests_without_agent |= one.has_requests_without_agent;
        all.user_agent_hint = all.user_agent_hint.or(one.user_agent_hint);
        all
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pod_has_a_log_with_or_without_streams() {
        let stalled = SourceState { is_stalled: true, ..awaiting_logs() };
        assert!(combined([].into_iter()).has_log);
        assert_eq!(combined([stalled, awaiting_logs()].into_iter()), stalled);
    }
}

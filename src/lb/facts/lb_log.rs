//! The load balancer's own log, read beside the pods that exist now.

use std::net::IpAddr;

use super::Facts;
use crate::k8s::Pod;
use crate::lb::TargetMode;
use crate::model::lb_log::{Cause, ErrorGroup};

pub(super) fn errors(facts: &Facts<'_, '_>) -> Vec<ErrorGroup> {
    let Some(log) = &facts.evidence.lb_log else { return Vec::new() };
    let pods = facts.pods.iter().filter_map(|evidence| evidence.pod);
    let addresses = Vec::from_iter(pods.filter_map(|pod| pod.status.addresses.first().copied()));
    log.errors((facts.logs_pods() && !addresses.is_empty()).then_some(&addresses))
}

impl<'s> Facts<'s, '_> {
    pub fn logged(&self, cause: Cause) -> Option<&ErrorGroup> {
        self.logged_errors.iter().find(|group| group.cause == cause)
    }

    pub fn pod_at(&self, address: IpAddr) -> Option<&'s Pod> {
        let mut pods = self.pods.iter().filter_map(|evidence| evidence.pod);
        pods.find(|pod| pod.status.addresses.contains(&address))
    }

    /// Whether the addresses in the log are those of pods, and not of nodes.
    fn logs_pods(&self) -> bool {
        self.prediction().is_some_and(|prediction| prediction.mode == TargetMode::Pods)
    }
}

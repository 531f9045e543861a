//! The load balancer's own log, read beside the pods that exist now.

use std::net::IpAddr;

use super::Facts;
use crate::k8s::Pod;
use crate::lb::TargetMode;
use crate::model::lb_log::{Cause, ErrorGroup, PresentPods};

pub(super) fn errors(facts: &Facts<'_, '_>) -> Vec<ErrorGroup> {
    let Some(log) = &facts.evidence.lb_log else { return Vec::new() };
    let pods = facts.pods.iter().filter_map(|evidence| evidence.pod);
    let pods = Vec::from_iter(pods.filter_map(|it| Some((*it.status.addresses.first()?, it))));
    let logged = pods.iter().filter(|(address, pod)| log.is_of_pod(*address, pod.status.created));
    let logged = logged.map(|(address, _)| *address).collect();
    log.errors(facts.logs_pods().then_some(&PresentPods { count: pods.len(), logged }))
}

impl<'s> Facts<'s, '_> {
    pub fn logged(&self, cause: Cause) -> Option<&ErrorGroup> {
        self.logged_errors.iter().find(|group| group.cause == cause)
    }

    /// The pod that the log means by this address, if it is still there.
    pub fn pod_at(&self, address: IpAddr) -> Option<&'s Pod> {
        let log = self.evidence.lb_log.as_ref()?;
        let mut pods = self.pods.iter().filter_map(|evidence| evidence.pod);
        pods.find(|pod| pod.status.addresses.contains(&address))
            .filter(|pod| log.is_of_pod(address, pod.status.created))
    }

    /// Whether the addresses in the log are those of pods, and not of nodes, and the pods' are known.
    pub fn logs_pods(&self) -> bool {
        let mut pods = self.pods.iter().filter_map(|evidence| evidence.pod);
        self.prediction().is_some_and(|prediction| prediction.mode == TargetMode::Pods)
            && pods.any(|pod| !pod.status.addresses.is_empty())
    }
}

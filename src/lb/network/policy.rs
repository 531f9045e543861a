//! Kubernetes's own NetworkPolicy.

use super::{Flow, Match, cilium};
use crate::k8s::{Pod, PodPolicies};
use crate::lb::Target;

/// A flow that none of a pod's NetworkPolicies admits.
#[derive(Debug)]
pub struct PolicyBlock<'a> {
    pub flow: Flow,
    /// Those that apply to the pod. It is never empty.
    pub policies: PodPolicies<'a>,
}

pub(super) fn block<'a>(target: &Target<'a>, flow: &Flow) -> Option<PolicyBlock<'a>> {
    let (_, policies) = target.guarded_pods().find(|(pod, policies)| {
        // Where Cilium enforces both kinds, what either admits gets in.
        !admits(pod, policies, flow) && cilium::allowance(target, pod, flow) == Match::No
    })?;
    Some(PolicyBlock { flow: flow.clone(), policies: policies.clone() })
}

pub(super) fn admits<'a>(pod: &'a Pod, policies: &PodPolicies<'a>, flow: &Flow) -> bool {
    flow.senders.are_in(policies.admitted(pod, flow.port)) != Match::No
}

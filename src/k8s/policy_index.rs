//! Finds the NetworkPolicies of a pod without trying every policy on every pod.

use std::rc::Rc;

use foldhash::HashMap;

use super::network_policy::Block;
use super::{Name, NetworkPolicy, Pod, PodIndex};

#[derive(Debug)]
pub struct PolicyIndex<'a> {
    /// By the kind and name of a pod or workload.
    of_pod: HashMap<(&'a str, &'a Name), PodPolicies<'a>>,
}

/// The policies that limit what reaches one pod.
#[derive(Debug, Clone, Default)]
pub struct PodPolicies<'a>(Vec<Rc<Group<'a>>>);

/// Policies with one selector, in order of name. All the pods that it selects share them.
#[derive(Debug, Default)]
struct Group<'a> {
    all: Vec<&'a NetworkPolicy>,
    /// Most policies admit only other pods, and so no load balancer.
    with_addresses: Vec<&'a NetworkPolicy>,
}

impl<'a> PolicyIndex<'a> {
    pub fn new(policies: impl Iterator<Item = &'a NetworkPolicy>, pods: &PodIndex<'a>) -> Self {
        let mut groups: HashMap<_, Group<'a>> = HashMap::default();
        for policy in policies.filter(|policy| policy.limits_ingress) {
            let key = (policy.object.name.namespace.as_str(), &policy.pod_selector);
            let group = groups.entry(key).or_default();
            group.all.push(policy);
            group.with_addresses.extend(policy.admits_addresses().then_some(policy));
        }
        let mut of_pod: HashMap<_, PodPolicies<'a>> = HashMap::default();
        for ((namespace, selector), group) in groups {
            let group = Rc::new(group);
            let selected = pods.select(namespace, &selector.match_labels).into_iter();
            for pod in selected.filter(|pod| selector.matches(&pod.spec.labels)) {
                of_pod.entry(pod.object.key()).or_default().0.push(group.clone());
            }
        }
        Self { of_pod }
    }

    pub fn of(&self, pod: &'a Pod) -> PodPolicies<'a> {
        self.of_pod.get(&pod.object.key()).cloned().unwrap_or_default()
    }
}

impl<'a> PodPolicies<'a> {
    pub fn count(&self) -> usize {
        self.0.iter().map(|group| group.all.len()).sum()
    }

    /// The first by name.
    pub fn first(&self) -> Option<&'a NetworkPolicy> {
        let firsts = self.0.iter().filter_map(|group| group.all.first().copied());
        firsts.min_by_key(|policy| &policy.object.name)
    }

    /// The addresses that may reach a TCP port of the pod.
    pub fn admitted(&self, pod: &'a Pod, port: u16) -> impl Iterator<Item = &'a Block> {
        let policies = self.0.iter().flat_map(|group| &group.with_addresses);
        policies.flat_map(move |policy| policy.admitted(&pod.spec, port))
    }
}

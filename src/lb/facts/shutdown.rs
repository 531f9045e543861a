//! Whether the containers of a pod that stops outlast the load balancer's use of it.

use std::collections::BTreeSet;

use super::Facts;
use crate::k8s::Pod;
use crate::k8s::pod_spec::Container;
use crate::lb::network::Sidecar;
use crate::lb::probes::is_observer;
use crate::lb::{RolloutRule, TargetMode};

#[derive(Debug)]
pub struct Shutdown<'a> {
    /// A workload's newest pod, or its template.
    pub pod: &'a Pod,
    /// The containers that a request needs, the one with the serving port first. A native sidecar is
    /// stopped only after them.
    pub containers: Vec<&'a Container>,
    pub sidecar: Option<Sidecar>,
    pub rule: RolloutRule,
}

impl<'a> Shutdown<'a> {
    /// The first container that is known to stop sooner than the cloud's rule allows, and when.
    pub fn too_early(&self) -> Option<(&'a Container, i64)> {
        self.containers.iter().find_map(|&container| {
            let delay = container.stop_delay_seconds()?;
            (delay < self.rule.least_delay_seconds).then_some((container, delay))
        })
    }

    /// The longest wait of a preStop hook.
    pub fn sleep_seconds(&self) -> i64 {
        self.containers.iter().filter_map(|it| it.sleep_seconds()).max().unwrap_or_default()
    }

    /// Whether a hook waits for as long as the grace period, or longer.
    pub fn fills_grace_period(&self) -> bool {
        self.sleep_seconds() >= self.pod.spec.grace_seconds.max(1)
    }

    /// Whether the pod is known to stop while it is still sent requests.
    pub fn is_too_short(&self) -> bool {
        self.fills_grace_period() || self.too_early().is_some()
    }

    /// The sidecar that the mesh has yet to add. A template does not show whether that will be an
    /// ordinary container, which stops by itself, or a native one.
    pub fn sidecar_to_come(&self) -> Option<Sidecar> {
        self.sidecar.filter(|it| self.pod.spec.containers.iter().all(|c| c.name != it.container()))
    }

    /// For how long every container is known to go on serving, until the pod is killed.
    pub fn delay_seconds(&self) -> Option<i64> {
        if self.sidecar_to_come().is_some() {
            return None;
        }
        let delays = self.containers.iter().map(|container| container.stop_delay_seconds());
        Some(delays.min()??.min(self.pod.spec.grace_seconds))
    }
}

impl<'a> Facts<'_, 'a> {
    /// That of the workload which is least sure to last. Through nodes, kube-proxy takes a pod out
    /// at once, so only balancers that talk to pods count.
    pub fn shutdown(&self) -> Option<Shutdown<'a>> {
        self.prediction().filter(|it| it.mode == TargetMode::Pods && it.is_created)?;
        let pods = Vec::from_iter(self.target()?.endpoints().filter(|pod| !pod.is_of_job()));
        let mut workloads = BTreeSet::new();
        let newest = pods.into_iter().rev().filter(|pod| workloads.insert(&pod.owner));
        let shutdowns = newest.filter_map(|pod| self.shutdown_of(pod));
        shutdowns.min_by_key(|it| (!it.is_too_short(), it.delay_seconds()))
    }

    fn shutdown_of(&self, pod: &'a Pod) -> Option<Shutdown<'a>> {
        let serving = self.serving_container_of(pod)?;
        let is_serving = |container: &Container| std::ptr::eq(container, serving);
        let is_needed = |container: &&Container| {
            let observes = is_observer(pod, container) && !container.is_proxy_of_probelens();
            !container.is_native_sidecar && (is_serving(container) || !observes)
        };
        let mut containers = Vec::from_iter(pod.spec.containers.iter().filter(is_needed));
        containers.sort_by_key(|container| (container.is_probelens, !is_serving(container)));
        let sidecar = self.sidecar_of(pod);
        Some(Shutdown { pod, containers, sidecar, rule: self.timeouts.rollout })
    }

    /// The newest pod, and its container that gets users' requests.
    pub fn serving_container(&self) -> Option<(&'a Pod, &'a Container)> {
        let pod = self.target()?.endpoints().last()?;
        Some((pod, self.serving_container_of(pod)?))
    }

    /// probelens's proxy only copies bytes, so the app behind it counts.
    fn serving_container_of(&self, pod: &'a Pod) -> Option<&'a Container> {
        let declaring = pod.spec.container_for(&self.target()?.port.target);
        declaring.filter(|it| !it.is_probelens).or_else(|| pod.app_containers().next())
    }
}

//! Whether the containers of a pod that stops outlast the load balancer's use of it.

use super::Facts;
use crate::k8s::Pod;
use crate::k8s::pod_spec::Container;
use crate::lb::probes::is_observer;
use crate::lb::{RolloutRule, TargetMode};

#[derive(Debug)]
pub struct Shutdown<'a> {
    /// The newest pod, or the template.
    pub pod: &'a Pod,
    /// The containers that a request needs, the one with the serving port first. A native sidecar is
    /// stopped only after them.
    pub containers: Vec<&'a Container>,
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

    /// For how long every container is known to go on serving, until the pod is killed.
    pub fn delay_seconds(&self) -> Option<i64> {
        let delays = self.containers.iter().map(|container| container.stop_delay_seconds());
        Some(delays.min()??.min(self.pod.spec.grace_seconds))
    }
}

impl<'a> Facts<'_, 'a> {
    /// Through nodes, kube-proxy takes a pod out at once, so only balancers that talk to pods count.
    pub fn shutdown(&self) -> Option<Shutdown<'a>> {
        self.prediction().filter(|it| it.mode == TargetMode::Pods && it.is_created)?;
        let (pod, serving) = self.serving_container()?;

        let is_serving = |container: &Container| std::ptr::eq(container, serving);
        let is_needed = |container: &&Container| {
            let observes = is_observer(pod, container) && !container.is_proxy_of_probelens();
            !container.is_native_sidecar && (is_serving(container) || !observes)
        };
        let mut containers = Vec::from_iter(pod.spec.containers.iter().filter(is_needed));
        containers.sort_by_key(|container| (container.is_probelens, !is_serving(container)));
        Some(Shutdown { pod, containers, rule: self.timeouts.rollout })
    }

    /// The app's container that gets users' requests, in the newest pod. probelens's proxy only
    /// copies bytes, so the app behind it counts.
    pub fn serving_container(&self) -> Option<(&'a Pod, &'a Container)> {
        let target = self.target()?;
        let pod = target.endpoints().last()?;
        let declaring = pod.spec.container_for(&target.port.target).filter(|it| !it.is_probelens);
        Some((pod, declaring.or_else(|| pod.app_containers().next())?))
    }
}

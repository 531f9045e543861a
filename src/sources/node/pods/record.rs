//! What the agent needs to know of a pod, taken from the one model of it.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use jiff::Timestamp;

use crate::k8s::Pod;
use crate::k8s::conventions::{IGNORE_ANNOTATION, ignored_codes};
use crate::lb::Rule;
use crate::model::text::printable;
use crate::verdict::{PodFacts, Readiness};
use crate::{clouds, findings};

const EXPECT_LB_ANNOTATION: &str = "probelens.io/expect-lb";

#[derive(Debug, Default)]
pub struct PodRecord {
    /// As in the name of the pod's log folder.
    pub uid: String,
    pub node: String,
    pub created: Option<Timestamp>,
    /// Empty on the host's network, where an address does not tell one pod from another.
    pub addresses: Vec<IpAddr>,
    pub facts: PodFacts,
    /// It has run to its end, or was evicted.
    pub has_ended: bool,
    pub has_sidecar: bool,
    /// The app's containers and native sidecars, and whether each has begun its log.
    pub containers: BTreeMap<Arc<str>, bool>,
    /// What is wrong with the pod's annotations.
    pub warnings: Vec<String>,
}

impl From<&Pod> for PodRecord {
    fn from(pod: &Pod) -> Self {
        let status = &pod.status;
        let mut warnings = Vec::new();
        let gate_checker = clouds::expected_checker(pod);
        let expects_lb = expects_lb(pod, &mut warnings).unwrap_or(gate_checker.is_some());
        let facts = PodFacts {
            workload: Some(printable(&pod.owner.name).into()),
            readiness_paths: Some(pod.readiness_paths().collect()),
            readiness: readiness(pod),
            started: status.started,
            is_terminating: status.is_terminating,
            expects_lb,
            expected_prober: if expects_lb { gate_checker } else { None },
            ignored: ignored(pod, &mut warnings),
        };
        let containers = pod.app_containers().map(|container| {
            (container.name.as_str().into(), !status.waiting_containers.contains(&container.name))
        });
        Self {
            uid: status.uid.clone(),
            node: status.node.clone(),
            created: status.created,
            addresses: if pod.spec.uses_host_network { vec![] } else { status.addresses.clone() },
            facts,
            has_ended: status.has_ended,
            has_sidecar: pod.spec.containers.iter().any(|container| container.is_probelens),
            containers: containers.collect(),
            warnings,
        }
    }
}

fn readiness(pod: &Pod) -> Option<Readiness> {
    let condition = pod.status.readiness.as_ref()?;
    Some(Readiness { is_ready: condition.is_true?, since: condition.since.or(pod.status.created)? })
}

fn expects_lb(pod: &Pod, warnings: &mut Vec<String>) -> Option<bool> {
    let value = pod.spec.annotations.get(EXPECT_LB_ANNOTATION)?;
    let value = value.trim().to_ascii_lowercase().parse().ok();
    if value.is_none() {
        warnings.push(format!(r#"{EXPECT_LB_ANNOTATION} must be "true" or "false""#));
    }
    value
}

fn ignored(pod: &Pod, warnings: &mut Vec<String>) -> Vec<&'static Rule> {
    let list = pod.spec.annotations.get(IGNORE_ANNOTATION).map_or("", String::as_str);
    let mut kinds = Vec::new();
    for code in ignored_codes(list).take(findings::all().count()) {
        match findings::by_code(code) {
            Ok(kind) => kinds.push(kind),
            Err(why) => {
                warnings.push(format!("{IGNORE_ANNOTATION}: {:.40}: {why}", printable(code)));
            }
        }
    }
    kinds
}

//! What the cluster has recorded of a pod.

use std::collections::BTreeSet;
use std::net::IpAddr;

use jiff::Timestamp;

use crate::yaml::Node;

/// The uid by which the kubelet and `kubectl describe` know a static pod.
const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

/// Everything is empty for a template, and for a pod that has not been created.
#[derive(Debug, Clone, Default)]
pub struct PodStatus {
    /// As in the name of the pod's log folder.
    pub uid: String,
    pub node: String,
    pub addresses: Vec<IpAddr>,
    pub created: Option<Timestamp>,
    /// When the last container first ran, so that a slow image pull is not taken for a fault. A
    /// restart does not make a pod young again, or a crash loop would never be reported. It is the
    /// largest time while a container has yet to run.
    pub started: Option<Timestamp>,
    /// Whether the containers pass their probes. Readiness gates do not count: a load balancer's
    /// gate holds `Ready` back until its check passes, which would hide the very fault.
    pub readiness: Option<Condition>,
    /// The pod's readiness gates. One that no controller has written yet has no `is_true`.
    pub gates: Vec<Condition>,
    pub is_terminating: bool,
    /// It has run to its end, or was evicted.
    pub has_ended: bool,
    /// The containers that have never run, and so have no log.
    pub waiting_containers: BTreeSet<String>,
    /// What keeps it from running, if something does.
    pub trouble: Option<Box<Trouble>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trouble {
    /// It is Pending, with the scheduler's message if it has given one.
    Unscheduled(String),
    /// A container waits for this reason, such as `ImagePullBackOff`.
    Waiting { container: String, reason: String },
    /// A container that is not ready has ended and been started again this often.
    Crashing { container: String, restarts: i64 },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Condition {
    pub name: String,
    /// `None` where the status is `Unknown` or missing.
    pub is_true: Option<bool>,
    pub reason: String,
    pub message: String,
    pub since: Option<Timestamp>,
}

impl PodStatus {
    pub(super) fn read(pod: &Node) -> Self {
        let metadata = &pod["metadata"];
        let status = &pod["status"];
        let created = time(&metadata["creationTimestamp"]);
        let gates = gates(pod);
        let condition = |name| find_condition(status, name).map(Condition::read);
        let readiness = if gates.is_empty() {
            condition("Ready")
        } else {
            condition("ContainersReady").or_else(|| condition("Ready"))
        };
        let mirrored = metadata["annotations"][MIRROR_ANNOTATION].as_str();
        Self {
            uid: mirrored.map_or_else(|| metadata["uid"].text(), str::to_owned),
            node: pod["spec"]["nodeName"].text(),
            addresses: addresses(status),
            created,
            started: last_first_run(status).or(time(&status["startTime"])).or(created),
            readiness,
            gates,
            is_terminating: !metadata["deletionTimestamp"].is_null(),
            has_ended: matches!(status["phase"].as_str(), Some("Succeeded" | "Failed")),
            waiting_containers: waiting_containers(status),
            trouble: trouble(status).map(Box::new),
        }
    }
}

impl Condition {
    fn read(node: &Node) -> Self {
        let is_true = match node["status"].text().to_ascii_lowercase().as_str() {
            "true" => Some(true),
            "false" => Some(false),
            _ => None,
        };
        Self {
            name: node["type"].text(),
            is_true,
            reason: node["reason"].text(),
            message: node["message"].text(),
            since: time(&node["lastTransitionTime"]),
        }
    }

    fn unwritten(name: &str) -> Self {
        let name = name.to_owned();
        Self { name, is_true: None, reason: String::new(), message: String::new(), since: None }
    }
}

fn find_condition<'a>(status: &'a Node, name: &str) -> Option<&'a Node> {
    status["conditions"].items().iter().find(|item| item["type"].as_str() == Some(name))
}

/// A gate's condition has a domain in its name, unlike the kubelet's own. That finds the gates of a
/// pod whose spec was saved without them.
fn gates(pod: &Node) -> Vec<Condition> {
    let status = &pod["status"];
    let declared = pod["spec"]["readinessGates"].items().iter().map(|gate| &gate["conditionType"]);
    let written = status["conditions"].items().iter().map(|condition| &condition["type"]);
    let written = written.filter_map(Node::as_str).filter(|name| name.contains('/'));
    let names: BTreeSet<_> = declared.filter_map(Node::as_str).chain(written).collect();
    let read = |name| {
        find_condition(status, name).map_or_else(|| Condition::unwritten(name), Condition::read)
    };
    names.into_iter().map(read).collect()
}

fn addresses(status: &Node) -> Vec<IpAddr> {
    let listed = status["podIPs"].items().iter().map(|entry| &entry["ip"]);
    let all = [&status["podIP"]].into_iter().chain(listed);
    let mut addresses: Vec<_> = all.filter_map(|address| address.as_str()?.parse().ok()).collect();
    addresses.dedup();
    addresses.shrink_to_fit();
    addresses
}

fn last_first_run(status: &Node) -> Option<Timestamp> {
    let first_runs = status["containerStatuses"].items().iter().filter(|one| !has_restarted(one));
    let starts = first_runs.filter_map(|container| {
        if is_waiting(container) {
            Some(Timestamp::MAX)
        } else {
            time(&container["state"]["running"]["startedAt"])
        }
    });
    starts.max()
}

fn waiting_containers(status: &Node) -> BTreeSet<String> {
    let lists = ["containerStatuses", "initContainerStatuses"].map(|key| status[key].items());
    let waiting = lists.into_iter().flatten().filter(|one| is_waiting(one) && !has_restarted(one));
    waiting.map(|container| container["name"].text()).collect()
}

fn trouble(status: &Node) -> Option<Trouble> {
    let lists = ["initContainerStatuses", "containerStatuses"].map(|key| status[key].items());
    let mut unready = lists.into_iter().flatten().filter(|one| !one["ready"].is_true());
    let of_container = unready.find_map(|one| {
        let container = one["name"].text();
        match (one["restartCount"].as_int(), one["state"]["waiting"]["reason"].as_str()) {
            (Some(restarts @ 1..), _) if one["state"]["running"].is_null() => {
                Some(Trouble::Crashing { container, restarts })
            }
            (_, Some(reason)) => Some(Trouble::Waiting { container, reason: reason.to_owned() }),
            _ => None,
        }
    });
    if of_container.is_some() || status["phase"].as_str() != Some("Pending") {
        return of_container;
    }
    let scheduling = find_condition(status, "PodScheduled").map(Condition::read);
    match scheduling {
        Some(condition) if condition.is_true == Some(true) => None,
        other => Some(Trouble::Unscheduled(other.map(|it| it.message).unwrap_or_default())),
    }
}

fn is_waiting(container: &Node) -> bool {
    !container["state"]["waiting"].is_null()
}

fn has_restarted(container: &Node) -> bool {
    container["restartCount"].as_int().is_some_and(|count| count > 0)
}

fn time(node: &Node) -> Option<Timestamp> {
    node.as_str()?.parse().ok()
}

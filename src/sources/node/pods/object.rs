//! The few fields of a Pod that matter here, and what they mean.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::PodRecord;
use crate::k8s::conventions::{
    self as kubernetes, IGNORE_ANNOTATION, ISTIO_PROBES, NEG_GATE, OWN_CONTAINER,
};
use crate::model::findings;
use crate::model::observation::{PodName, RequestPath};
use crate::model::text::printable;
use crate::verdict::{PodFacts, Readiness};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Pod {
    pub metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub resource_version: String,
    namespace: String,
    name: String,
    uid: String,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Timestamp>,
    labels: Labels,
    annotations: Annotations,
    owner_references: Vec<Owner>,
}

#[derive(Default, Deserialize)]
struct Labels {
    #[serde(rename = "pod-template-hash")]
    deployment_hash: Option<String>,
    #[serde(rename = "rollouts-pod-template-hash")]
    rollout_hash: Option<String>,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "probelens.io/ignore")]
    ignore: Option<String>,
    #[serde(rename = "probelens.io/expect-lb")]
    expect_lb: Option<String>,
    /// The uid by which the kubelet and `kubectl describe` know a static pod.
    #[serde(rename = "kubernetes.io/config.mirror")]
    static_uid: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Owner {
    kind: String,
    name: String,
    controller: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: String,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    readiness_gates: Vec<Gate>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Gate {
    condition_type: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    args: Vec<String>,
    env: Vec<Variable>,
    restart_policy: String,
    readiness_probe: Probe,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Variable {
    name: String,
    value: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Probe {
    http_get: Option<HttpGet>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HttpGet {
    path: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    phase: String,
    start_time: Option<Timestamp>,
    conditions: Vec<Condition>,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    r#type: String,
    status: String,
    last_transition_time: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    restart_count: u32,
    state: State,
}

#[derive(Default, Deserialize)]
struct State {
    waiting: Option<serde::de::IgnoredAny>,
    running: Option<Running>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Running {
    started_at: Option<Timestamp>,
}

impl Pod {
    pub fn name(&self) -> PodName {
        PodName::new(&self.metadata.namespace, &self.metadata.name)
    }

    pub fn record(&self) -> PodRecord {
        let Metadata { annotations, uid, deletion_timestamp, .. } = &self.metadata;
        let (mut ignored, mut complaints) = (Vec::new(), Vec::new());
        let codes = annotations.ignore.iter().flat_map(|codes| codes.split(',')).map(str::trim);
        for code in codes.filter(|code| !code.is_empty()).take(findings::all().count()) {
            match findings::by_code(code) {
                Ok(kind) => ignored.push(kind),
                Err(why) => {
                    complaints.push(format!("{IGNORE_ANNOTATION}: {:.40}: {why}", printable(code)));
                }
            }
        }
        let has_gate = self.spec.readiness_gates.iter().any(|gate| gate.condition_type == NEG_GATE);
        let expects_lb = annotations.expect_lb.as_ref().map_or(has_gate, |value| {
            value.trim().to_ascii_lowercase().parse().unwrap_or_else(|_| {
                complaints.push(r#"probelens.io/expect-lb must be "true" or "false""#.to_owned());
                has_gate
            })
        });
        let containers = self.app_containers().map(|c| (c.name.as_str().into(), self.has_log(c)));
        PodRecord {
            uid: annotations.static_uid.as_ref().unwrap_or(uid).clone(),
            node: self.spec.node_name.clone(),
            has_ended: matches!(self.status.phase.as_str(), "Succeeded" | "Failed"),
            containers: containers.collect(),
            complaints,
            facts: PodFacts {
                workload: Some(printable(self.workload()).into()),
                readiness_paths: Some(self.readiness_paths()),
                readiness: self.readiness(),
                started: self.started(),
                is_terminating: deletion_timestamp.is_some(),
                expects_lb,
                expects_google: expects_lb && has_gate,
                ignored,
            },
        }
    }

    /// A ReplicaSet is named for its Deployment, so that needs no right to read either.
    fn workload(&self) -> &str {
        let Metadata { owner_references, labels, name, .. } = &self.metadata;
        let owner = owner_references.iter().find(|owner| owner.controller && owner.kind != "Node");
        let Some(owner) = owner else { return name };
        let hash = labels.deployment_hash.as_ref().or(labels.rollout_hash.as_ref());
        let deployment = hash.and_then(|hash| kubernetes::without_hash(&owner.name, hash));
        deployment.unwrap_or(&owner.name)
    }

    fn app_containers(&self) -> impl Iterator<Item = &Container> {
        let sidecars = self.spec.init_containers.iter().filter(|c| c.restart_policy == "Always");
        self.spec.containers.iter().chain(sidecars).filter(|container| !container.is_probelens())
    }

    fn has_log(&self, container: &Container) -> bool {
        let mut all =
            self.status.container_statuses.iter().chain(&self.status.init_container_statuses);
        let status = all.find(|status| status.name == container.name);
        status.is_none_or(|status| status.state.waiting.is_none() || status.restart_count > 0)
    }

    fn readiness_paths(&self) -> Vec<RequestPath> {
        let is_helper = |container: &Container| kubernetes::is_plumbing(&container.name);
        // A mesh's gateway has nothing but its proxy.
        let has_app = !self.app_containers().all(is_helper);
        // Istio points each probe at its own agent, which then asks the app for the first path.
        let mut variables = self.app_containers().flat_map(|container| &container.env);
        let originals: BTreeMap<String, Probe> = variables
            .find(|variable| variable.name == ISTIO_PROBES)
            .and_then(|variable| serde_json::from_str(&variable.value).ok())
            .unwrap_or_default();
        let path_of = |container: &Container| {
            let probe = &container.readiness_probe;
            let original = originals.get(&probe.http_get.as_ref()?.path).unwrap_or(probe);
            Some(RequestPath::new(&original.http_get.as_ref()?.path))
        };
        self.app_containers().filter(|c| !(has_app && is_helper(c))).filter_map(path_of).collect()
    }

    fn readiness(&self) -> Option<Readiness> {
        let wanted = kubernetes::readiness_condition(!self.spec.readiness_gates.is_empty());
        let condition =
            self.status.conditions.iter().find(|condition| condition.r#type == wanted)?;
        let since = condition.last_transition_time.or(self.metadata.creation_timestamp)?;
        (condition.status != "Unknown")
            .then_some(Readiness { is_ready: condition.status == "True", since })
    }

    /// When the last container first ran, so that a slow image pull is not taken for a fault.
    /// A restart does not make a pod young again, or a crash loop would never be reported.
    fn started(&self) -> Option<Timestamp> {
        let first_runs = self.status.container_statuses.iter().filter(|s| s.restart_count == 0);
        let starts = first_runs.filter_map(|status| match &status.state {
            State { waiting: Some(_), .. } => Some(Timestamp::MAX),
            State { running, .. } => running.as_ref()?.started_at,
        });
        starts.max().or(self.status.start_time).or(self.metadata.creation_timestamp)
    }
}

impl Container {
    fn is_probelens(&self) -> bool {
        self.name == OWN_CONTAINER
            || self.args.iter().any(|argument| argument == "--follow-pod")
            || self.env.iter().any(|variable| variable.name == "PROBELENS_FOLLOW_POD")
    }
}

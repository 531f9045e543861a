//! A pod or a pod template, with whose it is.

use jiff::Timestamp;

use crate::k8s::Object;
use crate::k8s::conventions::{self as kubernetes, NEG_GATE};
use crate::k8s::pod_spec::PodSpec;
use crate::model::observation::RequestPath;
use crate::yaml::{Invalid, Node};

#[derive(Debug)]
pub struct Workload {
    pub object: Object,
    /// The keys that lead to the pod template. None for a pod.
    pub template_path: &'static [&'static str],
    /// The kind and name of what the user deployed, such as the Deployment of a pod.
    pub owner_kind: String,
    pub owner_name: String,
    pub spec: PodSpec,
    pub created: Option<Timestamp>,
    /// Known only of a pod that has run. A readiness gate does not count.
    pub is_ready: Option<bool>,
    pub readiness_changed: Option<Timestamp>,
    /// It has ended or is being deleted, so it gets no traffic.
    pub is_gone: bool,
    /// The reason on GKE's readiness gate.
    pub neg_gate: Option<String>,
}

impl Workload {
    pub fn read(object: Object, template_path: &'static [&'static str]) -> Result<Self, Invalid> {
        let (metadata, status) = (&object.tree["metadata"], &object.tree["status"]);
        let spec = PodSpec::read(object.tree.at(template_path))?;
        let condition = |name| {
            status["conditions"].items().iter().find(|item| item["type"].as_str() == Some(name))
        };
        let has_gate = !object.tree["spec"]["readinessGates"].items().is_empty();
        let ready = condition(kubernetes::readiness_condition(has_gate)).or(condition("Ready"));
        let (owner_kind, owner_name) = owner(&object, metadata);
        let is_old_revision =
            object.kind == "ReplicaSet" && object.tree["spec"]["replicas"].as_int() == Some(0);
        Ok(Self {
            template_path,
            owner_kind,
            owner_name,
            spec,
            created: metadata["creationTimestamp"].text().parse().ok(),
            is_ready: ready.map(|ready| ready["status"].text() == "True"),
            readiness_changed: ready
                .and_then(|ready| ready["lastTransitionTime"].text().parse().ok()),
            is_gone: is_old_revision
                || !metadata["deletionTimestamp"].is_null()
                || matches!(status["phase"].as_str(), Some("Succeeded" | "Failed")),
            neg_gate: condition(NEG_GATE).map(|gate| gate["reason"].text()),
            object,
        })
    }

    pub fn is_pod(&self) -> bool {
        self.template_path.is_empty()
    }

    /// A running pod cannot be applied again, so a fix leaves it out.
    pub fn is_editable(&self) -> bool {
        !(self.is_pod() && self.object.is_live())
    }

    pub fn readiness_paths(&self) -> impl Iterator<Item = RequestPath> {
        let all = || self.spec.containers.iter();
        let has_app = !all().all(|one| kubernetes::is_plumbing(&one.name));
        let apps = all().filter(move |one| !(has_app && kubernetes::is_plumbing(&one.name)));
        let probes = apps.filter_map(|container| container.readiness.as_ref());
        probes.filter_map(|probe| probe.http.as_ref()).map(|http| RequestPath::new(&http.target))
    }

    pub fn owner(&self) -> String {
        format!("{} {}", self.owner_kind, self.owner_name)
    }
}

fn owner(object: &Object, metadata: &Node) -> (String, String) {
    let Some(owner) =
        metadata["ownerReferences"].items().iter().find(|owner| owner["controller"].is_true())
    else {
        return (object.kind.clone(), object.name.name.clone());
    };
    let name = owner["name"].text();
    let hashes = [("Deployment", "pod-template-hash"), ("Rollout", "rollouts-pod-template-hash")];
    let grandparent = hashes.into_iter().find_map(|(kind, label)| {
        let stem = kubernetes::without_hash(&name, metadata["labels"][label].as_str()?)?;
        Some((kind.to_owned(), stem.to_owned()))
    });
    grandparent.unwrap_or((owner["kind"].text(), name))
}

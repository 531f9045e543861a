//! A pod or a pod template, with whose it is.

use jiff::Timestamp;

use crate::manifests::workload::PodSpec;
use crate::manifests::{Invalid, Node, Object};
use crate::observation::RequestPath;

const NEG_GATE: &str = "cloud.google.com/load-balancer-neg-ready";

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
    /// Known only of a pod that has run.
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
        let (owner_kind, owner_name) = owner(&object, metadata);
        let is_old_revision =
            object.kind == "ReplicaSet" && object.tree["spec"]["replicas"].as_int() == Some(0);
        Ok(Self {
            template_path,
            owner_kind,
            owner_name,
            spec,
            created: metadata["creationTimestamp"].text().parse().ok(),
            is_ready: condition("Ready").map(|ready| ready["status"].text() == "True"),
            readiness_changed: condition("Ready")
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
        let probes =
            self.spec.containers.iter().filter_map(|container| container.readiness.as_ref());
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
    // A ReplicaSet is named after its own owner, with a hash.
    let name = owner["name"].text();
    let hashes = [("Deployment", "pod-template-hash"), ("Rollout", "rollouts-pod-template-hash")];
    let grandparent = hashes.into_iter().find_map(|(kind, label)| {
        let stem = name.strip_suffix(metadata["labels"][label].as_str()?)?.strip_suffix('-')?;
        Some((kind.to_owned(), stem.to_owned()))
    });
    grandparent.unwrap_or((owner["kind"].text(), name))
}

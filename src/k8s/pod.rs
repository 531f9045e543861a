//! A pod, or the template that a workload makes its pods from.

use std::fmt;
use std::sync::{Arc, LazyLock};

use serde_json::json;

use super::conventions::{is_mesh_or_database_proxy, without_hash};
use super::pod_spec::{Container, PodSpec, template_path};
use super::{Labels, Object, PodStatus};
use crate::model::observation::RequestPath;
use crate::yaml::{Invalid, Node};

/// The tree that all pods of a cluster share. It says only that they are live.
static LIVE_POD: LazyLock<Node> = LazyLock::new(|| json!({"metadata": {"uid": ""}}).into());

#[derive(Debug, Clone)]
pub struct Pod {
    /// The pod, or the workload that holds the template.
    pub object: Object,
    /// The keys that lead to the template. There are none for a pod.
    pub template_path: &'static [&'static str],
    /// In a store, replicas share one, as they do their spec.
    pub owner: Arc<Owner>,
    pub spec: Arc<PodSpec>,
    pub status: PodStatus,
    /// It is a ReplicaSet that a rollout has left behind.
    is_old_revision: bool,
    /// It is the template of a workload with `replicas: 0`.
    pub has_no_replicas: bool,
}

/// What the user deployed, such as the Deployment of a pod. A pod with no owner is its own.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner {
    pub name: String,
    pub kind: String,
}

impl Pod {
    /// Reads a Pod, or any workload for which [`template_path`] finds a template.
    pub fn read(mut object: Object) -> Result<Self, Invalid> {
        let template_path = template_path(&object).unwrap_or_default();
        let tree = &object.tree;
        let spec = Arc::new(PodSpec::read(tree.at(template_path))?);
        let status = PodStatus::read(tree);
        let owner = Arc::new(Owner::of(&object));
        let has_no_replicas = tree["spec"]["replicas"].as_int() == Some(0);
        let is_old_revision = object.kind == "ReplicaSet" && has_no_replicas;
        // A cluster has many pods, and none can be edited. So only what was read above is kept.
        if template_path.is_empty() && object.file.is_none() && object.is_live() {
            object = object.with_tree(LIVE_POD.clone());
        }
        Ok(Self { object, template_path, owner, spec, status, is_old_revision, has_no_replicas })
    }

    pub fn is_template(&self) -> bool {
        !self.template_path.is_empty()
    }

    pub fn is_of_job(&self) -> bool {
        matches!(self.owner.kind.as_str(), "Job" | "CronJob")
    }

    /// A running pod cannot be applied again, so a fix leaves it out.
    pub fn is_editable(&self) -> bool {
        self.is_template() || !self.object.is_live()
    }

    /// Whether it has ended or is being deleted, so that it gets no traffic.
    pub fn is_gone(&self) -> bool {
        self.is_old_revision || self.status.is_terminating || self.status.has_ended
    }

    /// Whether its containers pass their probes. That is known only of a pod that a cluster has
    /// reported on.
    pub fn is_ready(&self) -> Option<bool> {
        match &self.status.readiness {
            Some(readiness) => Some(readiness.is_true == Some(true)),
            None if self.status.trouble.is_some() => Some(false),
            None => None,
        }
    }

    /// The hash of the template that it was made from.
    pub fn revision(&self) -> Option<&str> {
        let mut keys = ["pod-template-hash", "controller-revision-hash"].into_iter();
        keys.find_map(|key| self.spec.labels.get(key)).map(String::as_str)
    }

    pub fn has_labels(&self, selector: &Labels) -> bool {
        selector.iter().all(|(key, value)| self.spec.labels.get(key) == Some(value))
    }

    /// The containers that keep running, other than probelens itself.
    pub fn app_containers(&self) -> impl Iterator<Item = &Container> {
        self.spec.containers.iter().filter(|container| !container.is_probelens)
    }

    /// The paths of the app's HTTP readiness probes, as they were before any mesh rewrote them.
    pub fn readiness_paths(&self) -> impl Iterator<Item = RequestPath> {
        let is_proxy = |container: &Container| is_mesh_or_database_proxy(&container.name);
        // A mesh's gateway has nothing but its proxy, which is then the app.
        let has_other_app = !self.app_containers().all(is_proxy);
        let apps = self.app_containers().filter(move |one| !(has_other_app && is_proxy(one)));
        let probes = apps.filter_map(|container| container.readiness.as_ref()?.http.as_ref());
        probes.map(|http| RequestPath::new(&http.target))
    }
}

impl Owner {
    /// Whether a pod of this name could be its own. A Deployment adds two parts to its name, and
    /// other workloads one.
    pub fn could_name(&self, pod: &str) -> bool {
        let parts = if matches!(self.kind.as_str(), "Deployment" | "Rollout") { 2 } else { 1 };
        pod.rsplitn(parts + 1, '-').nth(parts) == Some(self.name.as_str())
    }
    /// A ReplicaSet is named after its Deployment, so this needs no permission to read either.
    fn of(object: &Object) -> Self {
        let metadata = &object.tree["metadata"];
        // A static pod is owned by its node, which says nothing of the app.
        let is_owner =
            |owner: &&Node| owner["controller"].is_true() && owner["kind"].as_str() != Some("Node");
        let Some(owner) = metadata["ownerReferences"].items().iter().find(is_owner) else {
            return Self { kind: object.kind.clone(), name: object.name.name.clone() };
        };
        let name = owner["name"].text();
        let hash_labels =
            [("Deployment", "pod-template-hash"), ("Rollout", "rollouts-pod-template-hash")];
        let deployment = hash_labels.into_iter().find_map(|(kind, label)| {
            let name = without_hash(&name, metadata["labels"][label].as_str()?)?;
            Some(Self { kind: kind.to_owned(), name: name.to_owned() })
        });
        deployment.unwrap_or(Self { kind: owner["kind"].text(), name })
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

//! A workload as it is without the sidecar.

use std::collections::BTreeSet;

use super::{InjectOptions, SidecarMode, proxy, sidecar};
use crate::k8s::conventions::OWN_CONTAINER;
use crate::k8s::pod_spec::{Container, PodSpec, template_path};
use crate::k8s::{LoadError, Object};
use crate::yaml::{Change, Invalid, Node};

const OPT_OUT: &str = "probelens.io/inject";

#[derive(Debug)]
pub struct Workload<'a> {
    /// As it was read.
    pub object: &'a Object,
    /// Its place among all the objects of the input.
    pub position: usize,
    /// The pod's template, as the edits so far have left it.
    pub template: Node,
    /// The template without any sidecar.
    pub pod: PodSpec,
    /// The sidecar that an earlier run gave it.
    pub earlier_sidecar: Option<Node>,
    pub is_opted_out: bool,
    template_path: &'static [&'static str],
    /// The edits so far, with their paths from the template.
    edits: Vec<Change>,
}

impl<'a> Workload<'a> {
    /// The object must have a pod template.
    pub fn read(object: &'a Object, position: usize) -> Result<Self, LoadError> {
        let template_path = template_path(object).unwrap_or_default();
        if object.name.name.is_empty() {
            return Err(object.error(object.tree.lacks("metadata.name")));
        }
        let node = object.tree.at(template_path);
        let annotations = [object.annotations(), &node["metadata"]["annotations"]];
        let mut workload = Self {
            object,
            position,
            template: node.clone(),
            pod: validated(node).map_err(|invalid| object.error(invalid))?,
            earlier_sidecar: sidecar::injected(node).cloned(),
            is_opted_out: annotations.iter().any(|all| all[OPT_OUT].text() == "false"),
            template_path,
            edits: Vec::new(),
        };
        if workload.earlier_sidecar.is_some() {
            proxy::give_ports_back(&mut workload);
            sidecar::remove(&mut workload);
            workload.pod =
                PodSpec::read(&workload.template).map_err(|error| object.error(error))?;
        }
        Ok(workload)
    }

    /// Changes the pod's template.
    pub fn edit(&mut self, change: Change) {
        change.apply(&mut self.template);
        self.edits.push(change);
    }

    /// The edits of the template so far, and then `more`, as changes to the whole object.
    pub fn changes_with(&self, more: Vec<Change>) -> Vec<Change> {
        let all = self.edits.iter().cloned().chain(more);
        all.map(|change| change.under(self.template_path)).collect()
    }

    /// Why a sidecar would do harm here, or could not run.
    pub fn obstacle(&self, options: &InjectOptions) -> Option<&'static str> {
        let spec = &self.template["spec"];
        let systems = [&spec["os"]["name"], &spec["nodeSelector"]["kubernetes.io/os"]];
        let runs_to_an_end = spec["restartPolicy"].as_str().is_some_and(|one| one != "Always");
        let shares_processes = spec["shareProcessNamespace"].is_true() || spec["hostPID"].is_true();
        if self.pod.containers.iter().any(|container| container.name == OWN_CONTAINER) {
            Some("it has a container named probelens that inject did not add")
        } else if !self.object.annotations()["helm.sh/hook"].is_null() {
            Some("it is a Helm hook, which can run before the sidecar's RBAC Role exists")
        } else if self.pod.uses_host_network && options.mode == SidecarMode::Capture {
            Some("with hostNetwork, it would capture the packets of the whole node")
        } else if self.pod.uses_host_network {
            Some("with hostNetwork, the sidecar's port could clash on the node. Use the DaemonSet")
        } else if shares_processes && options.needs_api_server() {
            Some(
                "its containers see each other's processes, so the app could read the sidecar's \
                 token. Use another mode than log-api, with --events=false",
            )
        } else if systems.iter().any(|system| system.as_str() == Some("windows")) {
            Some("probelens runs on Linux only")
        } else if !options.is_native && runs_to_an_end {
            Some("an ordinary container would keep its pods from completing")
        } else {
            None
        }
    }

    /// The container that most likely serves requests.
    pub fn app(&self) -> Option<&Container> {
        let ordinary = self.pod.containers.iter().filter(|app| !app.is_native_sidecar);
        ordinary.min_by_key(|app| (app.readiness.is_none(), app.ports.is_empty()))
    }

    /// The ports from `first` on that the pod neither declares nor probes.
    pub fn free_ports(&self, first: u16) -> impl Iterator<Item = u16> + use<> {
        let probed =
            self.pod.probes().filter_map(|(container, probe)| container.probed_port(probe));
        let taken: BTreeSet<_> = self.pod.ports().map(|port| port.number).chain(probed).collect();
        (first..=u16::MAX).filter(move |port| !taken.contains(port))
    }
}

/// The ordinary containers of a pod's spec, and then its init containers.
pub fn all_containers(pod_spec: &Node) -> impl Iterator<Item = &Node> {
    pod_spec["containers"].items().iter().chain(pod_spec["initContainers"].items())
}

/// The name without the dash that a `generateName` ends in.
pub fn name_of(workload: &Object) -> &str {
    workload.name.name.trim_end_matches('-')
}

/// Whether the object is not for `inject` to change: a pod or a Job that exists already is
/// immutable, and an object that a controller owns is made from its owner's template.
pub fn is_derived(object: &Object) -> bool {
    let mut owners = object.tree["metadata"]["ownerReferences"].items().iter();
    let is_made = matches!(object.kind.as_str(), "Pod" | "ReplicaSet" | "Job");
    (matches!(object.kind.as_str(), "Pod" | "Job") && object.is_live())
        || (is_made && owners.any(|owner| owner["controller"].is_true()))
}

/// Checks the lists that the sidecar is added to, so that nothing is written over.
fn validated(template: &Node) -> Result<PodSpec, Invalid> {
    let pod = PodSpec::read(template)?;
    let spec = &template["spec"];
    spec.list("volumes")?;
    for container in spec.list("containers")? {
        container.list("volumeMounts")?;
    }
    if spec["containers"].items().is_empty() {
        return Err(template.lacks("containers"));
    }
    Ok(pod)
}

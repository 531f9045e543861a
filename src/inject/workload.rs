//! A workload as it is without the sidecar.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::{Options, proxy, sidecar};
use crate::k8s::conventions::OWN_CONTAINER;
use crate::k8s::pod_spec::{Container, PodSpec, template_path};
use crate::k8s::{Labels, LoadError, Object};
use crate::yaml::edit::slot;
use crate::yaml::{Invalid, Node};

const OPT_OUT: &str = "probelens.io/inject";

#[derive(Debug)]
pub struct Workload<'a> {
    /// As it was read.
    pub object: &'a Object,
    /// The pod's template, to be changed.
    pub template: Json,
    /// The template before any change.
    pub pod: PodSpec,
    /// The sidecar that an earlier run gave it.
    pub earlier: Option<Json>,
    pub is_opted_out: bool,
    template_path: &'static [&'static str],
}

impl<'a> Workload<'a> {
    /// `None` for any other object, and for one that is not the user's to change.
    pub fn read(object: &'a Object) -> Result<Option<Self>, LoadError> {
        let Some(path) = template_path(object).filter(|_| !is_derived(object)) else {
            return Ok(None);
        };
        if object.name.name.is_empty() {
            return Err(object.error(object.tree.lacks("metadata.name")));
        }
        let node = object.tree.at(path);
        let mut pod = validated(node).map_err(|invalid| object.error(invalid))?;
        let mut template = node.to_json();
        let annotations = [object.annotations(), &node["metadata"]["annotations"]];
        let is_opted_out =
            annotations.iter().any(|annotations| annotations[OPT_OUT].text() == "false");
        let earlier = sidecar::injected(&template).cloned();
        if earlier.is_some() {
            proxy::give_ports_back(&mut template);
            sidecar::remove(&mut template);
            pod = PodSpec::read(&template.clone().into()).map_err(|error| object.error(error))?;
        }
        Ok(Some(Self { object, template, pod, earlier, is_opted_out, template_path: path }))
    }

    /// Why a sidecar would do harm here, or could not run.
    pub fn obstacle(&self, options: &Options) -> Option<&'static str> {
        let spec = &self.template["spec"];
        let systems = [&spec["os"]["name"], &spec["nodeSelector"]["kubernetes.io/os"]];
        if self.pod.containers.iter().any(|container| container.name == OWN_CONTAINER) {
            Some("it has a container named probelens that inject did not add")
        } else if !self.object.annotations()["helm.sh/hook"].is_null() {
            Some("it is a Helm hook, which can run before the sidecar's rights exist")
        } else if self.pod.uses_host_network {
            Some("with hostNetwork, the sidecar's port could clash on the node. Use the DaemonSet")
        } else if systems.iter().any(|system| *system == "windows") {
            Some("probelens runs on Linux only")
        } else if !options.is_native
            && spec["restartPolicy"].as_str().is_some_and(|p| p != "Always")
        {
            Some("an ordinary container would keep its pods from completing")
        } else {
            None
        }
    }

    pub fn is_selected_by(&self, namespace: &str, selector: &Labels) -> bool {
        namespace == self.object.name.namespace
            && selector.iter().all(|(key, value)| self.pod.labels.get(key) == Some(value))
    }

    /// The container that most likely serves requests.
    pub fn app(&self) -> Option<&Container> {
        let ordinary = self.pod.containers.iter().filter(|app| !app.is_native_sidecar);
        ordinary.min_by_key(|app| (app.readiness.is_none(), app.ports.is_empty()))
    }

    /// Its namespace if `other` may end up there, as one that names none does.
    pub fn namespace_of<'b>(&'b self, other: &'b Object) -> &'b str {
        let is_sure = other.has_namespace && self.object.has_namespace;
        &if is_sure { other } else { self.object }.name.namespace
    }

    /// The ports from `first` on that the pod neither declares nor probes.
    pub fn free_ports(&self, first: u16) -> impl Iterator<Item = u16> + use<> {
        let probed =
            self.pod.probes().filter_map(|(container, probe)| container.probed_port(probe));
        let taken: BTreeSet<_> = self.pod.ports().map(|port| port.number).chain(probed).collect();
        (first..=u16::MAX).filter(move |port| !taken.contains(port))
    }

    /// The whole object, around another template.
    pub fn with_template(&self, template: Json) -> Json {
        let mut object = self.object.tree.to_json();
        *slot(&mut object, self.template_path) = template;
        object
    }
}

/// A `generateName` ends in a dash.
pub fn name_of(workload: &Object) -> &str {
    workload.name.name.trim_end_matches('-')
}

/// A pod or a Job that runs cannot be changed, and what a controller owns follows its owner.
pub fn is_derived(object: &Object) -> bool {
    let mut owners = object.tree["metadata"]["ownerReferences"].items().iter();
    let is_made = matches!(object.kind.as_str(), "Pod" | "ReplicaSet" | "Job");
    (matches!(object.kind.as_str(), "Pod" | "Job") && object.is_live())
        || (is_made && owners.any(|owner| owner["controller"].is_true()))
}

/// Checks the lists that the sidecar is added to, so that nothing is written over.
fn validated(template: &Node) -> Result<PodSpec, Invalid> {
    let (pod, spec) = (PodSpec::read(template)?, &template["spec"]);
    spec.list("volumes")?;
    for container in spec.list("containers")? {
        container.list("volumeMounts")?;
    }
    if spec["containers"].items().is_empty() {
        return Err(template.lacks("containers"));
    }
    Ok(pod)
}

/// Empty unless this is a list.
pub fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn items_mut<'a>(json: &'a mut Json, pointer: &str) -> &'a mut [Json] {
    json.pointer_mut(pointer).and_then(Json::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

/// Adds to the list at `path`, which is made if it is not there.
pub fn push(json: &mut Json, path: &[&str], item: Json) {
    match slot(json, path) {
        Json::Array(items) => items.push(item),
        absent => *absent = Json::Array(vec![item]),
    }
}

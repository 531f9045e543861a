//! What a sidecar changes in any mode that its user may not expect.

use std::collections::HashMap;

use clap::ValueEnum;

use super::label_index::stated_namespace;
use super::workload::Workload;
use super::{Injection, SidecarMode, resources};
use crate::k8s::Object;
use crate::yaml::Node;

/// How every argument that `inject` writes begins.
const OWN_ARGS: [&str; 12] = [
    "run",
    "--capture",
    "--events",
    "--follow-pod",
    "--ignore=lb-silent",
    "--listen=",
    "--log=",
    "--proxy=",
    "--proxy-drain=",
    "--proxy-outlive-app",
    "--readiness-path=",
    "--target-workload=",
];

/// By the kind and name of the workload that they scale.
type Autoscalers<'a> = HashMap<(&'a str, &'a str), Vec<&'a Object>>;

pub fn warnings(
    objects: &[&Object],
    injections: &[Injection<'_>],
    mode: SidecarMode,
) -> Vec<String> {
    let autoscalers = autoscalers_on_whole_pods(objects);
    let mut warnings = Vec::new();
    for Injection { workload, .. } in injections {
        warnings.extend(lost_edits(workload));
        warnings.extend(lowered_utilization(&autoscalers, workload, mode));
    }
    warnings
}

/// Warns of what the user added to an earlier sidecar, which the new one does not keep.
fn lost_edits(workload: &Workload<'_>) -> Option<String> {
    let earlier = workload.earlier_sidecar.as_ref()?;
    let args = earlier["args"].items().iter().filter_map(Node::as_str);
    let added = args.filter(|arg| !OWN_ARGS.iter().any(|own| arg.starts_with(own)));
    let mut lost: Vec<_> = added.filter_map(|arg| arg.split('=').next()).collect();

    let has_resources_of = |&mode: &SidecarMode| {
        let written = resources::for_sidecar(&workload.template["spec"], mode);
        written.unwrap_or_default() == earlier["resources"].to_json()
    };
    if !SidecarMode::value_variants().iter().any(has_resources_of) {
        lost.push("resources");
    }
    if lost.is_empty() {
        return None;
    }
    let lost = lost.join(", ");
    Some(format!("{}: the sidecar is written anew, without your {lost}", workload.object))
}

fn autoscalers_on_whole_pods<'a>(objects: &[&'a Object]) -> Autoscalers<'a> {
    let mut autoscalers = Autoscalers::new();
    for &object in objects.iter().filter(|object| object.kind == "HorizontalPodAutoscaler") {
        let metrics = object.tree["spec"]["metrics"].items();
        let is_of_whole_pod = |metric: &Node| metric["type"].as_str() == Some("Resource");
        let target = &object.tree["spec"]["scaleTargetRef"];
        if let Some(workload) = target["kind"].as_str().zip(target["name"].as_str())
            && (metrics.is_empty() || metrics.iter().any(is_of_whole_pod))
        {
            autoscalers.entry(workload).or_default().push(object);
        }
    }
    autoscalers
}

/// Utilization is measured against the whole pod's requests, so an idle sidecar lowers it.
fn lowered_utilization(
    autoscalers: &Autoscalers<'_>,
    workload: &Workload<'_>,
    mode: SidecarMode,
) -> Option<String> {
    let object = workload.object;
    let spec = &workload.template["spec"];
    let may_share_namespace = |autoscaler: &&&Object| {
        let namespaces = stated_namespace(autoscaler).zip(stated_namespace(object));
        namespaces.is_none_or(|(one, other)| one == other)
    };
    let of_same_name = autoscalers.get(&(object.kind.as_str(), object.name.name.as_str()));
    let autoscaler = match of_same_name.into_iter().flatten().find(may_share_namespace) {
        Some(autoscaler) => autoscaler.to_string(),
        None if resources::is_guaranteed_pod(spec) => "any autoscaler on CPU or memory".to_owned(),
        None => return None,
    };
    let resources = resources::for_sidecar(spec, mode)?;
    let cpu = resources["requests"]["cpu"].as_str()?;
    Some(format!(
        "{object}: the sidecar requests {cpu} of CPU, and memory. That lowers the utilization that \
         {autoscaler} sees, and can keep it from scaling up. Give it metrics of type \
         ContainerResource, on the app's container"
    ))
}

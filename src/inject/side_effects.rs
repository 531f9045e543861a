//! What a sidecar changes in any mode that its user may not expect.

use serde_json::Value as Json;

use super::workload::{Workload, items};
use super::{Mode, Options, resources};
use crate::k8s::{Input, Object};

/// How every argument that `inject` writes begins.
const OWN_ARGS: [&str; 11] = [
    "run",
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

pub fn warnings(input: &Input, workload: &Workload<'_>, options: &Options) -> Vec<String> {
    let warnings = [of_lost_edits(workload), of_autoscaler(input, workload, options.mode)];
    warnings.into_iter().flatten().collect()
}

fn of_lost_edits(workload: &Workload<'_>) -> Option<String> {
    let earlier = workload.earlier.as_ref()?;
    let args = items(&earlier["args"]).iter().filter_map(Json::as_str);
    let added = args.filter(|arg| !OWN_ARGS.iter().any(|own| arg.starts_with(own)));
    let mut lost: Vec<_> = added.filter_map(|arg| arg.split('=').next()).collect();
    let is_as_written = [Mode::File, Mode::Proxy].into_iter().any(|mode| {
        resources::beside(&workload.template["spec"], mode).unwrap_or_default()
            == earlier["resources"]
    });
    lost.extend((!is_as_written).then_some("resources"));
    (!lost.is_empty()).then(|| {
        format!(
            "{}: the sidecar is written anew, without your {}",
            workload.object,
            lost.join(", ")
        )
    })
}

/// Utilization is of the whole pod's requests, so an idle sidecar lowers it.
fn of_autoscaler(input: &Input, workload: &Workload<'_>, mode: Mode) -> Option<String> {
    let (object, spec) = (workload.object, &workload.template["spec"]);
    let request = resources::beside(spec, mode)?["requests"]["cpu"].take();
    let scales_it = |one: &&Object| {
        let (target, metrics) = (&one.tree["spec"]["scaleTargetRef"], &one.tree["spec"]["metrics"]);
        one.kind == "HorizontalPodAutoscaler"
            && workload.namespace_of(one) == object.name.namespace
            && target["name"].as_str() == Some(&object.name.name)
            && target["kind"].as_str() == Some(&object.kind)
            && (metrics.items().is_empty()
                || metrics.items().iter().any(|metric| metric["type"].as_str() == Some("Resource")))
    };
    let autoscaler = match input.objects.iter().find(scales_it) {
        Some(autoscaler) => autoscaler.to_string(),
        None if resources::is_guaranteed_pod(spec) => "any autoscaler on CPU or memory".to_owned(),
        None => return None,
    };
    Some(format!(
        "{object}: the sidecar requests {} of CPU, and memory. That lowers the utilization that \
         {autoscaler} sees, and can keep it from scaling up. Give it metrics of type \
         ContainerResource, on the app's container",
        request.as_str()?
    ))
}

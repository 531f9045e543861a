use super::shared::references::make_it_seen;
use crate::k8s::resource::PODS;
use crate::k8s::{Pod, Service};
use crate::lb::fixes::likeness::{MAX_SEARCHED, is_mistyped};
use crate::lb::{Facts, Finding, Fix, Rule, Target};
use crate::model::phrases::joined;
use crate::model::stages::{Severity, Stage};
use crate::yaml::Change;

pub static RULE: Rule = Rule {
    code: "no-pods",
    stage: Stage::Pods,
    severity: Severity::Critical,
    summary: "a Service selects no pods",
    explanation: "A check that GKE creates now stays on `/` after the pods arrive. In files it is \
        `info`, or a warning where a workload lacks just `one-label`. With `no-selector`, \
        something else sets the endpoints.",
    fix: "Compare the selector with the labels of the pod template, which are not the \
        Deployment's own.",
    conditions: &[selects_none, has_no_selector],
    on_pod: None,
};

fn has_no_selector(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.prediction()?;
    let Service { object, selector, r#type, .. } = prediction.target.service;
    if !selector.is_empty() || r#type == "ExternalName" || facts.real_check_passes() == Some(true) {
        return None;
    }
    let mut message = format!(
        "{object} has no selector, so it has only the endpoints that something else gives it"
    );
    if let Some(probe) = prediction.copied_probe() {
        message += &format!(
            ". {} then copies the probe of any pod in the namespace that has the target port, \
             here that of {}",
            facts.info.builder, probe.pod.owner
        );
    }
    let label = format!("kubernetes.io/service-name={}", object.name.name);
    let fix = Fix::saying("Add a selector, unless this lists the endpoints that you expect:")
        .kubectl(object, &["get", "endpointslices", "-l", &label]);
    let finding = RULE.finding(facts.at_port(), message).reason("no-selector");
    Some(finding.severity(Severity::Info).fix(fix))
}

fn selects_none(facts: &Facts<'_, '_>) -> Option<Finding> {
    let target = facts.target()?;
    let Service { object, selector, .. } = target.service;
    if selector.is_empty() || target.pods.iter().any(|pod| !pod.is_gone()) {
        return None;
    }
    let is_sure = facts.store.coverage.is_complete(&PODS, target.namespace());
    let at = target.at_spec("selector");

    if let Some((pod, key, value)) = nearly_selected(target) {
        let unless = if is_sure { "So" } else { "Unless something adds that label at run time," };
        let message = format!(
            "the pods of {} have every label of the selector but {key}={value}. {unless} the \
             Service selects no pod, and nothing can answer",
            pod.owner
        );
        // A label that is absent may be one that an operator sets, such as on a leader.
        let change = pod
            .spec
            .labels
            .get(key)
            .map(|own| Change::set(&["spec", "selector", key], own.as_str()));
        let fix = Fix::saying("Make the selector agree with the labels of the pod template.")
            .edit_all(object, change);
        let severity = if is_sure { Severity::Critical } else { Severity::Warning };
        return Some(RULE.finding(at, message).reason("one-label").severity(severity).fix(fix));
    }

    let labels = joined(selector.iter().map(|(key, value)| format!("{key}={value}")), ",");
    let (message, fix) = if is_sure {
        let fix = Fix::saying("Start the pods, or make the selector agree with their labels:");
        (
            format!("no running pod has the labels {labels}, so nothing can answer"),
            fix.kubectl(object, &["get", "pods", "--show-labels"]),
        )
    } else if object.file.is_none() {
        (
            format!(
                "the pods could not be read, so it is unknown whether any has the labels \
                {labels}"
            ),
            make_it_seen(object, "pod", &object.name),
        )
    } else if facts.store.coverage.is_refused(&PODS, target.namespace()) {
        let message = format!(
            "the workload with the labels {labels} may be in what was skipped or could \
                not be read"
        );
        (message, Fix::saying("Check the rendered manifests, with every file readable."))
    } else {
        let fix = Fix::saying(
            "Include the workload in the input. If it is there already, its pods' \
                labels do not match the selector.",
        );
        (format!("no workload in the input has the labels {labels}, so its probe is unknown"), fix)
    };
    Some(RULE.finding(at, message).only_info_if(!is_sure).fix(fix))
}

/// The one workload that has the target port and all labels but one, with that label of the
/// selector.
fn nearly_selected<'a>(target: &Target<'a>) -> Option<(&'a Pod, &'a String, &'a String)> {
    let selector = &target.service.selector;
    let near_miss = |pod: &'a Pod| {
        let mut unmet =
            selector.iter().filter(|(key, value)| pod.spec.labels.get(*key) != Some(value));
        let (key, value) = unmet.next()?;
        // Another value altogether marks another part of the app, such as its worker.
        let is_near =
            pod.spec.labels.get(key).map_or(selector.len() > 1, |own| is_mistyped(own, value));
        let serves = pod.spec.ports().any(|port| port.is(&target.port.target));
        (is_near && serves && unmet.next().is_none()).then_some((pod, key, value))
    };
    let pods = target.store.pods_in(target.namespace()).take(MAX_SEARCHED);
    let mut found = pods.filter(|pod| !pod.is_gone()).filter_map(near_miss);
    let first = found.next()?;
    found.all(|(pod, ..)| pod.owner == first.0.owner).then_some(first)
}

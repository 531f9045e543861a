use super::lb_errors;
use crate::k8s::resource::NAMESPACES;
use crate::k8s::shutdown::PreStop;
use crate::lb::{Description, Facts, Finding, Fix, PodRule, Rule, Shutdown, Spot, TargetMode};
use crate::model::intent::Intent;
use crate::model::lb_log::Cause;
use crate::model::phrases::listed;
use crate::model::stages::{Severity, Stage};
use crate::model::symptom::{Sign, Symptom};

pub static RULE: Rule = Rule {
    code: "no-drain-delay",
    stage: Stage::Rollout,
    severity: Severity::Info,
    summary: "pods or nodes stop while the load balancer still sends to them",
    explanation: "A load balancer learns late that a pod is stopping. Its containers must last \
        for Google's connection draining plus 60 s, or Azure's 90 s. On AWS any delay counts. \
        Ignore this for an app that keeps serving after SIGTERM.\n\n\
        The `reason` is `short-delay`, `grace-period` where the wait fills that, `hook-failed`, \
        `no-gate` for AWS's readiness gate, or `spot-nodes`.",
    fix: "Let the kubelet wait, which needs Kubernetes 1.30. `probelens check --warn \
        no-drain-delay` prints your cloud's times, with draining and a mesh's sidecar. For Google:\n\n    \
        terminationGracePeriodSeconds: 210\n    \
        containers:\n    \
        - lifecycle: {preStop: {sleep: {seconds: 120}}}",
    conditions: &[stops_too_soon, lacks_gate, passes_spot_nodes],
    on_pod: Some(PodRule { severity, describe }),
};

const RESULT: &str = "while the load balancer still sends to them";

fn stops_too_soon(facts: &Facts<'_, '_>) -> Option<Finding> {
    let shutdown = facts.shutdown()?;
    let has_hook_failed = facts.target()?.pod_event("FailedPreStopHook").is_some();
    let finding = failed_hook(&shutdown, has_hook_failed)
        .or_else(|| full_grace_period(&shutdown))
        .or_else(|| short_delay(facts, &shutdown))?
        .fix(facts.delay_shutdown(&shutdown, has_hook_failed));

    let fails_in_rollout =
        facts.is_down() && facts.target()?.pods.iter().any(|pod| pod.status.is_terminating);
    let finding = if has_hook_failed || fails_in_rollout {
        finding.severity(Severity::Warning)
    } else {
        finding
    };
    Some(with_signs(facts, finding))
}

fn failed_hook(shutdown: &Shutdown<'_>, has_hook_failed: bool) -> Option<Finding> {
    let mut containers = shutdown.containers.iter();
    let container = containers.find(|it| matches!(it.pre_stop, Some(PreStop::ShellSleep(_))))?;
    let message = format!(
        "the preStop hook of {} has failed, as it does in an image with no shell or no `sleep`. \
        So its pods stop {RESULT}",
        shutdown.pod.owner
    );
    let at = Spot::new(&shutdown.pod.object, container.line);
    has_hook_failed.then(|| RULE.finding(at, message).reason("hook-failed"))
}

fn full_grace_period(shutdown: &Shutdown<'_>) -> Option<Finding> {
    let pod = shutdown.pod;
    let (sleep, grace) = (shutdown.sleep_seconds(), pod.spec.grace_seconds);
    if !shutdown.fills_grace_period() {
        return None;
    }
    let message = format!(
        "the preStop hook of {} waits {sleep} s, but its grace period is {grace} s. So its pods \
        can be killed {RESULT}",
        pod.owner
    );
    let at = Spot::new(&pod.object, shutdown.containers.first()?.line);
    Some(RULE.finding(at, message).reason("grace-period"))
}

fn short_delay(facts: &Facts<'_, '_>, shutdown: &Shutdown<'_>) -> Option<Finding> {
    let (container, delay) = shutdown.too_early()?;
    let (at, owner) = (Spot::new(&shutdown.pod.object, container.line), &shutdown.pod.owner);
    let who = match shutdown.containers.len() {
        1 => owner.to_string(),
        _ => format!("the container {} of {owner}", container.name),
    };
    if delay == 0 {
        let message =
            format!("{who} has no preStop delay, so in a rollout its pods can stop {RESULT}");
        return Some(RULE.finding(at, message));
    }
    let message = format!(
        "{who} stops after {delay} s, and {} asks for {} s. So in a rollout its pods can stop \
        {RESULT}",
        facts.info.cloud, shutdown.rule.least_delay_seconds
    );
    Some(RULE.finding(at, message).reason("short-delay"))
}

/// A running pod shows its gates. For a template only its namespace can tell.
fn lacks_gate(facts: &Facts<'_, '_>) -> Option<Finding> {
    let Shutdown { pod, rule, .. } = facts.shutdown()?;
    let (key, value) = rule.gate_label?;
    let namespace = &pod.object.name.namespace;
    let is_shown =
        !pod.is_template() || facts.store.cluster_object(&NAMESPACES, namespace).is_some();
    let is_labelled = facts.store.namespace_label(namespace, key) == Some(value);
    if !is_shown || is_labelled || facts.info.gate_of(pod).is_some() {
        return None;
    }

    let message = format!(
        "the pods of {} have no readiness gate, so a quick rollout can stop the old pods before \
        {} sends to the new ones",
        pod.owner, facts.info.cloud
    );
    let label = format!("{key}={value}");
    let fix = Fix::saying("Have the controller add its gate to new pods.")
        .kubectl(&pod.object, &["label", "namespace", namespace, &label])
        .caution(
            "A rollout then waits for the health check, so first see that it passes for every \
            app in this namespace.",
        );
    let finding = RULE.finding(Spot::new(&pod.object, 0), message).reason("no-gate").fix(fix);
    Some(with_signs(facts, finding))
}

fn passes_spot_nodes(facts: &Facts<'_, '_>) -> Option<Finding> {
    const MAX_NAMED: usize = 3;
    let prediction = facts.prediction().filter(|it| it.is_created)?;
    if !prediction.possible_modes().contains(&TargetMode::Nodes) {
        return None;
    }

    // With a local traffic policy, only the nodes that have a pod get requests.
    let target = prediction.target;
    let gets_requests = |node: &&String| {
        !target.service.has_local_traffic_policy
            || target.endpoints().any(|pod| pod.status.node == **node)
    };
    let nodes = Vec::from_iter(facts.store.spot_nodes.iter().filter(gets_requests));
    let which = if nodes.is_empty() {
        let pod = target.endpoints().find(|pod| pod.is_template() && pod.spec.may_run_on_spot)?;
        format!("those that {} runs on", pod.owner)
    } else {
        listed(nodes.iter(), MAX_NAMED)
    };
    let condition = match prediction.mode {
        TargetMode::Unknown => format!("unless the Service gets a {}, ", facts.info.pod_group),
        _ => String::new(),
    };
    let message = format!(
        "{condition}requests pass through spot nodes, such as {which}. When one is taken back, \
        its share fails until the load balancer notices, wherever the pods are"
    );
    let fix = facts.model?.use_pod_targets();
    Some(with_signs(facts, RULE.finding(facts.at_port(), message).reason("spot-nodes").fix(fix)))
}

/// Makes a warning of a risk that was seen to cost requests.
fn with_signs(facts: &Facts<'_, '_>, mut finding: Finding) -> Finding {
    let refuses = |it: &&Symptom| it.sign == Sign::RefusesWhileStopping;
    if let Some(pod) = facts.pods.iter().find(|pod| pod.symptoms.iter().any(refuses)) {
        finding.message += &format!(". Pod {} refused it while stopping", pod.name);
        finding.severity = Severity::Warning;
    }
    lb_errors::confirm(facts, Cause::Rollout, finding)
}

fn severity(sign: &Sign) -> Option<Severity> {
    (*sign == Sign::RefusesWhileStopping).then_some(Severity::Warning)
}

fn describe(symptom: &Symptom) -> Description {
    Description {
        headline: "this pod has stopped serving while the load balancer still uses it".to_owned(),
        message: format!(
            "the pod is stopping, and refuses the connections that {} still makes",
            symptom.checker().label
        ),
        advice: "give it a preStop delay. `probelens check` prints the one that its load balancer \
            needs."
            .to_owned(),
        intent: Some(Intent::ChangeApp),
        reason: None,
    }
}

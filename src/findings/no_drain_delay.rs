use serde_json::{Value as Json, json};

use crate::k8s::Pod;
use crate::k8s::pod_spec::{Container, PreStop};
use crate::lb::{Facts, Finding, Fix, Rule, Spot, TargetMode};
use crate::model::stages::{Severity, Stage};
use crate::yaml::Change;

pub static RULE: Rule = Rule {
    code: "no-drain-delay",
    stage: Stage::Rollout,
    severity: Severity::Info,
    summary: "pods stop while the load balancer still sends to them",
    explanation: "A load balancer that talks straight to pods learns only after a while that one is stopping. If the app exits on SIGTERM, the requests of that time fail with 502 or 504, in every rollout and scale-down.\n\nThe `reason` `grace-period` means that the pod is killed as soon as its preStop delay is over, or sooner, and `hook-failed` that the hook's command could not run, as in an image with no shell. It is a warning where the hook has failed, or where the backend fails while a pod is stopping. An app that keeps serving after SIGTERM needs no hook: accept the finding for it.",
    fix: "Let the kubelet wait before it sends SIGTERM. This needs no shell in the image, and Kubernetes 1.30 or later. The grace period must cover the wait and the app's own shutdown.\n\n    terminationGracePeriodSeconds: 90\n    containers:\n    - lifecycle: {preStop: {sleep: {seconds: 60}}}",
    conditions: &[stops_too_soon],
    on_pod: None,
};

const DELAY_SECONDS: i64 = 60;
/// Kubernetes' default grace period, which the app should keep for itself after the delay.
const SHUTDOWN_SECONDS: i64 = 30;

/// Through nodes, kube-proxy takes a pod out at once, so only balancers that talk to pods count.
fn stops_too_soon(facts: &Facts<'_, '_>) -> Option<Finding> {
    const RESULT: &str = "while the load balancer still sends to them";
    let target =
        facts.prediction().filter(|it| it.mode == TargetMode::Pods && it.is_created)?.target;
    let pod = target.endpoints().last()?;
    let container = pod.spec.container_for(&target.port.target)?;
    let (owner, grace) = (&pod.owner, pod.spec.grace_seconds);
    let has_hook_failed = target.pod_event("FailedPreStopHook").is_some();
    let finding = |message| RULE.finding(Spot::new(&pod.object, container.line), message);

    let finding = match container.pre_stop {
        None => finding(format!(
            "{owner} has no preStop delay, so in a rollout its pods can stop {RESULT}"
        ))
        .fix(sleep(pod, container, DELAY_SECONDS)),
        Some(PreStop::ShellSleep(seconds)) if has_hook_failed => finding(format!(
            "the preStop hook of {owner} has failed, as it does in an image with no shell or no \
             `sleep`. So its pods stop {RESULT}"
        ))
        .reason("hook-failed")
        .fix(sleep(pod, container, seconds)),
        Some(PreStop::Sleep(delay) | PreStop::ShellSleep(delay)) if grace <= delay => {
            finding(format!(
                "the preStop hook of {owner} waits {delay} s, but its grace period is {grace} \
                s. So its pods can be killed {RESULT}"
            ))
            .reason("grace-period")
            .fix(extend_grace_period(pod, delay))
        }
        Some(_) => return None,
    };
    let fails_in_rollout =
        facts.is_down() && target.pods.iter().any(|pod| pod.status.is_terminating);
    Some(finding.severity(if has_hook_failed || fails_in_rollout {
        Severity::Warning
    } else {
        Severity::Info
    }))
}

fn sleep(pod: &Pod, container: &Container, seconds: i64) -> Fix {
    let grace_seconds = pod.spec.grace_seconds.max(seconds.saturating_add(SHUTDOWN_SECONDS));
    let fix = Fix::saying(format!(
        "Let the kubelet wait {seconds} s before it stops the container, within a grace period of \
         {grace_seconds} s. This preStop hook needs no shell, and Kubernetes 1.30 or later."
    ));
    let list = if container.is_native_sidecar { "initContainers" } else { "containers" };
    if pod.is_editable() {
        let index = container.index.to_string();
        let at = [pod.template_path, &["spec", list, &index, "lifecycle", "preStop"]].concat();
        let hook = Change::set(&at, json!({"sleep": {"seconds": seconds}}));
        return fix.edit_all(&pod.object, [hook, set_grace(pod, grace_seconds)]);
    }
    // A hook has only one action, so the patch removes any command.
    let hook = json!({"exec": null, "sleep": {"seconds": seconds}});
    let spec = json!({
        "terminationGracePeriodSeconds": grace_seconds,
        list: [{"name": container.name, "lifecycle": {"preStop": hook}}],
    });
    fix.and(patch_owner(pod, spec))
}

fn extend_grace_period(pod: &Pod, delay_seconds: i64) -> Fix {
    let grace_seconds = delay_seconds.saturating_add(SHUTDOWN_SECONDS);
    let fix = Fix::saying(format!(
        "Raise terminationGracePeriodSeconds to {grace_seconds}, which covers the wait and the \
         app's own shutdown."
    ));
    if pod.is_editable() {
        return fix.edit(&pod.object, set_grace(pod, grace_seconds));
    }
    fix.and(patch_owner(pod, json!({"terminationGracePeriodSeconds": grace_seconds})))
}

fn set_grace(pod: &Pod, seconds: i64) -> Change {
    Change::set(&[pod.template_path, &["spec", "terminationGracePeriodSeconds"]].concat(), seconds)
}

/// Only Kubernetes' own workloads take a patch that merges containers by name.
fn patch_owner(pod: &Pod, spec: Json) -> Fix {
    let owner = &pod.owner;
    if !matches!(owner.kind.as_str(), "Deployment" | "StatefulSet" | "DaemonSet") {
        return Fix::default();
    }
    let patch = json!({"spec": {"template": {"spec": spec}}}).to_string();
    Fix::default()
        .kubectl(&pod.object, &["patch", &owner.kind.to_lowercase(), &owner.name, "-p", &patch])
}

//! Pods that stop while the load balancer still sends to them.

use serde_json::json;

use super::{Advice, Cause, pod_event};
use crate::k8s::Pod;
use crate::k8s::pod_spec::{Container, PreStop};
use crate::lb::fixes::{self, Remedy};
use crate::lb::{Case, Problem, TargetMode};
use crate::model::findings::Severity;
use crate::yaml::Change;

const DELAY_SECONDS: i64 = 60;
/// Kubernetes' default grace period, which the app should keep for itself after the delay.
const SHUTDOWN_SECONDS: i64 = 30;

/// Through nodes, kube-proxy takes a pod out at once, so only balancers that talk to pods count.
pub fn problem(case: &Case<'_, '_>) -> Option<Problem> {
    if case.prediction.mode != TargetMode::Pods || !case.prediction.is_created {
        return None;
    }
    let target = case.target;
    let pod = target.endpoints().last()?;
    let container = pod.spec.container_for(&target.port.target)?;
    let owner = pod.owner.clone();
    let grace_seconds = pod.spec.grace_seconds;
    let has_hook_failed = pod_event(target, "FailedPreStopHook").is_some();

    let (cause, remedy) = match container.pre_stop {
        None => (Cause::NoDelay { owner }, sleep(pod, container, DELAY_SECONDS)),
        Some(PreStop::ShellSleep(seconds)) if has_hook_failed => {
            (Cause::HookFailed { owner }, sleep(pod, container, seconds))
        }
        Some(PreStop::Sleep(delay_seconds) | PreStop::ShellSleep(delay_seconds))
            if grace_seconds < delay_seconds =>
        {
            let cause = Cause::GracePeriodTooShort { owner, delay_seconds, grace_seconds };
            (cause, extend_grace_period(pod, delay_seconds))
        }
        Some(_) => return None,
    };
    let fails_in_rollout =
        case.is_known_to_fail() && target.pods.iter().any(|pod| pod.status.is_terminating);
    let severity =
        if has_hook_failed || fails_in_rollout { Severity::Warning } else { Severity::Info };
    Some(Problem::new(cause, &pod.object, container.line).severity(severity).fix(remedy))
}

fn sleep(pod: &Pod, container: &Container, seconds: i64) -> Remedy {
    let grace_seconds = pod.spec.grace_seconds.max(seconds.saturating_add(SHUTDOWN_SECONDS));
    let remedy = Remedy::of(Advice::Sleep { seconds, grace_seconds });
    let list = if container.is_native_sidecar { "initContainers" } else { "containers" };
    if pod.is_editable() {
        let index = container.index.to_string();
        let at = [pod.template_path, &["spec", list, &index, "lifecycle", "preStop"]].concat();
        let hook = Change::set(&at, json!({"sleep": {"seconds": seconds}}));
        return remedy.edit(&pod.object, hook).edit(&pod.object, set_grace(pod, grace_seconds));
    }
    // A hook has only one action, so the patch removes any command.
    let hook = json!({"exec": null, "sleep": {"seconds": seconds}});
    let spec = json!({
        "terminationGracePeriodSeconds": grace_seconds,
        list: [{"name": container.name, "lifecycle": {"preStop": hook}}],
    });
    remedy.and(patch_owner(pod, spec))
}

fn extend_grace_period(pod: &Pod, delay_seconds: i64) -> Remedy {
    let grace_seconds = delay_seconds.saturating_add(SHUTDOWN_SECONDS);
    let remedy = Remedy::of(Advice::ExtendGracePeriod { grace_seconds });
    if pod.is_editable() {
        return remedy.edit(&pod.object, set_grace(pod, grace_seconds));
    }
    remedy.and(patch_owner(pod, json!({"terminationGracePeriodSeconds": grace_seconds})))
}

fn set_grace(pod: &Pod, seconds: i64) -> Change {
    Change::set(&[pod.template_path, &["spec", "terminationGracePeriodSeconds"]].concat(), seconds)
}

/// Only Kubernetes' own workloads take a patch that merges containers by name.
fn patch_owner(pod: &Pod, spec: serde_json::Value) -> Remedy {
    let owner = &pod.owner;
    if !matches!(owner.kind.as_str(), "Deployment" | "StatefulSet" | "DaemonSet") {
        return Remedy::default();
    }
    let patch = json!({"spec": {"template": {"spec": spec}}});
    let arguments = ["patch", &owner.kind.to_lowercase(), &owner.name, "-p", &patch.to_string()];
    Remedy::of(fixes::Advice::kubectl(&pod.object, &arguments))
}

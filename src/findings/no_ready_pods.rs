use jiff::SignedDuration;

use super::{not_listening, wrong_target_port};
use crate::k8s::{Pod, Trouble};
use crate::lb::{Basis, Facts, Finding, Fix, Rule};
use crate::model::phrases::{count_of, duration};
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "no-ready-pods",
    stage: Stage::Pods,
    severity: Severity::Critical,
    summary: "the Service has pods, and for minutes none has been ready",
    explanation: "The `reason` is `unscheduled`, `waiting` for an image or a volume, `crashing`, \
        or `unready`. It is only `info` in files, and for the first 2 minutes unless a container \
        keeps crashing.",
    fix: "`kubectl describe pod` shows why, and `kubectl logs --previous` how a container last \
        ended.",
    conditions: &[none_is_ready],
    on_pod: None,
};

const STARTING: SignedDuration = SignedDuration::from_mins(2);

fn none_is_ready(facts: &Facts<'_, '_>) -> Option<Finding> {
    let pods = Vec::from_iter(facts.pods.iter().filter_map(|evidence| evidence.pod));
    if pods.iter().any(|pod| pod.is_ready() == Some(true)) {
        return None;
    }
    let pod = pods.iter().max_by_key(|pod| pod.status.trouble.is_some())?;
    let name = &pod.object.name.name;
    let mut fix =
        Fix::saying("No setting of the load balancer will help. Start with the pod's own events:")
            .kubectl(&pod.object, &["describe", "pod", name]);
    let (reason, why) = match pod.status.trouble.as_deref() {
        None => ("unready", "the readiness probe does not pass".to_owned()),
        Some(Trouble::Unscheduled(message)) => {
            ("unscheduled", format!("pod {name} is Pending. {message:.300}"))
        }
        Some(Trouble::Waiting { container, reason }) => {
            ("waiting", format!("container {container} is in {reason}"))
        }
        Some(Trouble::Crashing { container, restarts }) => {
            fix = fix.kubectl(&pod.object, &["logs", name, "-c", container, "--previous"]);
            (
                "crashing",
                format!(
                    "container {container} keeps crashing, after {}",
                    count_of(restarts.unsigned_abs(), "restart")
                ),
            )
        }
    };

    let unready_since =
        |pod: &&Pod| pod.status.readiness.as_ref().and_then(|it| it.since).or(pod.status.created);
    let since = pods.iter().filter_map(unready_since).max();
    let lasted = facts.store.read_at.zip(since).map(|(now, since)| now.duration_since(since));
    let is_lasting = lasted.is_some_and(|lasted| lasted >= STARTING || reason == "crashing");
    let mut message = format!("no pod is Ready: {}", why.trim_end_matches(['.', ' ']));
    match lasted {
        Some(lasted) if lasted >= STARTING => {
            message += &format!(". That has lasted {}", duration(lasted))
        }
        Some(_) if !is_lasting => message += ". The pods may only be starting",
        _ => {}
    }
    let finding = RULE.finding(facts.at_port(), message).reason(reason).basis(Basis::Seen);
    Some(
        finding
            .only_info_if(!is_lasting)
            .follows([&not_listening::RULE, &wrong_target_port::RULE])
            .fix(fix),
    )
}

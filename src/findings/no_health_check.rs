use crate::lb::{Basis, Facts, Finding, Fix, Rule};
use crate::model::check::Origin;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "no-health-check",
    stage: Stage::Rollout,
    severity: Severity::Warning,
    summary: "nothing is known to check the pods",
    explanation: "The event `LoadBalancerNegWithoutHealthCheck` says that the pod's NEG belonged \
        to no backend service with a health check. The readiness gate then opens at once, so \
        Ready says nothing of the load balancer, and a rollout does not wait for it.\n\n\
        That is normal for the first pods of a new load balancer. So it is a warning only for a \
        recent event behind a standalone NEG, and it is left out once a check is seen.\n\n\
        `not-given` is `info`: the check of a standalone NEG or of your own TargetGroupBinding \
        needs `--health-check`.",
    fix: "Add the NEG of every zone to a backend service that has a health check. Behind an \
        Ingress or a Gateway, GKE does that: if the event comes back with new pods, look for an \
        error in `kubectl describe`.",
    conditions: &[gate_opened_unchecked],
    on_pod: None,
};

/// The reason of that Event, and of the gate.
pub const WITHOUT_CHECK: &str = "LoadBalancerNegWithoutHealthCheck";

/// For a check that the user has made in the cloud. `command` saves it as `check.json`.
pub fn is_not_given(facts: &Facts<'_, '_>, command: String) -> Option<Finding> {
    let is_created = facts.prediction()?.is_created;
    if !is_created || facts.evidence.live_check.is_some() || facts.real_check_passes() == Some(true)
    {
        return None;
    }
    let message = "its check is your own, so no object of the cluster shows what it asks";
    let fix = Fix::saying("Save it, and run this again with `--health-check check.json`:");
    let finding = RULE.finding(facts.at_port(), message).reason("not-given").stage(Stage::Config);
    Some(finding.severity(Severity::Info).fix(fix.run(command)))
}

fn gate_opened_unchecked(facts: &Facts<'_, '_>) -> Option<Finding> {
    let (prediction, pod) = (facts.prediction()?, facts.reported.unchecked_pod.as_ref()?);
    if facts.real_check_passes().is_some() || facts.evidence.live_check.is_some() {
        return None;
    }
    // A pod keeps its gate's reason for life, and the first pods of a new load balancer all have
    // it. An Event is recent, and matters where no controller is about to make the check.
    let is_urgent = prediction.target.pod_event(WITHOUT_CHECK).is_some()
        && prediction.check.origin == Origin::Unknown;
    let message = format!(
        "GKE made the pod {pod} Ready with the reason {WITHOUT_CHECK}: its NEG was in no \
            backend service that has a health check. So Ready does not show that a load balancer \
            sends it traffic"
    );
    let fix = Fix::saying(
        "If the load balancer is older than the pod, add the NEG of every zone to a \
            backend service that has a health check. `probelens check --cloud` shows whether one \
            has it now.",
    );
    Some(
        RULE.finding(facts.at_port(), message).basis(Basis::Seen).only_info_if(!is_urgent).fix(fix),
    )
}

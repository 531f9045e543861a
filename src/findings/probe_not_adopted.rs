use super::shared::other_path;
use super::{protocol_mismatch, stale_check};
use crate::lb::{Facts, Finding, NotCopied, ProbeUse, Rule};
use crate::model::check::Origin;
use crate::model::phrases::capitalised;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "probe-not-adopted",
    stage: Stage::HealthCheck,
    severity: Severity::Warning,
    summary: "the controller will not copy the readiness probe, so it checks /",
    explanation: "GKE Ingress raises no event for this. The `reason` names the condition that \
        fails:\n\n\
        - It is an httpGet probe (`not-http`) of a regular container (`native-sidecar`).\n\
        - It has no `host` (`has-host`), and no header but Host (`has-headers`).\n\
        - It asks the targetPort (`other-port`), which its container lists (`port-undeclared`).\n\
        - Its `scheme` fits the port's protocol, and Istio has not moved it (`mesh-rewrite`).\n\
        - Its workload has a pod (`no-replicas`).\n\n\
        Application Gateway reads only the first container that lists the port \
        (`other-container`), and none for a `default-backend`.",
    fix: "Set the path as `path-mismatch` shows. On GKE, making the probe fit helps only a check \
        that does not exist yet.",
    conditions: &[is_not_copied],
    on_pod: None,
};

fn is_not_copied(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.check_at_pods().filter(|it| it.check.origin != Origin::Settings)?;
    let (probe, path) = (prediction.readiness?, prediction.check.path.as_ref()?);
    let NotCopied { reason, why, sends_more, fix } = facts.model?.why_not_copied(probe)?;

    // A controller that reads the probe on every sync takes up a better one by itself.
    let can_wait = facts.info.probe_use == ProbeUse::CopiedOnEverySync
        && probe.http().is_none()
        && !facts.is_known_to_fail();
    let is_harmless = can_wait
        || facts.has_no_better_path(probe)
        || (prediction.asks_same_as(probe) && !sends_more);
    let message = format!(
        "{} does not copy the readiness probe, and checks {path} instead. {}{}",
        facts.info.builder,
        capitalised(&why),
        prediction.note_on_unused_settings()
    );
    let finding = RULE.finding(probe.spot(), message).reason(reason).only_info_if(is_harmless);
    let finding = finding
        .follows([&stale_check::RULE])
        .follows((reason == "scheme").then_some(&protocol_mismatch::RULE))
        .fix(fix.unwrap_or_else(|| facts.point_at_readiness()));
    Some(other_path::weigh(finding, facts, probe))
}

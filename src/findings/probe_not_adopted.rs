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
    explanation: "GKE Ingress copies a readiness probe only if it meets every one of these conditions, and raises no event when it does not. The finding's `reason` names the one that fails.\n\n- It is an httpGet probe (`not-http`).\n- It sets no `host` (`has-host`), and no header but one named Host (`has-headers`).\n- It asks the Service's targetPort (`other-port`), and its own container lists that port (`port-undeclared`).\n- Its scheme fits the port's app-protocols entry (`scheme`).\n- It is on a regular container (`native-sidecar`).\n- Istio has not moved it to port 15020 (`mesh-rewrite`).\n- Its workload has a pod (`no-replicas`).\n\nApplication Gateway copies the httpGet probe of the first container that lists the target port (`other-container`), and none for a `default-backend`.\n\nIt is only `info` where the probe asks for `/` on the checked port anyway.",
    fix: "On GKE, set the path, and the port if it differs, in a BackendConfig. `probelens check --print-fix` prints it. Making the probe fit helps only a check that does not exist yet, because GKE reads the probe once.\n\nFor Application Gateway, list the port in the container, or set `appgw.ingress.kubernetes.io/health-probe-path` on the Ingress.",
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

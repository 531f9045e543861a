use super::shared::seen;
use super::wrong_check_port;
use crate::lb::{Facts, Finding, Rule, Spot};
use crate::model::check::Origin;
use crate::model::phrases::statuses;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "no-readiness-probe",
    stage: Stage::HealthCheck,
    severity: Severity::Info,
    summary: "there is no probe to copy and nothing sets a path, so / is checked",
    explanation: "That works until `/` gets a login or a redirect. It is a warning where the \
        backend is known to fail.",
    fix: "Add a readiness probe on a path that answers 200, and set that path as `path-mismatch` \
        shows.",
    conditions: &[has_none],
    on_pod: None,
};

fn has_none(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts
        .check_at_pods()
        .filter(|it| it.readiness.is_none() && it.check.origin != Origin::Settings)?;
    let (target, check) = (prediction.target, &prediction.check);
    let pod = target.endpoints().last()?;
    let container = pod.spec.container_for(&target.port.target)?;
    let is_failing = facts.is_known_to_fail();
    let result = if is_failing {
        "fails".to_owned()
    } else {
        format!("must answer {}", statuses(&check.accepted_statuses))
    };
    let message = format!(
        "{} has no readiness probe and nothing sets a path, so {} is checked, and {result}{}",
        pod.owner,
        check.path.as_ref()?,
        prediction.note_on_unused_settings()
    );
    let finding = RULE.finding(Spot::new(&pod.object, container.line), message);
    let finding = finding.severity(if is_failing { Severity::Warning } else { Severity::Info });
    Some(
        seen::explains_failure(finding, facts)
            .follows([&wrong_check_port::RULE])
            .fix(facts.point_at_readiness()),
    )
}

use super::shared::other_path;
use crate::lb::{Facts, Finding, Rule};
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "gateway-default-check",
    stage: Stage::HealthCheck,
    severity: Severity::Warning,
    summary: "a Gateway backend has no HealthCheckPolicy, and its probe is not on /",
    explanation: "GKE Gateway reads neither probes nor BackendConfigs, so it checks `/`. This \
        often shows in a move from Ingress.",
    fix: "Create a HealthCheckPolicy for the Service. `probelens check --print-fix` prints it.",
    conditions: &[has_no_policy],
    on_pod: None,
};

fn has_no_policy(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.check_at_pods()?;
    let probe = prediction.unread_probe()?;
    if !other_path::is_behind_gateway(facts) {
        return None;
    }
    let message = format!(
        "the readiness probe {}, but a Gateway never reads probes. With no {} it checks /{}",
        other_path::what_probe_asks(prediction, probe),
        facts.info.settings_kind,
        prediction.note_on_unused_settings()
    );
    let finding = RULE.finding(probe.spot(), message).only_info_if(facts.has_no_better_path(probe));
    Some(other_path::weigh(finding.fix(facts.point_at_readiness()), facts, probe))
}

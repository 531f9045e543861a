use crate::lb::{Facts, Finding, Fix, PodProbe, Rule, TimeoutChange};
use crate::model::check::{CheckFields, Timing};
use crate::model::lb_log::Cause;
use crate::model::stages::{Severity, Stage};
use crate::model::symptom::{Sign, Symptom};

pub static RULE: Rule = Rule {
    code: "strict-check",
    stage: Stage::HealthCheck,
    severity: Severity::Info,
    summary: "the load balancer drops a pod much sooner than the readiness probe does",
    explanation: "A busy pod stays Ready while the load balancer drops it, and its load falls on \
        the others. The probe forgives three times as long and a minute more (`threshold`), or \
        waits twice as long (`timeout`).",
    fix: "Raise the check's unhealthy threshold or timeout. A pod that has died is then dropped \
        later.",
    conditions: &[forgives_less, waits_less],
    on_pod: None,
};

/// The most that every cloud allows.
const MAX_THRESHOLD: i64 = 10;
const MAX_TIMEOUT_SECONDS: i64 = 60;

fn forgives_less(facts: &Facts<'_, '_>) -> Option<Finding> {
    let (timing, probe) = check_and_probe(facts)?;
    let threshold = facts.timeouts.unhealthy_threshold.filter(|&it| it < MAX_THRESHOLD)?;
    let by_check = timing.interval_seconds.saturating_mul(threshold);
    let by_probe = probe.spec.period_seconds.saturating_mul(probe.spec.failure_threshold);
    if by_probe < by_check.saturating_mul(3) || by_probe < by_check.saturating_add(60) {
        return None;
    }

    let message = format!(
        "the readiness probe forgives {by_probe} s of failures, and {} only {by_check} s. So a \
        busy pod stays Ready while the load balancer drops it",
        facts.info.cloud
    );
    let wanted = by_probe.checked_div(timing.interval_seconds)?.min(MAX_THRESHOLD);
    let fix = Fix::saying(format!("Raise the check's unhealthy threshold to {wanted}."))
        .and(facts.model?.set_timeout(TimeoutChange::UnhealthyThreshold(wanted)));
    Some(finding(facts, probe, message, fix).reason("threshold"))
}

fn waits_less(facts: &Facts<'_, '_>) -> Option<Finding> {
    let (timing, probe) = check_and_probe(facts)?;
    let (by_check, by_probe) = (timing.timeout_seconds, probe.spec.timeout_seconds);
    let is_same_request = probe.http().is_some() && facts.prediction()?.asks_same_as(probe);
    if !is_same_request || by_probe < by_check.saturating_mul(2) || by_check >= MAX_TIMEOUT_SECONDS
    {
        return None;
    }

    let message = format!(
        "the readiness probe waits {by_probe} s for an answer, and {} only {by_check} s. So a \
        slow pod stays Ready while the load balancer drops it",
        facts.info.cloud
    );
    let timeout_seconds = by_probe.min(MAX_TIMEOUT_SECONDS);
    let wanted =
        Timing { interval_seconds: timing.interval_seconds.max(timeout_seconds), timeout_seconds };
    let lead = format!("Raise the check's timeout to {timeout_seconds} s.");
    let fix = facts.set_check(lead, CheckFields::of_timing(wanted));
    Some(finding(facts, probe, message, fix).reason("timeout"))
}

/// A check that only connects does not notice a busy app.
fn check_and_probe<'a>(facts: &Facts<'_, 'a>) -> Option<(Timing, PodProbe<'a>)> {
    let prediction = facts.check_at_pods().filter(|it| it.is_created && it.check.path.is_some())?;
    facts.timeouts.unhealthy_threshold?;
    Some((prediction.check.timing, prediction.readiness?))
}

fn finding(facts: &Facts<'_, '_>, probe: PodProbe<'_>, message: String, fix: Fix) -> Finding {
    let fix = fix.caution("A pod that has really died is then dropped later.");
    let mut finding = RULE.finding(probe.spot(), message).fix(fix);

    let is_overloaded = |it: &&Symptom| matches!(it.sign, Sign::Flaps { outcome, .. } if outcome.is_server_failure());
    let flaps = facts.pods.iter().any(|pod| pod.symptoms.iter().any(is_overloaded));
    if flaps || facts.logged(Cause::CheckFlaps).is_some() {
        finding.message += ". The check is seen to change between pass and fail";
        finding.severity = Severity::Warning;
    }
    finding
}

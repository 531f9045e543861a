use super::shared::seen;
use crate::lb::{Description, PodRule, Rule};
use crate::model::intent::Intent;
use crate::model::observation::Outcome;
use crate::model::phrases::seconds;
use crate::model::probers::Prober;
use crate::model::stages::{Severity, Stage};
use crate::model::symptom::{Sign, Symptom};

pub static RULE: Rule = Rule {
    code: "slow-check",
    stage: Stage::HealthCheck,
    severity: Severity::Critical,
    summary: "the app answers the load balancer's check after its timeout",
    explanation: "The app logs a good status, but the checker had left by then. A check that GKE \
        copied from a probe has its `timeoutSeconds`, which is 1 by default.",
    fix: "Check a cheap path that waits for no database, and look for CPU throttling. Or raise \
        the check's timeout and interval together.",
    conditions: &[|facts| seen::failure(&RULE, facts)],
    on_pod: Some(PodRule { severity, describe }),
};

fn severity(sign: &Sign) -> Option<Severity> {
    matches!(sign, Sign::Late { .. }).then_some(Severity::Critical)
}

fn describe(symptom: &Symptom) -> Description {
    let Prober { label, title, .. } = symptom.checker();
    let (path, criteria) = (symptom.path_or_port(), &symptom.criteria);
    let by_default = if criteria.is_configured { "" } else { " by default" };
    let message = match (&symptom.sign, criteria.timeout) {
        (Sign::Late { outcome, took: Some(took) }, Some(timeout)) => format!(
            "{path} answers {outcome} after {:.1} s, and {label} waits only {}{by_default}",
            took.as_secs_f64(),
            seconds(timeout)
        ),
        (Sign::Late { outcome: Outcome::NoAnswer(_), .. }, Some(timeout)) => format!(
            "{path} gives no answer within the {} that {label} waits{by_default}",
            seconds(timeout)
        ),
        _ => format!("{label} leaves before {path} has answered: the app logs it as aborted"),
    };
    let headline = format!("this pod answers {title} too late");
    Description {
        reason: None,
        headline,
        message,
        advice: answer_faster(path),
        intent: Some(Intent::ChangeApp),
    }
}

pub fn answer_faster(path: &str) -> String {
    format!(
        "keep {path} cheap, so that it does not wait for a database or another service, and \
        look for restarts and CPU throttling."
    )
}

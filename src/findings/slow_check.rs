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
    explanation: "The app's log shows a good status, but the checker had left by then and counted a failure. It holds when the answer took longer than the timeout, or the app logged the request as aborted.\n\nThe timeout is the backend's own where probelens can read its settings. Otherwise it is the checker's default, such as 15 s for Google. A GKE check that was copied from a readiness probe has that probe's `timeoutSeconds`, which is 1 by default.",
    fix: "Check a cheap path that does not wait for a database or another service, and look for \
        CPU throttling. If the answer has to be slow, raise the check's timeout and its interval \
        together: the timeout may not exceed the interval.",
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

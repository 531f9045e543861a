use super::shared::seen;
use super::slow_check;
use crate::lb::{Description, PodRule, Rule};
use crate::model::intent::Intent;
use crate::model::observation::Outcome;
use crate::model::probers::Prober;
use crate::model::stages::{Severity, Stage};
use crate::model::symptom::{Sign, Symptom};

pub static RULE: Rule = Rule {
    code: "lb-flapping",
    stage: Stage::HealthCheck,
    severity: Severity::Warning,
    summary: "the load balancer's check keeps changing between pass and fail",
    explanation: "The pod drops in and out of rotation, and users see errors now and then. It \
        also holds where only some checkers fail, or one of the pods in a merged log.",
    fix: "Look for restarts and CPU throttling, and see `slow-check`. If only some checkers fail, \
        look for a list of allowed addresses, or a second load balancer.",
    conditions: &[|facts| {
        Some(
            seen::in_traffic(&RULE, facts)?
                .follows(seen::FAILURES)
                .follows([&super::strict_check::RULE]),
        )
    }],
    on_pod: Some(PodRule { severity, describe }),
};

fn severity(sign: &Sign) -> Option<Severity> {
    matches!(sign, Sign::Flaps { .. }).then_some(Severity::Warning)
}

fn describe(symptom: &Symptom) -> Description {
    let Prober { label, title, ranges, .. } = symptom.checker();
    let path = symptom.path_or_port();
    let mut message = format!("{label} on {path} keeps changing between pass and fail");
    let mut advice = slow_check::answer_faster(path);
    if let Sign::Flaps { outcome, source } = symptom.sign {
        message += &format!("; last failure: {outcome}");
        message.extend(source.map(|source| format!(", for {source}")));
        match outcome {
            Outcome::Status(401 | 403) if !ranges.is_empty() => {
                advice = format!(
                    "look for a list of allowed addresses that lacks some of the checkers. They \
                     come from {}.",
                    ranges.join(", ")
                )
            }
            Outcome::Status(429) => advice = format!("exempt {path} from the rate limit."),
            _ => {}
        }
    }
    let headline = format!("this pod passes {title} only some of the time");
    Description { reason: None, headline, message, advice, intent: Some(Intent::ChangeApp) }
}

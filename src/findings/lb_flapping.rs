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
    explanation: "There were three outages in five minutes, or four in thirty. A slow check gets \
        longer. An outage is one checker failing again within two checks, so lone failures do not \
        count, and nor does one outage with ragged edges. The pod drops in and out of rotation, \
        and users see errors now and then. It also holds when some of the checkers always fail \
        while the others pass, or when one check in eight fails for two minutes, as in a log that \
        merges several pods of which one fails.",
    fix: "Check a cheap path that does not wait for a database or another service, and look for restarts and CPU throttling. If the answers are only slow, raise the check's timeout and its interval together: the timeout may not exceed the interval.\n\nIf only some checkers fail, look for a list of allowed addresses, or for a second load balancer that checks another port.",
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

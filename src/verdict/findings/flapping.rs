//! `lb-flapping`.

use super::Rule;
use crate::model::findings::Step;
use crate::model::findings::traffic::LB_FLAPPING;
use crate::model::observation::Outcome;
use crate::verdict::evidence::Series;
use crate::verdict::judge::Situation;
use crate::verdict::words::{Advisor, path_of, say};

pub static RULE: Rule = Rule {
    kind: &LB_FLAPPING,
    divergence: None,
    holds: |check, situation| check.is_flapping(situation.rules.window),
    headline: |check| format!("this pod passes {check} only some of the time"),
    message,
    fix,
};

fn message(check: &Series, _: &Situation<'_>) -> String {
    let last = match check.last_failure {
        Some((outcome, Some(source))) => format!("; last failure: {outcome}, for {source}"),
        Some((outcome, None)) => format!("; last failure: {outcome}"),
        None => String::new(),
    };
    let (lb, path) = (check.prober.label, path_of(check));
    format!("{lb} on {path} keeps changing between pass and fail{last}")
}

fn fix(check: &Series, _: &Advisor<'_>) -> Vec<Step> {
    let (path, ranges) = (path_of(check), check.prober.ranges);
    vec![say(match check.last_failure {
        Some((Outcome::Status(401 | 403), _)) if !ranges.is_empty() => format!(
            "look for a list of allowed addresses that lacks some of the checkers. They come from {}.",
            ranges.join(", ")
        ),
        Some((Outcome::Status(429), _)) => format!("exempt {path} from the rate limit."),
        _ => LB_FLAPPING.remedy.to_owned(),
    })]
}

//! `lb-flapping`.

use crate::model::cause::TrafficCause;
use crate::model::findings::traffic::LB_FLAPPING;
use crate::model::intent::{AppChange, Intent};
use crate::model::observation::Outcome;
use crate::verdict::evidence::Series;
use crate::verdict::judgement::Fault;
use crate::verdict::situation::Situation;

pub fn fault<'a>(check: &'a Series, situation: &Situation<'a>) -> Option<Fault<'a>> {
    if !check.is_flapping(situation.config.window) {
        return None;
    }
    let (outcome, source) = check.last_failure?;
    let change = match outcome {
        Outcome::Status(401 | 403) if !check.prober.ranges.is_empty() => {
            AppChange::AdmitEveryChecker
        }
        Outcome::Status(429) => AppChange::SkipRateLimit,
        _ => AppChange::AnswerFaster,
    };
    let cause = TrafficCause::Flaps { outcome, source };
    Some(Fault::new(&LB_FLAPPING, check, cause, Intent::ChangeApp(change)))
}

//! `unready-but-lb-healthy`.

use jiff::SignedDuration;

use crate::model::cause::TrafficCause;
use crate::model::findings::traffic::UNREADY_BUT_LB_HEALTHY;
use crate::model::intent::{AppChange, CheckChange, Intent};
use crate::verdict::evidence::Series;
use crate::verdict::judgement::Fault;
use crate::verdict::situation::Situation;

/// Readiness fails first whenever a pod drains, so only a lasting failure counts.
const LASTING: SignedDuration = SignedDuration::from_mins(2);

/// The default `failureThreshold` of a probe.
const FAILURES_TO_BE_UNREADY: u64 = 3;

pub fn fault<'a>(check: &'a Series, situation: &Situation<'a>) -> Option<Fault<'a>> {
    let readiness = situation.readiness(Some(check))?;
    if check.passing() != Some(true) || readiness.is_ready {
        return None;
    }
    let probe = situation.probe_for(Some(check));
    let unready_until = match probe {
        Some(probe) if situation.pod.readiness.is_none() => {
            if probe.results.streak < FAILURES_TO_BE_UNREADY {
                return None;
            }
            probe.last_seen
        }
        _ => situation.now,
    };
    if unready_until.duration_since(readiness.since) <= LASTING {
        return None;
    }

    let failing_path = probe.and_then(|probe| probe.path.as_ref());
    let intent = match failing_path.or(situation.readiness_paths.first().copied()) {
        Some(path) if Some(path) != check.path.as_ref() => {
            Intent::SetCheck(CheckChange::of_path(path.clone()))
        }
        _ => Intent::ChangeApp(AppChange::Recover),
    };
    Some(Fault::new(&UNREADY_BUT_LB_HEALTHY, check, TrafficCause::PassesWhileUnready, intent))
}

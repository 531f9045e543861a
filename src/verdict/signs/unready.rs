//! A check that passes while readiness fails.

use jiff::SignedDuration;

use crate::model::symptom::Sign;
use crate::verdict::evidence::Series;
use crate::verdict::situation::Situation;

/// Readiness fails first whenever a pod drains, so only a lasting failure counts.
const LASTING: SignedDuration = SignedDuration::from_mins(2);

/// The default `failureThreshold` of a probe.
const FAILURES_TO_BE_UNREADY: u64 = 3;

pub fn sign(check: &Series, situation: &Situation<'_>) -> Option<Sign> {
    let readiness = situation.readiness(Some(check))?;
    if check.passing() != Some(true) || readiness.is_ready {
        return None;
    }
    let probe = situation.probe_for(Some(check));
    let unready_until = match probe {
        Some(probe) if situation.pod.readiness.is_none() => {
            if situation.end_of(probe).results.streak < FAILURES_TO_BE_UNREADY {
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
    let probed = failing_path.or(situation.readiness_paths.first().copied());
    Some(Sign::PassesWhileUnready { probed: probed.cloned() })
}

//! An app that has gone while the load balancer still uses its pod.

use crate::model::observation::{Outcome, Silence};
use crate::model::symptom::Sign;
use crate::verdict::evidence::Series;
use crate::verdict::rollout::ROLLOUT_STEP;
use crate::verdict::situation::Situation;

/// A load balancer checks only the pods that it may send to, so one refusal is enough. A pod that
/// has refused for long had no requests to lose.
pub fn sign(check: &Series, situation: &Situation<'_>) -> Option<Sign> {
    let is_refused = check.outcome == Outcome::NoAnswer(Silence::Refused);
    let is_new = situation.now.duration_since(check.results.steady_since) < ROLLOUT_STEP;
    (situation.pod.is_terminating && is_refused && is_new).then_some(Sign::RefusesWhileStopping)
}

//! A check that is down: it cannot connect, a good answer comes too late, or the answer is bad.

use super::path;
use crate::model::observation::{Clue, Outcome, Silence, Vantage};
use crate::model::symptom::{BadAnswer, NotListening, ProbeResult, Sign};
use crate::verdict::evidence::Series;
use crate::verdict::situation::Situation;

pub fn sign(check: &Series, situation: &Situation<'_>) -> Option<Sign> {
    if !situation.is_down(check) {
        return None;
    }
    if let Some(reason) = not_listening(check) {
        return Some(Sign::CannotConnect(reason));
    }
    let outcome = check.outcome;
    if check.is_late {
        let took =
            check.took.filter(|&took| check.criteria.timeout.is_some_and(|limit| took > limit));
        return Some(Sign::Late { outcome, took });
    }
    let probe = probe_result(check, situation);
    // With no sign that the pod is ready, a server's error says nothing against the path.
    let may_be_down = !probe.passes() && outcome.is_server_failure();
    let is_wrong_path = !may_be_down && path::is_wrong(check, situation);
    Some(Sign::BadAnswer(BadAnswer {
        outcome,
        clue: check.clue.clone(),
        may_be_accepted: check.criteria.may_pass(outcome),
        probe,
        better_path: is_wrong_path.then(|| path::better(check, situation)),
    }))
}

/// The proxy too refuses checks while its app is down, which is the app's failure.
fn not_listening(check: &Series) -> Option<NotListening> {
    match check.outcome {
        _ if check.clue == Some(Clue::LocalhostOnly) => Some(NotListening::LocalhostOnly),
        Outcome::NoAnswer(Silence::Dropped) => Some(NotListening::Dropped),
        Outcome::NoAnswer(Silence::Refused) if check.vantage == Vantage::Capture => {
            Some(NotListening::Refused)
        }
        _ => None,
    }
}

fn probe_result(check: &Series, situation: &Situation<'_>) -> ProbeResult {
    match situation.readiness(Some(check)) {
        None => return ProbeResult::NotSeen,
        Some(readiness) if !readiness.is_ready => return ProbeResult::Fails,
        Some(_) => {}
    }
    match situation.probe_for(Some(check)).filter(|probe| probe.path == check.path) {
        Some(probe) if probe.outcome == check.outcome => ProbeResult::AcceptsSameAnswer,
        Some(probe) => ProbeResult::Gets(probe.outcome),
        None => ProbeResult::PassesElsewhere,
    }
}

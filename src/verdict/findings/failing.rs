//! A check that is down.
//!
//! It is `not-listening` if it cannot connect, and `slow-check` if a good answer comes too late.
//! Otherwise it is `status-mismatch` if the pod is ready, and `lb-failing` if it is not.

use super::path;
use crate::model::cause::{NotListening, ProbeResult, TrafficCause, TrafficCaution};
use crate::model::findings::Severity;
use crate::model::findings::traffic::{LB_FAILING, NOT_LISTENING, SLOW_CHECK, STATUS_MISMATCH};
use crate::model::intent::{AppChange, Intent};
use crate::model::observation::{Clue, Outcome, Silence, Vantage};
use crate::verdict::evidence::Series;
use crate::verdict::judgement::Fault;
use crate::verdict::situation::Situation;

pub fn fault<'a>(check: &'a Series, situation: &Situation<'a>) -> Option<Fault<'a>> {
    if !situation.is_down(check) {
        return None;
    }
    if let Some(reason) = not_listening(check) {
        let change = match reason {
            NotListening::LocalhostOnly => AppChange::ListenEverywhere,
            NotListening::Refused | NotListening::Dropped => AppChange::Listen,
        };
        let cause = TrafficCause::NotListening(reason);
        return Some(Fault::new(&NOT_LISTENING, check, cause, Intent::ChangeApp(change)));
    }
    if check.is_late {
        let took = check.took.filter(|&took| check.rule.timeout.is_some_and(|limit| took > limit));
        let cause = TrafficCause::Slow { outcome: check.outcome, took };
        let intent = Intent::ChangeApp(AppChange::AnswerFaster);
        return Some(Fault::new(&SLOW_CHECK, check, cause, intent));
    }

    let probe = probe_result(check, situation);
    let is_ready = !matches!(probe, ProbeResult::NotSeen | ProbeResult::Fails);
    let (intent, cautions) = if !is_ready && check.is_server_failure() {
        (Intent::ChangeApp(AppChange::Recover), Vec::new())
    } else {
        cure(check, situation)
    };
    let kind = if is_ready { &STATUS_MISMATCH } else { &LB_FAILING };
    let cause = TrafficCause::Fails { outcome: check.outcome, clue: check.clue.clone(), probe };
    let severity =
        if check.rule.may_pass(check.outcome) { Severity::Warning } else { kind.severity };
    Some(Fault { severity, cautions, ..Fault::new(kind, check, cause, intent) })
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
        Some(probe) if probe.followed_redirect() => ProbeResult::FollowsRedirect,
        Some(probe) => ProbeResult::Gets(probe.outcome),
        None => ProbeResult::PassesElsewhere,
    }
}

fn cure(check: &Series, situation: &Situation<'_>) -> (Intent, Vec<TrafficCaution>) {
    let is_on_readiness_path = situation.is_on_readiness_path(check);
    let probe = situation.probe_for(Some(check));
    let is_treated_apart = is_on_readiness_path
        && probe.is_some_and(|probe| path::would_pass(check, probe) == Some(true));

    let change = match (check.outcome, &check.clue) {
        (Outcome::NoAnswer(Silence::NotHttp), _) => return (Intent::CheckHttpPort, Vec::new()),
        (_, Some(Clue::HostRefused)) => AppChange::AllowHost,
        (Outcome::NoAnswer(Silence::Refused), _) => AppChange::Recover,
        _ if path::is_wrong(check, situation) => {
            return path::move_to_readiness(check, situation);
        }
        (Outcome::Status(400 | 421), _) if is_treated_apart => AppChange::AllowHost,
        (_, Some(Clue::RedirectToHttps)) => AppChange::SkipHttpsRedirect,
        _ if check.is_server_failure() => AppChange::Recover,
        _ if is_treated_apart => AppChange::TreatCheckersAlike,
        _ => AppChange::AnswerWithSuccess,
    };
    (Intent::ChangeApp(change), Vec::new())
}

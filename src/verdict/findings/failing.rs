//! A check that fails: `status-mismatch` if the pod is ready, and otherwise `lb-failing`.

use super::path;
use crate::model::cause::{Cause, Caution, ProbeResult};
use crate::model::findings::traffic::{LB_FAILING, STATUS_MISMATCH};
use crate::model::intent::{AppChange, Intent};
use crate::model::observation::{Clue, Outcome, Silence};
use crate::verdict::evidence::Series;
use crate::verdict::judge::Situation;
use crate::verdict::judgement::Fault;

pub fn fault<'a>(check: &'a Series, situation: &Situation<'a>) -> Option<Fault<'a>> {
    if !situation.is_down(check) {
        return None;
    }
    let probe = probe_result(check, situation);
    let is_ready = !matches!(probe, ProbeResult::NotSeen | ProbeResult::Fails);
    let (intent, cautions) = if !is_ready && check.is_server_failure() {
        (Intent::ChangeApp(AppChange::Recover), Vec::new())
    } else {
        cure(check, situation)
    };
    let kind = if is_ready { &STATUS_MISMATCH } else { &LB_FAILING };
    let cause = Cause::Fails { outcome: check.outcome, clue: check.clue.clone(), probe };
    Some(Fault { cautions, ..Fault::new(kind, check, cause, intent) })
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

fn cure(check: &Series, situation: &Situation<'_>) -> (Intent, Vec<Caution>) {
    let is_on_readiness_path =
        check.path.as_ref().is_some_and(|path| situation.readiness_paths.contains(&path));
    let probe = situation.probe_for(Some(check));
    let is_treated_apart = is_on_readiness_path
        && probe.is_some_and(|probe| path::would_pass(check, probe) == Some(true));

    let change = match (check.outcome, &check.clue) {
        (Outcome::NoAnswer(Silence::NotHttp), _) => return (Intent::CheckHttpPort, Vec::new()),
        (_, Some(Clue::HostRefused)) => AppChange::AllowHost,
        (Outcome::NoAnswer(Silence::Refused), _) => AppChange::Recover,
        _ if check.path.is_some() && !is_on_readiness_path => {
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

//! Turns the changes that made a check pass into a fix.

use super::Advice;
use crate::lb::Case;
use crate::lb::fixes::{self, Caution, Remedy};
use crate::model::intent::{AppChange, CheckChange, Intent, PathChoice, Timing};
use crate::model::observation::{Clue, Mismatch, Outcome, RequestPath};
use crate::model::probing::{Answer, Failure, Purpose, Question, Solution, Transcript, Variation};
use crate::model::protocol::Protocol;

pub fn of_failure(
    case: &Case<'_, '_>,
    asked: &Transcript,
    answer: &Answer,
    failure: &Failure,
) -> Remedy {
    let inquiry = &asked.inquiry;
    // Users' requests go to the serving port too, so a check that passed elsewhere would hide that.
    if answer.was_refused() && case.prediction.checks_serving_port() {
        let remedy = change_app(case, asked, AppChange::Listen);
        let other_port = inquiry.check.with(&failure.cause).port;
        let is_other = other_port != inquiry.check.port;
        return if is_other { remedy.then(Advice::OtherPortAnswers(other_port)) } else { remedy };
    }
    let app_change = app_change(asked, answer, failure);
    let Some(found) = &failure.solution else {
        return without_solution(case, asked, failure, app_change);
    };

    let remedy = change_check(case, asked, found);
    // The check leaves the readiness path, or waits longer, only because the app falls short.
    let is_workaround = (found.is_guess && inquiry.probe.as_ref().is_some_and(|it| it.is_get()))
        || app_change == AppChange::AnswerFaster;
    if is_workaround { remedy.and(or_change_app(case, asked, app_change)) } else { remedy }
}

/// Changes the check as far as a manifest can, and leaves the rest to the app.
fn without_solution(
    case: &Case<'_, '_>,
    asked: &Transcript,
    failure: &Failure,
    app_change: AppChange,
) -> Remedy {
    let inquiry = &asked.inquiry;
    let can_make = |change: &Variation| inquiry.can_make(change);
    let mut changes: Vec<_> =
        failure.cause.iter().filter(|change| can_make(change)).cloned().collect();
    if changes.is_empty() {
        changes.extend(failure.spoken.map(Variation::Protocol).filter(can_make));
    }
    let question = inquiry.check.with(&changes);
    let remedy = change_check(case, asked, &Solution::of(changes));
    // Nobody chose `/`, so another path is a better cure than a change to what `/` answers.
    let is_default_path = inquiry.probe.is_none() && inquiry.check.target == "/";
    if is_default_path && app_change == AppChange::AnswerWithSuccess {
        return remedy.and(case.aim_at_readiness());
    }
    remedy.and(advise_app(case, asked, app_change, question, false))
}

/// What the app must change for the check to pass as it is.
pub fn change_app(case: &Case<'_, '_>, asked: &Transcript, change: AppChange) -> Remedy {
    advise_app(case, asked, change, asked.inquiry.check.clone(), false)
}

/// What the app could change, so that the check needs no workaround.
fn or_change_app(case: &Case<'_, '_>, asked: &Transcript, change: AppChange) -> Remedy {
    let mut question = asked.inquiry.check.clone();
    if let Some(probe) = &asked.inquiry.probe
        && probe.is_get()
        && change != AppChange::AnswerFaster
    {
        question.target.clone_from(&probe.target);
    }
    advise_app(case, asked, change, question, true)
}

fn advise_app(
    case: &Case<'_, '_>,
    asked: &Transcript,
    change: AppChange,
    question: Question,
    is_alternative: bool,
) -> Remedy {
    let is_down = change == AppChange::Recover;
    let remedy = case.remedy(Intent::ChangeApp(change.clone()));
    let remedy = remedy.then(Advice::ChangeApp { change, question, is_alternative });
    if !is_down {
        return remedy;
    }
    let describe = ["describe", "pod", &asked.inquiry.pod];
    remedy.then(fixes::Advice::kubectl(&case.target.service.object, &describe))
}

/// What the app would have to change for the check to pass on the readiness path.
fn app_change(asked: &Transcript, answer: &Answer, failure: &Failure) -> AppChange {
    let has = |is_it: fn(&Variation) -> bool| failure.cause.iter().any(is_it);
    let mut answers = asked.exchanges.iter().filter(|it| it.attempt.purpose != Purpose::Probe);
    let wants_https =
        answers.any(|it| it.answer().is_some_and(|it| it.clue == Some(Clue::RedirectToHttps)));
    if asked.inquiry.check.accepts(answer) || (answer.timed_out() && failure.spoken.is_none()) {
        AppChange::AnswerFaster
    } else if failure.app_fails {
        AppChange::Recover
    } else if has(|it| matches!(it, Variation::Host(_))) || answer.clue == Some(Clue::HostRefused) {
        AppChange::AllowHost
    } else if wants_https {
        AppChange::SkipHttpsRedirect
    } else if has(|it| matches!(it, Variation::Header(_))) {
        AppChange::TreatCheckersAlike
    } else if answer.outcome == Outcome::Protocol(Mismatch::NoHttp2) {
        AppChange::OfferHttp2
    } else if answer.outcome == Outcome::Status(429) {
        AppChange::SkipRateLimit
    } else {
        AppChange::AnswerWithSuccess
    }
}

fn change_check(case: &Case<'_, '_>, asked: &Transcript, found: &Solution) -> Remedy {
    if found.changes.is_empty() {
        return Remedy::default();
    }
    let after = asked.inquiry.check.with(&found.changes);
    let mut remedy = Remedy::of(Advice::ChangeCheck {
        changes: found.changes.clone(),
        is_guess: found.is_guess,
        answers_any_path: found.answers_any_path,
    });
    let mut change = as_check_change(case, &found.changes, after.protocol);
    if let Some(PathChoice::Known(path)) = &change.path
        && after.target.contains('?')
    {
        remedy = remedy.caution(Caution::QueryIsLeftOut { path: path.clone() });
    }

    // Users' requests go to the serving port too, so they need the same protocol.
    let is_serving = Some(after.port) == case.target.serving_port();
    if after.is_get()
        && is_serving
        && change.protocol.is_some()
        && case.prediction.traffic_protocol != after.protocol
    {
        remedy = remedy.and(case.model.set_traffic_protocol(after.protocol));
        remedy.intents.push(Intent::SpeakTls(after.uses_tls()));
        let is_type_set = case.prediction.overrides().is_some_and(|set| set.protocol.is_some());
        if case.info.check_follows_traffic && !is_type_set {
            change.protocol = None;
        }
    }
    if change == CheckChange::default() { remedy } else { remedy.and(case.set_check(change)) }
}

/// `protocol` is the check's own once it has been changed.
fn as_check_change(
    case: &Case<'_, '_>,
    variations: &[Variation],
    protocol: Protocol,
) -> CheckChange {
    let mut change = CheckChange::default();
    for variation in variations {
        match variation {
            Variation::Path(service) if protocol == Protocol::Grpc => {
                change.grpc_service = Some(service.clone())
            }
            Variation::Path(target) => {
                change.path = Some(PathChoice::Known(RequestPath::new(target)))
            }
            Variation::Port(port) => change.port = Some(case.port_choice(*port)),
            Variation::Protocol(protocol) => change.protocol = Some(*protocol),
            Variation::Host(host) => change.host = Some(host.clone()),
            Variation::Timeout(timeout) => {
                let timeout_seconds = i64::try_from(timeout.as_secs()).unwrap_or(i64::MAX);
                let interval_seconds =
                    case.prediction.check.timing.interval_seconds.max(timeout_seconds);
                change.timing = Some(Timing { interval_seconds, timeout_seconds });
            }
            Variation::Header(_) => {}
        }
    }
    change
}

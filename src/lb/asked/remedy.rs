//! Turns the changes that made a check pass into a fix.

use super::Advice;
use crate::lb::Case;
use crate::lb::fixes::{self, Caution, Remedy};
use crate::model::intent::{AppChange, CheckChange, Intent, PathChoice, Timing};
use crate::model::observation::{Clue, Mismatch, Outcome, RequestPath};
use crate::model::probing::{self, Answer, Failure, Purpose, Transcript, Variation};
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
        let remedy = change_app(case, asked, AppChange::Listen, false);
        let other_port = inquiry.check.with(&failure.cause).port;
        let is_other = other_port != inquiry.check.port;
        return if is_other { remedy.then(Advice::OtherPortAnswers(other_port)) } else { remedy };
    }
    let app_change = app_change(asked, answer, failure);
    let Some(found) = &failure.remedy else {
        let mut changes: Vec<_> =
            failure.cause.iter().filter(|it| inquiry.can_make(it)).cloned().collect();
        if changes.is_empty() {
            let spoken = failure.spoken.map(Variation::Protocol);
            changes.extend(spoken.filter(|change| inquiry.can_make(change)));
        }
        let part = probing::Remedy { changes, is_guess: false, answers_any_path: false };
        let mut remedy = change_check(case, asked, &part);
        if inquiry.probe.is_none()
            && inquiry.check.target == "/"
            && app_change == AppChange::AnswerWithSuccess
        {
            return remedy.and(case.aim_at_readiness());
        }
        let question = inquiry.check.with(&part.changes);
        remedy.intents.push(Intent::ChangeApp(app_change.clone()));
        return remedy.and(look_at_app(case, asked, app_change, question, false));
    };

    let remedy = change_check(case, asked, found);
    // The check leaves the readiness path, or waits longer, only because the app falls short.
    let is_workaround = (found.is_guess && inquiry.probe.as_ref().is_some_and(|it| it.is_get()))
        || app_change == AppChange::AnswerFaster;
    if is_workaround { remedy.and(change_app(case, asked, app_change, true)) } else { remedy }
}

pub fn change_app(
    case: &Case<'_, '_>,
    asked: &Transcript,
    change: AppChange,
    is_alternative: bool,
) -> Remedy {
    let mut question = asked.inquiry.check.clone();
    if let Some(probe) =
        asked.inquiry.probe.as_ref().filter(|probe| is_alternative && probe.is_get())
        && change != AppChange::AnswerFaster
    {
        question.target.clone_from(&probe.target);
    }
    case.remedy(Intent::ChangeApp(change.clone())).and(look_at_app(
        case,
        asked,
        change,
        question,
        is_alternative,
    ))
}

fn look_at_app(
    case: &Case<'_, '_>,
    asked: &Transcript,
    change: AppChange,
    question: probing::Question,
    is_alternative: bool,
) -> Remedy {
    let is_down = change == AppChange::Recover;
    let remedy = Remedy::of(Advice::ChangeApp { change, question, is_alternative });
    let describe = ["describe", "pod", &asked.inquiry.pod];
    if is_down {
        remedy.then(fixes::Advice::kubectl(&case.target.service.object, &describe))
    } else {
        remedy
    }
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

fn change_check(case: &Case<'_, '_>, asked: &Transcript, found: &probing::Remedy) -> Remedy {
    if found.changes.is_empty() {
        return Remedy::default();
    }
    let before = &asked.inquiry.check;
    let after = before.with(&found.changes);
    let mut remedy = Remedy::of(Advice::ChangeCheck {
        changes: found.changes.clone(),
        is_guess: found.is_guess,
        answers_any_path: found.answers_any_path,
    });
    let mut change = CheckChange::default();
    for one in &found.changes {
        match one {
            Variation::Path(service) if after.protocol == Protocol::Grpc => {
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
    if let Some(PathChoice::Known(path)) = &change.path
        && after.target.contains('?')
    {
        remedy = remedy.caution(Caution::QueryIsLeftOut { path: path.clone() });
    }

    // What the serving port speaks to the check, it speaks to users' requests too.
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

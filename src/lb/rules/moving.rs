//! Just after a fix, traffic and the controller's report still show the old check. That is no reason
//! to ask for the fix again.

use jiff::{SignedDuration, Timestamp};

use crate::lb::cause::{Shared, WhyStale};
use crate::lb::fixes::{Advice, Remedy};
use crate::lb::{Case, Cause, Origin, Problem, REPORTED_HEALTH_LAG};
use crate::model::findings::Severity;
use crate::model::intent::{Intent, PathChoice};
use crate::model::observation::RequestPath;

/// How long a controller is given to take up a change to its settings.
const SYNC_TIME: SignedDuration = SignedDuration::from_mins(5);

pub fn settle(problems: &mut Vec<Problem>, case: &Case<'_, '_>) {
    let check = &case.prediction.check;
    let (Origin::Settings, Some(settings), Some(to)) =
        (check.origin, &case.prediction.settings, &check.path)
    else {
        return;
    };
    let on_other_paths = case.subject.seen_checks().filter_map(|row| row.path.as_ref());
    let Some(from) = on_other_paths
        .filter(|path| *path != to && !case.is_another_backends(path))
        .max_by_key(|path| last_seen(case, path))
    else {
        return;
    };

    let is_about_old_path = |problem: &Problem| match &problem.cause {
        Cause::InTraffic { diagnosis, .. } => diagnosis.lb_path.as_ref() == Some(from),
        _ => false,
    };
    let has_arrived = has_moved(case, from, to);
    let is_too_early = last_seen(case, to).is_none()
        && age_of_settings(case, last_seen(case, from)).is_some_and(|age| age < SYNC_TIME);
    if has_arrived {
        problems.retain(|problem| !is_about_old_path(problem));
    } else {
        for problem in problems.iter_mut().filter(|problem| is_about_old_path(problem)) {
            if asks_for(&problem.remedy, to) {
                let cautions = std::mem::take(&mut problem.remedy.cautions);
                problem.remedy =
                    Remedy { cautions, ..Remedy::of(Advice::IsSetAlready { path: to.clone() }) };
            }
        }
    }

    if has_arrived || is_too_early {
        problems.retain(|problem| {
            !matches!(problem.cause, Cause::Shared(Shared::Stale { why: WhyStale::NotSynced, .. }))
        });
        let cause = Shared::Moving { from: from.clone(), to: to.clone(), has_arrived };
        let problem = Problem::new(cause, &settings.object, settings.overrides.lines.path);
        problems.push(problem.severity(Severity::Info));
    }
}

/// Whether new settings give a check that the pods pass, and no newer evidence shows a failure.
pub fn is_report_older_than_fix(case: &Case<'_, '_>) -> bool {
    let subject = &case.subject;
    age_of_settings(case, subject.topology.store.read_at)
        .is_some_and(|age| age < REPORTED_HEALTH_LAG)
        && subject.passes_when_asked()
        && subject.observed.cloud.is_none()
        && subject.seen_checks().next().is_none()
}

/// Whether the new path passes, and the old one has missed its turn.
fn has_moved(case: &Case<'_, '_>, from: &RequestPath, to: &RequestPath) -> bool {
    let mut on_new_path = case.subject.seen_checks().filter(|row| row.path.as_ref() == Some(to));
    let interval = SignedDuration::from_secs(case.prediction.check.timing.interval_seconds);
    let times = last_seen(case, from).zip(last_seen(case, to));
    times.is_some_and(|(old, new)| new.duration_since(old) > interval)
        && on_new_path.all(|row| row.passing == Some(true))
}

fn last_seen(case: &Case<'_, '_>, path: &RequestPath) -> Option<Timestamp> {
    let rows = case.subject.seen_checks().filter(|row| row.path.as_ref() == Some(path));
    rows.filter_map(|row| row.last_seen).max()
}

fn age_of_settings(case: &Case<'_, '_>, at: Option<Timestamp>) -> Option<SignedDuration> {
    Some(at?.duration_since(case.prediction.settings.as_ref()?.object.last_written()?))
}

fn asks_for(remedy: &Remedy, path: &RequestPath) -> bool {
    let wanted = Some(PathChoice::Known(path.clone()));
    remedy.intents.iter().any(|intent| {
        matches!(intent, Intent::SetCheck(change) if change.path == wanted && change.port.is_none())
    })
}

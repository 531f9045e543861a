//! Compares the predicted check with the one that the traffic or the cloud shows.

use crate::lb::cause::{Difference, Shared, WhyStale};
use crate::lb::fixes::{Advice, Remedy};
use crate::lb::{Case, LiveCheck, Origin, Problem, TargetMode};
use crate::model::intent::CheckChange;
use crate::model::observation::RequestPath;

pub fn problem(case: &Case<'_, '_>) -> Option<Problem> {
    let prediction = case.prediction;
    let origin = prediction.check.origin;
    if !prediction.is_created || origin == Origin::Unknown {
        return None;
    }
    let predicted = prediction.check.path.as_ref()?;
    let live_check = case.subject.observed.live_check.as_ref();
    let actual = match live_check {
        Some(live) => match live.path.as_ref().filter(|actual| *actual != predicted) {
            Some(actual) => actual,
            None => return Some(not_synced(case, other_difference(case, live)?)),
        },
        None => path_in_traffic(case, predicted)?,
    };

    let difference = Difference::Path {
        predicted: predicted.clone(),
        actual: actual.clone(),
        is_from_logs: live_check.is_none(),
    };
    Some(match (origin, prediction.copied_probe()) {
        (Origin::ReadinessProbe, Some(probed)) => {
            let cause = Shared::Stale { difference, why: WhyStale::OlderThanProbe };
            Problem::new(cause, &probed.pod.object, probed.probe.line).fix(case.aim_at(probed))
        }
        (Origin::Default, _) => {
            let cause = Shared::Stale { difference, why: WhyStale::SetElsewhere };
            Problem::new(cause, &case.target.service.object, case.target.port.line)
                .fix(keep_or_replace(case, actual))
        }
        _ => not_synced(case, difference),
    })
}

fn path_in_traffic<'s>(case: &Case<'s, '_>, predicted: &RequestPath) -> Option<&'s RequestPath> {
    let seen = || case.subject.seen_checks().filter_map(|row| row.path.as_ref());
    if seen().any(|path| path == predicted) {
        return None;
    }
    seen().find(|path| !case.is_another_backends(path))
}

fn other_difference(case: &Case<'_, '_>, live: &LiveCheck) -> Option<Difference> {
    let check = &case.prediction.check;
    if let Some(actual) = live.protocol.filter(|&protocol| protocol != check.protocol) {
        return Some(Difference::Protocol { predicted: check.protocol, actual });
    }
    // A check through nodes always names its nodePort.
    let is_comparable = check.port.is_some() || case.prediction.mode == TargetMode::Pods;
    let predicted = check.port.or(case.target.serving_port())?;
    let actual = live.fixed_port.or(case.target.serving_port())?;
    (is_comparable && predicted != actual).then_some(Difference::Port { predicted, actual })
}

/// The controller does keep these settings up to date, so something has stopped it.
fn not_synced(case: &Case<'_, '_>, difference: Difference) -> Problem {
    let (object, line) = match &case.prediction.settings {
        Some(settings) => (&settings.object, settings.overrides.lines.path),
        None => (&case.target.service.object, case.target.port.line),
    };
    let describe = case.subject.backend.frontends().next().map(|frontend| {
        let object = &frontend.object;
        Remedy::of(Advice::kubectl(
            object,
            &["describe", &object.kind.to_lowercase(), &object.name.name],
        ))
    });
    Problem::new(Shared::Stale { difference, why: WhyStale::NotSynced }, object, line)
        .fix(describe.unwrap_or_default())
}

/// With no probe to follow, a path that is not known to fail is worth keeping.
fn keep_or_replace(case: &Case<'_, '_>, present: &RequestPath) -> Remedy {
    if case.prediction.readiness_path().is_some() || case.is_known_to_fail() {
        return case.aim_at_readiness();
    }
    Remedy::of(Advice::KeepPath { path: present.clone() })
        .and(case.set_check(CheckChange::of_path(present.clone())))
}

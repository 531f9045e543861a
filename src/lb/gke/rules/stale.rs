//! Compares the predicted check with the one that the logs or gcloud show.

use super::Case;
use crate::lb::gke::backend::Mode;
use crate::lb::gke::fixes::Remedy;
use crate::lb::gke::fixes::aim::{aim_at, aim_at_readiness};
use crate::lb::gke::fixes::check::set_path;
use crate::lb::gke::objects::LiveCheck;
use crate::lb::gke::prediction::{Check, Origin};
use crate::lb::gke::problem::Problem;
use crate::model::findings::config::STALE_CHECK;
use crate::model::observation::RequestPath;

pub fn problem(case: &Case<'_>) -> Option<Problem> {
    let check = case.backend.check().filter(|check| check.origin != Origin::Unknown)?;
    let (backend, path) = (case.resolved, check.path.as_ref()?);
    let (actual, witness) = match &case.backend.live_check {
        Some(live) => match live.path.as_ref().filter(|actual| *actual != path) {
            Some(actual) => (actual, "the live check asks"),
            None => {
                return other_difference(case, &check, live).map(|words| not_synced(case, &words));
            }
        },
        None => (path_in_logs(case, path)?, "the logs show Google asking"),
    };
    let words = format!("the manifests predict a check on {path}, but {witness} for {actual}");
    Some(match (check.origin, backend.adopted()) {
        (Origin::ReadinessProbe, Some(probed)) => {
            let message = format!("{words}. The check is older than the probe, and kept its path");
            Problem::new(&STALE_CHECK, &probed.workload.object, probed.probe.line, message)
                .fix(aim_at(backend, probed))
        }
        (Origin::Default, _) => {
            let message = format!(
                "{words}. That was set earlier or by hand, and would be lost if the check were made again"
            );
            Problem::new(&STALE_CHECK, &backend.service.object, backend.port.line, message)
                .fix(pin(case, actual))
        }
        _ => not_synced(case, &words),
    })
}

fn path_in_logs<'a>(case: &Case<'a>, predicted: &RequestPath) -> Option<&'a RequestPath> {
    let seen = || case.backend.seen_checks().filter_map(|row| row.path.as_ref());
    seen()
        .find(|path| !case.is_another_backends(path))
        .filter(|_| seen().all(|path| path != predicted))
}

fn other_difference(case: &Case<'_>, check: &Check, live: &LiveCheck) -> Option<String> {
    if let Some(protocol) = live.protocol.filter(|&protocol| protocol != check.protocol) {
        return Some(format!(
            "the manifests predict a check over {}, but the live check uses {protocol}",
            check.protocol
        ));
    }
    // An instance group's check always names its nodePort.
    let is_comparable = check.port.is_some() || case.resolved.mode == Mode::Neg;
    let or_serving = |port: Option<u16>| port.or(case.resolved.serving_port());
    let (predicted, actual) = or_serving(check.port).zip(or_serving(live.fixed_port))?;
    (is_comparable && predicted != actual)
        .then(|| format!("the manifests predict a check on port {predicted}, but the live check asks port {actual}"))
}

/// GKE does keep these settings up to date, so something has stopped it.
fn not_synced(case: &Case<'_>, words: &str) -> Problem {
    let backend = case.resolved;
    let (object, line) = match backend.settings() {
        Some(settings) => (&settings.object, settings.overrides.lines.path),
        None => (&backend.service.object, backend.port.line),
    };
    let advice = "Apply the manifests, and give GKE a few minutes. If that is done, look for an error that stops its sync:";
    let remedy =
        case.backend.uses.iter().take(1).fold(Remedy::say(advice), |remedy, (frontend, _)| {
            let object = &frontend.object;
            remedy.then_run(
                case.context
                    .kubectl
                    .command(object, &["describe", &object.kind.to_lowercase(), &object.name.name]),
            )
        });
    Problem::new(
        &STALE_CHECK,
        object,
        line,
        format!("{words}. GKE has not taken up these settings"),
    )
    .fix(remedy)
}

/// With no probe to follow, a path that is not known to fail is worth keeping.
fn pin(case: &Case<'_>, present: &RequestPath) -> Remedy {
    let backend = case.resolved;
    if backend.readiness_path().is_some() || case.is_known_to_fail() {
        return aim_at_readiness(backend);
    }
    Remedy::say(format!("Write {present} down in a {}.", backend.settings_kind()))
        .and(set_path(backend, present.as_str()))
}

//! A check on another path than readiness, and the choice of a better one.

use crate::model::observation::{Outcome, RequestPath};
use crate::model::symptom::{BetterPath, Sign};
use crate::verdict::evidence::{Series, has_proxy_name};
use crate::verdict::situation::Situation;

/// Parts of the paths of other probes, and of pages that a probe is redirected to.
const NOT_READINESS: [&str; 6] = ["live", "start", "login", "signin", "sign_in", "auth"];

pub fn sign(check: &Series, situation: &Situation<'_>) -> Option<Sign> {
    if situation.is_on_readiness_path(check) {
        return in_other_container(check, situation);
    }
    let is_shown = !situation.readiness_paths.is_empty() && is_wrong(check, situation);
    is_shown.then(|| Sign::OtherPath(better(check, situation)))
}

/// Whether a check is shown to ask for a path that is not readiness's. A log may be too short or
/// too thin to show every probe, and then it takes an answer that only a wrong request gets.
pub fn is_wrong(check: &Series, situation: &Situation<'_>) -> bool {
    let is_rejected =
        check.criteria.passes(check.outcome) == Some(false) && !check.outcome.is_server_failure();
    check.path.is_some()
        && !situation.is_on_readiness_path(check)
        && (is_rejected || situation.knows_readiness_paths())
}

/// A check that asks one container for a path that is probed only in another.
fn in_other_container(check: &Series, situation: &Situation<'_>) -> Option<Sign> {
    let container = check.endpoint.container.as_ref()?;
    let is_here = |series: &Series| series.endpoint.container.as_ref() == Some(container);
    let probes = || situation.kubelet.iter().filter(|it| situation.is_on_readiness_path(it));
    let owners = || probes().filter(|probe| probe.path == check.path);
    // A container in front passes the check on, and the one behind it then logs it too.
    let is_passed_on = || {
        let mut same_checks = situation.series.all().filter(|other| other.prober == check.prober);
        same_checks.any(|other| other.path == check.path && !is_here(other))
    };
    if owners().next().is_none()
        || owners().any(|probe| is_here(probe) || probe.endpoint.container.is_none())
        || !situation.shows_every_probe()
        || has_proxy_name(check)
        || is_passed_on()
    {
        return None;
    }
    let own_paths = probes().filter(|probe| is_here(probe)).filter_map(|probe| probe.path.as_ref());
    let probed = own_paths.min_by_key(|path| is_named_otherwise(path))?;
    Some(Sign::OtherContainer { container: container.clone(), probed: probed.clone() })
}

/// The readiness path, and what would keep the check from passing there.
pub fn better(check: &Series, situation: &Situation<'_>) -> BetterPath {
    // In a short log, the liveness probe may be the only one that shows.
    let is_credible =
        |path: &&RequestPath| situation.knows_readiness_paths() || !is_named_otherwise(path);
    let path = best_path(check, situation).filter(is_credible);
    let probe = path.and_then(|path| probe_on(path, situation));
    BetterPath {
        path: path.cloned(),
        fails_with: probe.filter(|probe| would_fail(check, probe)).map(|probe| probe.outcome),
        other_port: probe
            .and_then(|probe| probe.endpoint.port)
            .filter(|&port| Some(port) != check.endpoint.port),
        may_refuse_host: matches!(check.outcome, Outcome::Status(400 | 421)),
    }
}

/// Whether the check would fail where this probe asks.
fn would_fail(check: &Series, probe: &Series) -> bool {
    check.criteria.passes(probe.outcome) == Some(false)
}

/// Among several paths, one that is named like readiness, and then one that would pass.
fn best_path<'a>(check: &Series, situation: &Situation<'a>) -> Option<&'a RequestPath> {
    if let [only] = situation.readiness_paths[..] {
        return Some(only);
    }
    situation.readiness_paths.iter().copied().min_by_key(|path| {
        let probe = probe_on(path, situation);
        let would_fail = probe.is_some_and(|probe| would_fail(check, probe));
        let is_named_ready = path.as_str().to_ascii_lowercase().contains("read");
        (!is_named_ready, is_named_otherwise(path), would_fail)
    })
}

/// Whether a path's name suggests that it is not the readiness probe's.
pub fn is_named_otherwise(path: &RequestPath) -> bool {
    let name = path.as_str().to_ascii_lowercase();
    NOT_READINESS.iter().any(|word| name.contains(word))
}

fn probe_on<'a>(path: &RequestPath, situation: &Situation<'a>) -> Option<&'a Series> {
    situation.kubelet.iter().copied().find(|probe| probe.path.as_ref() == Some(path))
}

//! `path-mismatch`, and the choice of a better path for a check.

use crate::model::cause::{Cause, Caution};
use crate::model::findings::traffic::PATH_MISMATCH;
use crate::model::intent::{CheckChange, Intent};
use crate::model::observation::RequestPath;
use crate::verdict::evidence::Series;
use crate::verdict::judge::Situation;
use crate::verdict::judgement::Fault;

/// Parts of the paths of other probes, and of pages that a probe is redirected to.
const NOT_READINESS: [&str; 6] = ["live", "start", "login", "signin", "sign_in", "auth"];

pub fn fault<'a>(check: &'a Series, situation: &Situation<'a>) -> Option<Fault<'a>> {
    let probed = &situation.readiness_paths;
    if probed.is_empty() || probed.contains(&check.path.as_ref()?) {
        return None;
    }
    let (intent, cautions) = move_to_readiness(check, situation);
    Some(Fault { cautions, ..Fault::new(&PATH_MISMATCH, check, Cause::OtherPath, intent) })
}

/// Points the check at the readiness path, and says what would keep it from passing there.
pub fn move_to_readiness(check: &Series, situation: &Situation<'_>) -> (Intent, Vec<Caution>) {
    let Some(path) = best_path(check, situation) else {
        return (Intent::SetCheck(CheckChange::of_unknown_path()), Vec::new());
    };
    let mut cautions = Vec::new();
    if let Some(probe) = probe_on(path, situation) {
        if probe.followed_redirect() {
            cautions.push(Caution::PathRedirects);
        } else if would_pass(check, probe) == Some(false) {
            cautions.push(Caution::PathFails(probe.outcome));
        }
        if let Some((probed, checked)) = probe.endpoint.port.zip(check.endpoint.port)
            && probed != checked
        {
            cautions.push(Caution::OtherPort { probed, checked });
        }
    }
    (Intent::SetCheck(CheckChange::of_path(path.clone())), cautions)
}

/// Whether the check would pass where this probe asks.
pub fn would_pass(check: &Series, probe: &Series) -> Option<bool> {
    check.prober.passes(probe.outcome).map(|passes| passes && !probe.followed_redirect())
}

/// Among several paths, one that is named like readiness, and then one that would pass.
fn best_path<'a>(check: &Series, situation: &Situation<'a>) -> Option<&'a RequestPath> {
    situation.readiness_paths.iter().copied().min_by_key(|path| {
        let probe = probe_on(path, situation);
        let would_fail = probe.is_some_and(|probe| would_pass(check, probe) == Some(false));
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

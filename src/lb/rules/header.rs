//! A header that only the probe sends. Someone added it because the app fails without.

use crate::lb::cause::Shared;
use crate::lb::{Case, Origin, Probed, Problem};
use crate::model::findings::Severity;

/// The headers by which apps commonly refuse or redirect a request.
const DECISIVE: [&str; 8] = [
    "host",
    "x-forwarded-proto",
    "x-forwarded-scheme",
    "x-forwarded-ssl",
    "x-forwarded-host",
    "forwarded",
    "authorization",
    "cookie",
];

pub fn problem(case: &Case<'_, '_>) -> Option<Problem> {
    let prediction = case.prediction;
    let check = &prediction.check;
    if check.path.is_none() || !case.model.checks_pods() || case.is_known_to_pass() {
        return None;
    }
    // A check on another path is about to be pointed at the readiness probe's.
    let same = case
        .target
        .probes()
        .find(|probed| probed.http().is_some() && prediction.asks_same_as(*probed));
    let probed = same.or(prediction.readiness)?;
    let host = probed.http()?.host_header();
    let gets_host_by_fix = same.is_none() && case.info.can_set_host;
    let names = probed.headers_beyond(check.host.as_deref().or(host.filter(|_| gets_host_by_fix)));
    if names.is_empty() {
        return host_of_new_check(case, probed);
    }

    let path = probed.path()?;
    let is_seen_to_fail = case
        .subject
        .seen_checks()
        .any(|row| row.path.as_ref() == Some(&path) && row.passing == Some(false));
    let is_decisive = names.iter().any(|name| DECISIVE.contains(&name.to_lowercase().as_str()));
    let severity = match (is_seen_to_fail, is_decisive) {
        (true, _) => Severity::Critical,
        (false, true) => Severity::Warning,
        (false, false) => Severity::Info,
    };
    let cause = Shared::ProbeOnlyHeader { names, path, is_copied_to_new_check: false };
    let problem = Problem::new(cause, &probed.pod.object, probed.probe.line).severity(severity);
    let can_be_set = case.info.can_set_host && host.is_some() && check.host.is_none();
    Some(if can_be_set { problem.fix(case.aim_at(probed)) } else { problem })
}

/// A path that is set by hand is often the fix for a check that never copied the probe.
fn host_of_new_check(case: &Case<'_, '_>, probed: Probed<'_>) -> Option<Problem> {
    let prediction = case.prediction;
    let is_copied = prediction.is_probe_copied && probed.http()?.host_header().is_some();
    if !is_copied || prediction.check.origin != Origin::Settings || case.info.can_set_host {
        return None;
    }
    let names = vec!["Host".to_owned()];
    let cause =
        Shared::ProbeOnlyHeader { names, path: probed.path()?, is_copied_to_new_check: true };
    Some(
        Problem::new(cause, &probed.pod.object, probed.probe.line)
            .only_info_if(!case.is_known_to_fail()),
    )
}

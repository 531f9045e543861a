//! A BackendConfig or HealthCheckPolicy that Google would refuse, or that does not say what was meant.

use super::Case;
use crate::lb::gke::fixes::Remedy;
use crate::lb::gke::fixes::check::{self, CheckPort, Wanted};
use crate::lb::gke::prediction::Timing;
use crate::lb::gke::problem::Problem;
use crate::model::findings::Severity;
use crate::model::findings::config::{INVALID_HEALTH_CHECK, TIMEOUT_EXCEEDS_INTERVAL};

pub fn flaws(case: &Case<'_>) -> Vec<Problem> {
    let Some(settings) = case.resolved.settings() else { return Vec::new() };
    let object = &settings.object;
    let problems = settings.flaws.iter().map(|flaw| {
        Problem::new(
            &INVALID_HEALTH_CHECK,
            object,
            flaw.line,
            format!("in {object}, {}", flaw.message),
        )
        .fix(Remedy::say(&flaw.advice).edit(object, flaw.repair.clone()))
    });
    problems.collect()
}

/// Google's guide gives `port` alone, and the published schema refuses that.
pub fn bare_port(case: &Case<'_>) -> Option<Problem> {
    let backend = case.resolved;
    let (policy, port) = (backend.settings()?, backend.fixed_port()?);
    let request =
        policy.object.tree.at(&["spec", "default", "config", &policy.overrides.protocol?.block()]);
    (backend.is_behind_gateway && request["portSpecification"].is_null()).then(|| {
        let message = format!(
            "{} sets `port` without `portSpecification`, which its published schema refuses",
            policy.object
        );
        let wanted = Wanted { port: Some(CheckPort::Fixed(port)), ..Wanted::default() };
        Problem::new(&INVALID_HEALTH_CHECK, &policy.object, policy.overrides.lines.port, message)
            .severity(Severity::Info)
            .fix(Remedy::say("Set it to USE_FIXED_PORT.").and(check::set(backend, wanted)))
    })
}

pub fn timing(case: &Case<'_>) -> Option<Problem> {
    let backend = case.resolved;
    let modes = backend.possible_modes();
    let is_refused = |timing: &Timing| timing.timeout_seconds > timing.interval_seconds;
    let refused: Vec<_> =
        modes.iter().map(|&is_neg| backend.timing(is_neg)).filter(is_refused).collect();
    let Timing { interval_seconds: interval, timeout_seconds: timeout } = *refused.first()?;

    let overrides = backend.overrides();
    let sets_interval = overrides.is_some_and(|set| set.interval_seconds.is_some());
    let sets_timeout = overrides.is_some_and(|set| set.timeout_seconds.is_some());
    let source = |is_set| match (is_set, backend.adopted()) {
        (true, _) => format!("the {}", backend.settings_kind()),
        (false, Some(_)) => "the readiness probe".to_owned(),
        (false, None) => "GKE's default".to_owned(),
    };
    let takes_from_probe = !(backend.is_behind_gateway || sets_interval && sets_timeout);
    let doubt = if takes_from_probe && backend.may_have_unseen_pods() {
        "unless a readiness probe changes it, "
    } else if refused.len() < modes.len() {
        if is_refused(&backend.timing(true)) {
            "if the Service gets a NEG, "
        } else {
            "if the Service gets no NEG, "
        }
    } else {
        ""
    };
    let message = format!(
        "{doubt}the check's timeout, {timeout} s from {}, exceeds its interval, {interval} s from {}. \
         Google refuses such a check",
        source(sets_timeout),
        source(sets_interval),
    );
    let (object, line) = match backend.settings().filter(|_| sets_interval || sets_timeout) {
        Some(settings) => (&settings.object, settings.overrides.lines.timing),
        None => backend.adopted().map(|probed| (&probed.workload.object, probed.probe.line))?,
    };
    // The value that was chosen on purpose stays.
    let seconds = if sets_interval && !sets_timeout { interval } else { timeout };
    let timing = Some(Timing { interval_seconds: seconds, timeout_seconds: seconds });
    let remedy = Remedy::say(format!("Set both the interval and the timeout to {seconds} s."))
        .and(check::set(backend, Wanted { timing, ..Wanted::default() }));
    Some(
        Problem::new(&TIMEOUT_EXCEEDS_INTERVAL, object, line, message)
            .only_info_if(!doubt.is_empty())
            .fix(remedy),
    )
}

//! What holds of every finding which says that the check does not ask what the readiness probe
//! asks.

use super::seen;
use crate::findings::wrong_check_port;
use crate::lb::{Facts, Finding, Fix, PodProbe, Prediction};
use crate::model::probers::Provider;
use crate::model::stages::Severity;

/// Where the check is seen to fail, such a finding only says why. Where it passes and the probe's
/// request would not, the difference is needed.
pub fn weigh<'a>(finding: Finding, facts: &Facts<'_, 'a>, probe: PodProbe<'a>) -> Finding {
    let host = if facts.info.abilities.host { Some("") } else { None };
    let needs_headers = !probe.headers_beyond(host).is_empty();
    let is_chosen = facts.prediction().is_some_and(Prediction::is_path_set);
    let may_pass = facts.is_known_to_pass() || (is_chosen && !facts.is_known_to_fail());
    let is_needed =
        (may_pass && needs_headers) || (facts.is_known_to_pass() && facts.would_fail_like(probe));
    let finding = seen::explains_failure(finding, facts).follows([&wrong_check_port::RULE]);
    if !is_needed {
        return finding;
    }
    let fix = Fix::saying(
        "Leave it as it is while the check passes: it may fail if it asked what the probe \
            asks.",
    );
    finding.severity(Severity::Info).fix(fix)
}

/// "asks for /ready on port 9000", or "is of type exec".
pub fn what_probe_asks(prediction: &Prediction<'_>, probe: PodProbe<'_>) -> String {
    match (probe.path(), probe.port()) {
        (None, _) => format!("is of type {}", probe.spec.action),
        (Some(path), Some(port)) if Some(port) != prediction.checked_port() => {
            format!("asks for {path} on port {port}")
        }
        (Some(path), _) => format!("asks for {path}"),
    }
}

/// Whether it is a Gateway's backend, and not that of an Ingress or of a Service's own load
/// balancer.
pub fn is_behind_gateway(facts: &Facts<'_, '_>) -> bool {
    facts.info.prober.provider == Some(Provider::Gke)
        && facts.backend.frontends().any(|frontend| !frontend.gateways.is_empty())
}

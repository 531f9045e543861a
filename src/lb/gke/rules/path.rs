//! A check that does not ask what the readiness probe asks.

use super::Case;
use crate::k8s::pod_spec::HttpGet;
use crate::lb::gke::adoption::{Probed, Refusal};
use crate::lb::gke::annotations::BACKEND_CONFIG;
use crate::lb::gke::fixes::Remedy;
use crate::lb::gke::fixes::aim::{aim_at, aim_at_readiness};
use crate::lb::gke::objects::Settings;
use crate::lb::gke::prediction::Origin;
use crate::lb::gke::problem::Problem;
use crate::model::findings::Severity;
use crate::model::findings::config::{
    GATEWAY_DEFAULT_CHECK, NO_READINESS_PROBE, PROBE_NOT_ADOPTED, WRONG_CHECK_PORT,
};
use crate::model::findings::traffic::PATH_MISMATCH;
use crate::model::observation::RequestPath;

pub fn predicted(case: &Case<'_>) -> Option<Problem> {
    let backend = case.resolved;
    let check = backend.check();
    let path = check.path?;
    if matches!(check.origin, Origin::BackendConfig | Origin::HealthCheckPolicy) {
        return set_by_hand(case, &path);
    }
    let Some(readiness) = backend.readiness else { return no_probe(case) };
    let probed = readiness.probed;
    let is_same_request = probed.path() == Some(path) && probed.port() == backend.checked_port();
    let has_no_better_path = probed.http().is_none() && case.is_known_to_pass();
    let problem = |kind, message: String| {
        let message = message + &unused_settings(case);
        Problem::new(kind, &probed.workload.object, probed.probe.line, message)
            .fix(aim_at_readiness(backend))
    };
    if backend.is_behind_gateway {
        let asks = match (
            probed.path(),
            probed.port().filter(|&port| Some(port) != backend.checked_port()),
        ) {
            (Some(path), Some(port)) => format!("asks for {path} on port {port}"),
            (Some(path), None) => format!("asks for {path}"),
            (None, _) => format!("is {}", probed.probe.action),
        };
        let message = format!(
            "the readiness probe {asks}, but a Gateway never reads probes. With no HealthCheckPolicy it checks /"
        );
        return (!is_same_request)
            .then(|| problem(&GATEWAY_DEFAULT_CHECK, message).only_info_if(has_no_better_path));
    }
    let refusal = readiness.refusal?;
    let is_harmless = has_no_better_path
        || (is_same_request && !matches!(refusal, Refusal::HasHost | Refusal::HasHeaders));
    let message = format!(
        "GKE does not copy the readiness probe, and checks / instead: {}",
        why(case, probed, refusal)
    );
    Some(problem(&PROBE_NOT_ADOPTED, message).reason(refusal.reason()).only_info_if(is_harmless))
}

fn why(case: &Case<'_>, probed: Probed<'_>, refusal: Refusal) -> String {
    let (container, target) = (&probed.container.name, &case.resolved.port.target);
    match refusal {
        Refusal::NotHttp => {
            format!("the probe is {}, and only httpGet is copied", probed.probe.action)
        }
        Refusal::HasHost => "the probe sets `host`".to_owned(),
        Refusal::HasHeaders => {
            let names =
                probed.http().map(|http| http.header_names().join(", ")).unwrap_or_default();
            format!(
                "the probe sends {names}, and the only header allowed is one named exactly Host"
            )
        }
        Refusal::Scheme => {
            let scheme = if case.resolved.protocol.is_tls() { "HTTP" } else { "HTTPS" };
            format!(
                "the probe's scheme is {scheme}, and the Service's port counts as {}",
                case.resolved.protocol
            )
        }
        Refusal::PortUndeclared => {
            format!("the container {container} does not list port {target} under `ports`")
        }
        Refusal::OtherPort => {
            let port = probed.probe.port.as_ref().map(ToString::to_string).unwrap_or_default();
            format!(
                "the probe asks port {port} of the container {container}, and the Service's targetPort is {target}"
            )
        }
        Refusal::NativeSidecar => {
            format!("{container} is a native sidecar, and GKE does not look at initContainers")
        }
        Refusal::MeshRewrite => {
            "Istio moves the probe to port 15020 in the running pod, which is what GKE reads"
                .to_owned()
        }
    }
}

/// Settings of the wrong kind for this load balancer are a common reason to expect another path.
fn unused_settings(case: &Case<'_>) -> String {
    let service = &case.resolved.service.object;
    match case.resolved.is_behind_gateway {
        true if BACKEND_CONFIG.read(service).is_some() => {
            ". A BackendConfig has no effect behind a Gateway".to_owned()
        }
        false if case.context.policy_targets.contains(&service.name) => {
            ". A HealthCheckPolicy has no effect behind an Ingress".to_owned()
        }
        _ => case.resolved.unattached_hint(),
    }
}

fn no_probe(case: &Case<'_>) -> Option<Problem> {
    let backend = case.resolved;
    let workload = backend.endpoints().last()?;
    let container = workload.spec.container_for(&backend.port.target)?;
    let (severity, outcome) = if case.is_known_to_fail() {
        (Severity::Warning, "and fails")
    } else {
        (Severity::Info, "and must answer 200")
    };
    let message = format!(
        "{} has no readiness probe and nothing sets a path, so / is checked, {outcome}{}",
        workload.owner(),
        unused_settings(case)
    );
    let problem = Problem::new(&NO_READINESS_PROBE, &workload.object, container.line, message);
    Some(problem.severity(severity).fix(aim_at_readiness(backend)))
}

fn set_by_hand(case: &Case<'_>, path: &RequestPath) -> Option<Problem> {
    let (backend, settings) = (case.resolved, case.resolved.settings()?);
    let probes = backend.workloads.iter().rev().flat_map(|workload| Probed::readiness_of(workload));
    let on_port: Vec<_> = probes
        .filter(|probed| probed.http().is_some() && probed.port() == backend.checked_port())
        .collect();
    if let Some(probed) = on_port.iter().find(|probed| probed.path().as_ref() == Some(path)) {
        return other_query(case, probed.http()?, path);
    }
    let probed =
        on_port.first().copied().or(backend.readiness.map(|readiness| readiness.probed))?;
    let (probe_path, lines, object) = (probed.path()?, &settings.overrides.lines, &settings.object);
    let problem = if on_port.is_empty() {
        let (probed_port, checked_port) = probed.port().zip(backend.checked_port())?;
        let message = format!(
            "the check asks port {checked_port} for {path}, and the readiness probe asks port {probed_port} for {probe_path}"
        );
        let (kind, line) = if probe_path == *path {
            (&WRONG_CHECK_PORT, lines.port)
        } else {
            (&PATH_MISMATCH, lines.path)
        };
        // Both ports may well answer, so this is only a lead.
        Problem::new(kind, object, line, message)
            .reason("other-port")
            .only_info_if(!case.is_known_to_fail())
    } else {
        let message = format!(
            "{object} makes the load balancer check {path}, and the readiness probe asks for {probe_path}"
        );
        Problem::new(&PATH_MISMATCH, object, lines.path, message)
    };
    Some(problem.fix(aim_at(backend, probed)))
}

/// Paths compare without their query, yet a query can decide the answer. Neither is shown.
fn other_query(case: &Case<'_>, probe: &HttpGet, path: &RequestPath) -> Option<Problem> {
    let Settings { object, overrides, .. } = case.resolved.settings()?;
    let (_, query) = probe.target.split_once('?')?;
    let is_the_same = overrides.path.as_ref()?.split_once('?').is_some_and(|(_, set)| set == query);
    let message = format!(
        "both checkers ask for {path}, but the readiness probe has a query that {object} does not"
    );
    let advice = format!(
        "If {path} needs that query to answer 200, add it to requestPath, or check a path that needs none."
    );
    let problem =
        Problem::new(&PATH_MISMATCH, object, overrides.lines.path, message).reason("query");
    (!is_the_same && !case.is_known_to_pass())
        .then(|| problem.only_info_if(!case.is_known_to_fail()).fix(Remedy::say(advice)))
}

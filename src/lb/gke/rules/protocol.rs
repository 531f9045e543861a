//! Plain HTTP aimed at a TLS port, or the reverse.

use super::Case;
use crate::k8s::pod_spec::HttpGet;
use crate::lb::gke::adoption::Probed;
use crate::lb::gke::backend::Resolved;
use crate::lb::gke::fixes::check::{self, Wanted};
use crate::lb::gke::fixes::{Change, Remedy, aim, service};
use crate::lb::gke::objects::Protocol;
use crate::lb::gke::prediction::Origin;
use crate::lb::gke::problem::Problem;
use crate::model::findings::Severity;
use crate::model::findings::traffic::PROTOCOL_MISMATCH;

/// An HTTP probe of any kind on a port of the newest pod, which shows what that port speaks.
pub fn probe_on<'a>(
    backend: &Resolved<'a>,
    port: Option<u16>,
) -> Option<(Probed<'a>, &'a HttpGet)> {
    let probes = backend.workloads.iter().rev().flat_map(|workload| Probed::all_of(workload));
    probes
        .filter(|probed| port.is_some() && probed.port() == port)
        .find_map(|probed| Some((probed, probed.http()?)))
}

pub fn predicted(case: &Case<'_>) -> Option<Problem> {
    let backend = case.resolved;
    let check = Some(backend.check().protocol).filter(|protocol| protocol.has_paths());
    let of_check =
        check.and_then(|check| certain(backend, backend.checked_port(), check, "checks"));
    let of_traffic =
        || certain(backend, backend.serving_port(), backend.protocol, "sends users' requests to");
    of_check.or_else(|| Some(of_traffic()?.reason("traffic"))).or_else(|| likely(case))
}

fn certain(
    backend: &Resolved<'_>,
    port: Option<u16>,
    spoken: Protocol,
    verb: &str,
) -> Option<Problem> {
    let (probed, http) =
        probe_on(backend, port).filter(|(_, http)| http.is_tls != spoken.is_tls())?;
    let words = |protocol| match protocol {
        Protocol::Http => "plain HTTP",
        Protocol::Http2 => "HTTP2, which is always TLS",
        _ => "HTTPS",
    };
    let message = format!(
        "the load balancer {verb} port {} in {}, but the {} shows that the port speaks {}",
        port?,
        words(spoken),
        probed.probe.name(),
        words(Protocol::over(http.is_tls)),
    );
    let (object, line) = match backend.settings() {
        Some(set) if spoken != backend.protocol && set.overrides.protocol == Some(spoken) => {
            (&set.object, set.overrides.lines.protocol)
        }
        _ => (&backend.service.object, backend.port.line),
    };
    let problem = Problem::new(&PROTOCOL_MISMATCH, object, line, message);
    Some(problem.fix(speak(backend, port, http.is_tls)))
}

fn likely(case: &Case<'_>) -> Option<Problem> {
    let (backend, port) = (case.resolved, case.resolved.port);
    let number = backend.checked_port();
    let mut declared = backend.workloads.iter().flat_map(|workload| workload.spec.ports());
    let name = declared
        .find(|declared| Some(declared.number) == number)
        .map_or("", |declared| &declared.name);
    let plain_probe = probe_on(backend, number);
    let is_proved_plain =
        plain_probe.is_some_and(|(probed, _)| probed.workload.is_ready == Some(true));
    if backend.check().protocol != Protocol::Http
        || case.is_known_to_pass()
        || is_proved_plain
        || name == "http"
    {
        return None;
    }
    // The Service's side of a port is often named for what users speak, so it counts for least.
    let service_counts =
        plain_probe.is_none() && backend.checks_serving_port() && number != Some(80);
    let is_named_https = (plain_probe.is_none() && name == "https")
        || (service_counts && (port.name == "https" || port.target.to_string() == "https"));
    let sign = match number {
        Some(number @ (443 | 8443)) => format!("port {number}"),
        _ if is_named_https => "a port named https".to_owned(),
        _ if service_counts && port.app_protocol.eq_ignore_ascii_case("https") => {
            format!("a port with the appProtocol {}, which it does not take up", port.app_protocol)
        }
        _ => return None,
    };
    let mut remedy =
        speak(backend, number, true).caution("Do this only if the app really serves TLS there.");
    if let Some((probed, _)) = plain_probe {
        remedy = remedy
            .then_say("The probes on that port need `scheme: HTTPS` too.")
            .and(probes_over_tls(probed));
    }
    let message = format!("the load balancer speaks plain HTTP to {sign}, where TLS is likely");
    let problem = Problem::new(&PROTOCOL_MISMATCH, &backend.service.object, port.line, message);
    Some(problem.severity(Severity::Warning).reason("likely").fix(remedy))
}

/// Makes the check and, on the serving port, users' traffic speak what a port speaks.
pub fn speak(backend: &Resolved<'_>, port: Option<u16>, is_tls: bool) -> Remedy {
    let is_serving = port == backend.serving_port();
    let protocol = if is_tls { backend.intended_tls_protocol() } else { Protocol::Http };
    let mut remedy = Remedy::default();
    if is_serving && backend.protocol.is_tls() != is_tls {
        remedy = service::set_protocol(backend, protocol);
    }
    let check = backend.check();
    let is_type_set = backend.overrides().is_some_and(|set| set.protocol.is_some());
    let check_type = if port == backend.checked_port() {
        // A HealthCheckPolicy must state the type.
        let follows_service = is_serving && !is_type_set && !backend.is_behind_gateway;
        (!follows_service && check.protocol.is_tls() != is_tls).then_some(Protocol::over(is_tls))
    } else {
        // A check on another port must not change with the serving port.
        (!is_type_set).then_some(check.protocol)
    };
    if let Some(protocol) = check_type.filter(|_| check.protocol.has_paths()) {
        remedy = remedy.then_say(format!("Set the check's type to {protocol}."));
        remedy = remedy
            .and(check::set(backend, Wanted { protocol: Some(protocol), ..Wanted::default() }));
    }
    // An existing check takes the new protocol, but never reads the probe again.
    let readiness =
        backend.readiness.map(|readiness| readiness.probed).filter(|probed| probed.port() == port);
    match readiness.filter(|probed| check.origin == Origin::Default && probed.path() != check.path)
    {
        Some(probed) => remedy.and(aim::aim_at(backend, probed)),
        None => remedy,
    }
}

fn probes_over_tls(on_port: Probed<'_>) -> Remedy {
    let workload = on_port.workload;
    if !workload.is_editable() {
        return Remedy::default();
    }
    let plain = Probed::all_of(workload)
        .filter(|probed| probed.http().is_some() && probed.port() == on_port.port());
    plain.fold(Remedy::default(), |remedy, probed| {
        let keys = probed.keys();
        let path = Vec::from_iter(keys.iter().map(String::as_str).chain(["httpGet", "scheme"]));
        remedy.edit(&workload.object, Change::set(&path, "HTTPS".into()))
    })
}

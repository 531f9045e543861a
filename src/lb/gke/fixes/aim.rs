//! Chooses what the check should ask for, and where.

use super::check::{CheckPort, Wanted, set, set_path};
use super::{Remedy, network, service};
use crate::lb::gke::adoption::Probed;
use crate::lb::gke::backend::{Mode, Resolved};
use crate::lb::gke::objects::Protocol;
use crate::model::findings::PATH_PLACEHOLDER;

/// Points the check at the probe that says most about the serving container, or else at a placeholder.
pub fn aim_at_readiness(backend: &Resolved<'_>) -> Remedy {
    let readiness = backend.readiness.map(|readiness| readiness.probed);
    let grpc = readiness.filter(|probed| probed.probe.action == "grpc");
    if let Some(probed) = grpc.filter(|_| backend.is_behind_gateway) {
        return aim_at_grpc(backend, probed);
    }
    let mut all = backend.workloads.iter().rev().flat_map(|workload| Probed::all_of(workload));
    let on_serving_port =
        all.find(|probed| probed.http().is_some() && probed.port() == backend.serving_port());
    // Another container's readiness would pass while the one that serves is dead.
    let is_apt = |probed: &Probed| {
        probed.http().is_some()
            && on_serving_port.is_none_or(|other| other.container.name == probed.container.name)
    };
    if let Some(probed) = readiness.filter(is_apt).or(on_serving_port) {
        return aim_at(backend, probed);
    }
    let kind = backend.settings_kind();
    let mut advice =
        format!("Give the check a path that answers 200 without a login, in a {kind}.");
    if grpc.is_some() {
        advice += " An Ingress makes no gRPC checks, so a server that speaks only gRPC needs an HTTP port for this.";
    }
    let caution = format!("Only you know that path: put it in place of {PATH_PLACEHOLDER}.");
    Remedy::say(advice).and(set_path(backend, PATH_PLACEHOLDER)).caution(caution)
}

fn aim_at_grpc(backend: &Resolved<'_>, probed: Probed<'_>) -> Remedy {
    let (port, more) = probed.port().map(|port| reach(backend, port)).unzip();
    let wanted = Wanted {
        protocol: Some(Protocol::Grpc),
        port,
        grpc_service: probed.grpc_service(),
        ..Wanted::default()
    };
    Remedy::say("Make the check a gRPC one, like the probe, with a HealthCheckPolicy.")
        .and(more.unwrap_or_default())
        .and(set(backend, wanted))
}

pub fn aim_at(backend: &Resolved<'_>, probed: Probed<'_>) -> Remedy {
    let (Some(http), Some(path)) = (probed.http(), probed.path()) else { return Remedy::default() };
    let host = probed.host().filter(|_| backend.is_behind_gateway);
    let is_lost = |header: &&str| match header.to_lowercase().as_str() {
        "accept" | "user-agent" => false,
        "host" => host.is_none(),
        _ => true,
    };
    let loses_headers = http.header_names().iter().any(is_lost);
    let mut wanted = Wanted { path: Some(path.to_string()), host, ..Wanted::default() };
    let mut more = Remedy::default();
    let mut place = path.to_string();
    // Where the target port looks wrong, a check that passed elsewhere would only hide that.
    let port = probed.port().filter(|_| backend.likely_target().is_none());
    if let Some(port) = port.filter(|&port| Some(port) != backend.checked_port()) {
        let (check_port, switch) = reach(backend, port);
        (wanted.port, more) = (Some(check_port), switch);
        place += &format!(" on port {port}");
        if http.is_tls != backend.check().protocol.is_tls() {
            let is_serving =
                check_port == CheckPort::Serving && http.is_tls == backend.protocol.is_tls();
            wanted.protocol =
                Some(if is_serving { backend.protocol } else { Protocol::over(http.is_tls) });
        }
    }
    let mut advice = format!("Point the check at {place} with a {}.", backend.settings_kind());
    if probed.probe.field != "readinessProbe" {
        advice += &format!(" That is the path of the {}.", probed.probe.name());
    } else if !backend.is_behind_gateway && backend.overrides().is_none_or(|set| set.path.is_none())
    {
        advice += " Editing the probe will not do it: GKE reads the probe only when it creates the check.";
    }
    let mut remedy = Remedy::say(advice).and(more).and(set(backend, wanted));
    if loses_headers {
        remedy = remedy.then_say(format!(
            "The check will not send the probe's headers, so {path} must answer 200 without them."
        ));
    }
    if http.target.contains('?') {
        remedy = remedy.caution(format!(
            "The probe's query is left out, since queries can hold secrets: add it to {path} if the app needs it."
        ));
    }
    remedy
}

/// How a check gets to a port of the pod. Through nodes, that takes a nodePort.
pub fn reach(backend: &Resolved<'_>, pod_port: u16) -> (CheckPort, Remedy) {
    if Some(pod_port) == backend.serving_port() {
        return (CheckPort::Serving, Remedy::default());
    }
    let mut exposing =
        backend.service.ports.iter().filter(|port| backend.pod_port(port) == Some(pod_port));
    match (backend.mode, exposing.find_map(|port| port.node_port)) {
        (Mode::Neg, _) => (CheckPort::Fixed(pod_port), network::admit_google(backend, pod_port)),
        (Mode::InstanceGroup, Some(node_port)) => (
            CheckPort::Fixed(node_port),
            Remedy::say(format!(
                "The check goes through nodes, so it names the nodePort, {node_port}."
            )),
        ),
        _ => {
            let advice = "A check reaches a port of the pod only through a NEG, which needs a VPC-native cluster.";
            let remedy = Remedy::say(advice).and(service::use_negs(backend));
            (CheckPort::Fixed(pod_port), remedy.and(network::admit_google(backend, pod_port)))
        }
    }
}

//! A Service whose annotations or type keep GKE from building what was meant.

use serde_json::Value as Json;

use super::protocol::probe_on;
use super::{Case, STOPS_SYNC};
use crate::lb::gke::annotations::{
    APP_PROTOCOLS, BACKEND_CONFIG, FAMILIES, Family, NEG, backend_config_for, field,
};
use crate::lb::gke::backend::Mode;
use crate::lb::gke::fixes::{Change, Remedy, service};
use crate::lb::gke::objects::Protocol;
use crate::lb::gke::problem::Problem;
use crate::model::findings::config::{INVALID_ANNOTATION, WRONG_SERVICE_TYPE};

pub fn problems(case: &Case<'_>) -> Vec<Problem> {
    if case.resolved.is_behind_gateway {
        return service_type(case).into_iter().collect();
    }
    let [config, protocols, neg] =
        FAMILIES.map(|family| malformed(case, family).or_else(|| misspelt(case, family)));
    let found = [
        config.or_else(|| config_for_no_port(case)),
        protocols.or_else(|| protocol_for_no_port(case)),
        neg.or_else(|| neg_required(case)).or_else(|| service_type(case)),
    ];
    found.into_iter().flatten().collect()
}

fn invalid(case: &Case<'_>, line: u32, message: String) -> Problem {
    Problem::new(&INVALID_ANNOTATION, &case.resolved.service.object, line, message)
}

fn malformed(case: &Case<'_>, family: &'static Family) -> Option<Problem> {
    let backend = case.resolved;
    let annotation = family.read(&backend.service.object)?;
    let fault = annotation.entries.err()?;
    let effect = match annotation.node.as_str() {
        None => "Kubernetes refuses the Service as it is",
        Some(_) if std::ptr::eq(family, &NEG) => "That counts as having no NEG",
        Some(_) => STOPS_SYNC,
    };
    let remedy = match family.meant_by(&annotation.node.text(), &backend.port.name) {
        Json::Null => Remedy::say(
            r#"Remove the annotation, or name a BackendConfig in it: {"default":"NAME"}."#,
        )
        .edit(
            &backend.service.object,
            Change::remove(&["metadata", "annotations", annotation.key]),
        ),
        meant => Remedy::say(format!("Write it as {meant}.")).and(service::edit_annotation(
            backend,
            family,
            |_| {},
        )),
    };
    let message = format!("the annotation {} {fault}. {effect}", annotation.key);
    Some(invalid(case, annotation.node.line, message).reason("malformed").fix(remedy))
}

fn misspelt(case: &Case<'_>, family: &'static Family) -> Option<Problem> {
    let object = &case.resolved.service.object;
    let (_, usual) = family.usual_key.split_once('/').filter(|_| family.read(object).is_none())?;
    let is_near = |(domain, name): (&str, &str)| {
        (domain.contains("google") || domain.contains("gke"))
            && strsim::osa_distance(&name.to_lowercase(), usual) <= usual.len() / 6
    };
    let (key, node) =
        object.annotations().entries().find(|(key, _)| key.split_once('/').is_some_and(is_near))?;
    let [from, to] = [key, family.usual_key].map(|key| ["metadata", "annotations", key]);
    let remedy = Remedy::say(format!("Rename it to {}.", family.usual_key))
        .edit(object, Change::relocate(&from, &to));
    let message = format!("GKE does not read the annotation {key}");
    Some(invalid(case, node.line, message).reason("ignored").fix(remedy))
}

/// The entry that was probably meant for this port, among those that name no port.
fn stray_entry<'a>(
    case: &Case<'_>,
    entries: &'a serde_json::Map<String, Json>,
    names_a_port: impl Fn(&str) -> bool,
) -> Option<(&'a str, &'a str)> {
    let (port, is_only_port) = (case.resolved.port, case.resolved.service.ports.len() == 1);
    let numbers = [Some(port.number), case.resolved.serving_port(), port.node_port];
    let is_for_port = |key: &str| {
        key.parse().is_ok_and(|number| numbers.contains(&Some(number)))
            || key == port.target.to_string()
            || key.eq_ignore_ascii_case(&port.name)
    };
    let strays = || entries.iter().filter(|(key, _)| !names_a_port(key));
    let (key, value) =
        strays().find(|(key, _)| is_for_port(key)).or(strays().next().filter(|_| is_only_port))?;
    Some((key, value.as_str()?))
}

fn config_for_no_port(case: &Case<'_>) -> Option<Problem> {
    let (backend, ports) = (case.resolved, &case.resolved.service.ports);
    let annotation = BACKEND_CONFIG.read(&backend.service.object)?;
    let entries = annotation
        .entries
        .ok()
        .filter(|entries| backend_config_for(entries, backend.port).is_none())?;
    let names_a_port =
        |key: &str| ports.iter().any(|port| port.name == key || port.number.to_string() == key);
    let (key, name) = stray_entry(case, field(&entries, "ports").as_object()?, names_a_port)?;
    let message = format!(
        "{} gives the BackendConfig {name} to the port \"{key}\", which is neither the name nor the \
         number of a Service port. So GKE ignores it",
        annotation.key
    );
    let remedy = Remedy::say(format!("Give {name} to the Service's own port."))
        .and(service::attach_config(backend, name));
    Some(invalid(case, annotation.node.line, message).reason("ignored").fix(remedy))
}

fn protocol_for_no_port(case: &Case<'_>) -> Option<Problem> {
    let (backend, ports) = (case.resolved, &case.resolved.service.ports);
    let annotation = APP_PROTOCOLS.read(&backend.service.object)?;
    let entries =
        annotation.entries.ok().filter(|entries| !entries.contains_key(&backend.port.name))?;
    let (key, value) =
        stray_entry(case, &entries, |key| ports.iter().any(|port| port.name == key))?;
    let protocol = Protocol::named(value).filter(|protocol| protocol.is_tls())?;
    let message = format!(
        "{} is keyed by a port's name, and none is named \"{key}\". So GKE ignores {protocol}, and \
         speaks plain HTTP",
        annotation.key
    );
    // A plain probe on the port shows that the entry is a leftover, and obeying it would do harm.
    let is_plain = probe_on(backend, backend.serving_port()).is_some_and(|(_, http)| !http.is_tls);
    let remedy = if is_plain {
        Remedy::say("Remove the entry.")
    } else {
        service::set_protocol(backend, protocol)
    };
    Some(
        invalid(case, annotation.node.line, message)
            .reason("port-not-named")
            .only_info_if(is_plain)
            .fix(remedy),
    )
}

fn neg_required(case: &Case<'_>) -> Option<Problem> {
    let (ingress, _) = case.backend.uses.iter().find(|(frontend, _)| frontend.is_internal())?;
    let annotation = NEG.read(&case.resolved.service.object);
    let line = annotation.as_ref().map_or(0, |annotation| annotation.node.line);
    let entries = annotation.and_then(|annotation| annotation.entries.ok());
    if entries.is_some_and(|entries| field(&entries, "ingress") == true) {
        return None;
    }
    let message = format!(
        "{} is internal, so its Services need {} with \"ingress\": true",
        ingress.object, NEG.usual_key
    );
    let remedy = Remedy::say("Turn NEGs on.").and(service::use_negs(case.resolved));
    Some(invalid(case, line, message).reason("neg-required").fix(remedy))
}

fn service_type(case: &Case<'_>) -> Option<Problem> {
    let (backend, service) = (case.resolved, case.resolved.service);
    let problem = |message: &str| {
        Problem::new(&WRONG_SERVICE_TYPE, &service.object, service.spec_line("type"), message)
    };
    if service.r#type == "ExternalName" {
        let message = "an ExternalName Service has no endpoints, so it cannot be a backend";
        return Some(
            problem(message).fix(Remedy::say("Send the traffic to a Service that selects pods.")),
        );
    }
    if backend.mode == Mode::Neg || service.has_node_ports() {
        return None;
    }
    let remedy = Remedy::say(
        "Turn NEGs on. If the cluster is not VPC-native, make the Service a NodePort instead.",
    )
    .and(service::use_negs(backend));
    let is_unsure = backend.mode == Mode::Unknown;
    let message = if is_unsure {
        "a ClusterIP Service needs a NEG. GKE adds the annotation by itself on a VPC-native cluster, \
         except with Shared VPC or Network Policy"
    } else {
        &format!("the load balancer cannot reach a ClusterIP Service that has no NEG. {STOPS_SYNC}")
    };
    Some(problem(message).only_info_if(is_unsure).fix(remedy))
}

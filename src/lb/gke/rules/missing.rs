//! What is referred to but is not there. Files may be only a part of the whole.

use serde_json::{Value as Json, json};

use super::{Case, Context, STOPS_SYNC};
use crate::k8s::{Name, Object};
use crate::lb::gke::annotations::BACKEND_CONFIG;
use crate::lb::gke::backend::{Backend, Config};
use crate::lb::gke::fixes::{Change, Remedy, new_object};
use crate::lb::gke::objects::{BackendRef, Frontend, Service};
use crate::lb::gke::problem::Problem;
use crate::model::findings::config::{
    INVALID_INGRESS, MISSING_BACKEND_CONFIG, MISSING_SERVICE, NO_PODS,
};
use crate::yaml::Port;

pub fn service_or_port(context: &Context<'_>, backend: &Backend<'_>) -> Vec<Problem> {
    let mut uses = backend.uses.clone();
    uses.dedup_by_key(|(frontend, _)| std::ptr::from_ref(*frontend));
    let uses = uses.into_iter();
    match context.inventory.services.get(&backend.service) {
        Some(service) => {
            uses.map(|(frontend, reference)| port(service, frontend, reference)).collect()
        }
        None => uses
            .take(1)
            .map(|(frontend, reference)| service(context, frontend, reference))
            .collect(),
    }
}

fn consequence(frontend: &Frontend) -> String {
    if frontend.is_route() { String::new() } else { format!(". {STOPS_SYNC}") }
}

fn service(context: &Context<'_>, frontend: &Frontend, reference: &BackendRef) -> Problem {
    let (name, object) = (&reference.service, &frontend.object);
    let is_sure = context.inventory.has_every("Service");
    let (mut message, advice) = if is_sure {
        (
            format!(
                "{object} names the Service {name}, which does not exist{}",
                consequence(frontend)
            ),
            format!("Create the Service {name}, or correct its name in {object}."),
        )
    } else {
        (
            format!("the Service {name} is not in the input, so its check is unknown"),
            format!("Include the Service {name} in the input."),
        )
    };
    if let Some(home) = context.service_homes.get(name.name.as_str()) {
        message += &format!(". There is one of that name in the namespace {home}");
    }
    Problem::new(&MISSING_SERVICE, object, reference.line, message)
        .only_info_if(!is_sure)
        .fix(Remedy::say(advice))
}

fn port(service: &Service, frontend: &Frontend, reference: &BackendRef) -> Problem {
    let (object, named) = (&frontend.object, &reference.port);
    let by_target = service.ports.iter().find(|port| port.target == *named);
    let numbers: Vec<_> = service.ports.iter().map(|port| port.number.to_string()).collect();
    let fault = match (by_target, &numbers[..]) {
        (Some(_), _) => "but that is its targetPort".to_owned(),
        (_, []) => "which has no ports".to_owned(),
        _ => format!("which has only {}", numbers.join(" and ")),
    };
    let message =
        format!("{object} names port {named} of the Service, {fault}{}", consequence(frontend));
    let remedy = match by_target.or(service.ports.first().filter(|_| numbers.len() == 1)) {
        Some(port) => Remedy::say(format!("Name the Service's own port, {}.", port.number))
            .edit(object, repoint(&reference.service, named, port.number)),
        None => Remedy::say(format!("Name one of the Service's ports in {object}.")),
    };
    Problem::new(&INVALID_INGRESS, object, reference.line, message)
        .reason("no-such-port")
        .fix(remedy)
}

/// Changes the port in every reference, in any of the three shapes that one can have.
fn repoint(service: &Name, from: &Port, to: u16) -> Change {
    fn visit(json: &mut Json, name: &str, from: &Json, to: u16) {
        let port = &json["port"];
        if json["serviceName"] == name && json["servicePort"] == *from {
            json["servicePort"] = to.into();
        } else if json["name"] == name && port == from {
            json["port"] = to.into();
        } else if json["name"] == name && [&port["number"], &port["name"]].contains(&from) {
            json["port"] = json!({"number": to});
        }
        let children: Vec<_> = match json {
            Json::Object(map) => map
                .iter_mut()
                .filter(|(key, _)| *key != "parentRefs")
                .map(|(_, child)| child)
                .collect(),
            Json::Array(items) => items.iter_mut().collect(),
            _ => return,
        };
        children.into_iter().for_each(|child| visit(child, name, from, to));
    }
    let (name, from) = (service.name.clone(), json!(from));
    Change::new(move |object| visit(object, &name, &from, to))
}

pub fn config(case: &Case<'_>) -> Option<Problem> {
    let Config::Missing(name) = &case.resolved.config else { return None };
    let service = &case.resolved.service.object;
    let line = BACKEND_CONFIG.read(service)?.node.line;
    let hint = case.resolved.unattached_hint();
    let problem =
        |message: String| Problem::new(&MISSING_BACKEND_CONFIG, service, line, message + &hint);
    if !case.context.inventory.has_every("BackendConfig") {
        let message =
            format!("the BackendConfig {name} is not in the input, so what it sets is unknown");
        let remedy = Remedy::say(format!("Include the BackendConfig {name} in the input."));
        return Some(problem(message).only_info_if(true).fix(remedy));
    }
    let path = case.resolved.adopted().and_then(|probed| probed.path());
    let spec = path.map_or(json!({}), |path| json!({"healthCheck": {"requestPath": path}}));
    let message =
        format!("the Service names the BackendConfig {name}, which does not exist. {STOPS_SYNC}");
    Some(problem(message).fix(create(new_object(
        "cloud.google.com/v1",
        "BackendConfig",
        &name.name,
        service,
        spec,
    ))))
}

pub fn create(config: Object) -> Remedy {
    Remedy::say(format!("Create the {}, or correct its name in the annotation.", config.kind))
        .create(config)
        .caution(
            "Only you know what it was meant to set, such as a security policy: add that first.",
        )
}

pub fn pods(case: &Case<'_>) -> Option<Problem> {
    let service = case.resolved.service;
    if service.selector.is_empty()
        || case.resolved.workloads.iter().any(|workload| !workload.is_gone)
    {
        return None;
    }
    let selector: Vec<_> =
        service.selector.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let (selector, is_sure) = (selector.join(","), case.context.inventory.has_every("Pod"));
    let (message, remedy) = if is_sure {
        let list = case.context.kubectl.command(&service.object, &["get", "pods", "--show-labels"]);
        let advice = "Start the pods, or make the selector agree with their labels:";
        (
            format!("no running pod has the labels {selector}, so nothing can answer"),
            Remedy::say(advice).then_run(list),
        )
    } else {
        let advice = "Include the workload in the input. If it is there already, its pods' labels do not match the selector.";
        (
            format!("no workload in the input has the labels {selector}, so its probe is unknown"),
            Remedy::say(advice),
        )
    };
    let problem = Problem::new(&NO_PODS, &service.object, service.spec_line("selector"), message);
    Some(problem.only_info_if(!is_sure).fix(remedy))
}

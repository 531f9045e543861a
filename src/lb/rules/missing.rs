//! What is referred to but is not there. Files may be only a part of the whole.

use serde_json::{Value as Json, json};

use crate::k8s::resource::{PODS, SERVICES};
use crate::k8s::{BackendRef, Service};
use crate::lb::cause::Shared;
use crate::lb::fixes::{Advice, Remedy};
use crate::lb::{Case, Problem, Subject, Use};
use crate::yaml::Change;

pub fn service_or_port(subject: &Subject<'_, '_>) -> Vec<Problem> {
    let uses = &subject.backend.uses;
    match subject.topology.store.services().get(&subject.backend.id.service) {
        Some(service) => {
            let by_frontend =
                uses.chunk_by(|one, other| std::ptr::eq(one.frontend, other.frontend));
            by_frontend.filter_map(|uses| port(service, uses)).collect()
        }
        None => uses.first().map(|first| service(subject, first)).into_iter().collect(),
    }
}

fn service(subject: &Subject<'_, '_>, first: &Use<'_>) -> Problem {
    let topology = subject.topology;
    let service = first.reference.service.clone();
    let is_sure = topology.store.coverage.is_complete(&SERVICES, &service.namespace);
    let found_in = topology.service_namespaces.get(service.name.as_str()).map(|&it| it.to_owned());
    let cause = Shared::MissingService { service, is_sure, found_in };
    Problem::new(cause, &first.frontend.object, first.reference.line).only_info_if(!is_sure)
}

/// `uses` are those of one frontend.
fn port(service: &Service, uses: &[Use<'_>]) -> Option<Problem> {
    let Use { frontend, reference } = uses.first()?;
    let by_target = service.ports.iter().find(|port| port.target == reference.port);
    let only_port = service.ports.first().filter(|_| service.ports.len() == 1);
    let meant = by_target.or(only_port).map(|port| port.number);
    let cause = Shared::NoSuchPort {
        port: reference.port.clone(),
        is_target_port: by_target.is_some(),
        ports: service.ports.iter().map(|port| port.number).collect(),
        meant,
    };

    let mut remedy = Remedy::default();
    if let Some(number) = meant {
        for one in uses {
            remedy = remedy.edit_last(&frontend.object, change_port(one.reference, number));
        }
    }
    Some(Problem::new(cause, &frontend.object, reference.line).fix(remedy))
}

/// A reference has one shape in an Ingress, another in an old Ingress, and a third in a route.
fn change_port(reference: &BackendRef, number: u16) -> Change {
    let old = reference.written.to_json();
    let mut new = old.clone();
    if old["service"].is_object() {
        new["service"]["port"] = json!({"number": number});
    } else if old["serviceName"].is_null() {
        new["port"] = Json::from(number);
    } else {
        new["servicePort"] = Json::from(number);
    }
    Change::Substitute { old, new }
}

pub fn endpoints_of_external_name(case: &Case<'_, '_>) -> Option<Problem> {
    let service = case.target.service;
    (service.r#type == "ExternalName")
        .then(|| Problem::new(Shared::ExternalName, &service.object, service.spec_line("type")))
}

pub fn pods(case: &Case<'_, '_>) -> Option<Problem> {
    let target = case.target;
    let service = target.service;
    if service.selector.is_empty() || target.pods.iter().any(|pod| !pod.is_gone()) {
        return None;
    }
    let is_sure = target.store.coverage.is_complete(&PODS, target.namespace());
    let cause = Shared::NoPods { selector: service.selector.clone(), is_sure };
    let problem = Problem::new(cause, &service.object, service.spec_line("selector"));
    if !is_sure {
        return Some(problem.only_info_if(true));
    }
    Some(
        problem
            .fix(Remedy::of(Advice::kubectl(&service.object, &["get", "pods", "--show-labels"]))),
    )
}

//! What is referred to but is not there. Files may be only a part of the whole.

use serde_json::{Value as Json, json};

use crate::k8s::resource::{PODS, SERVICES};
use crate::k8s::{BackendRef, Name, Pod, Service};
use crate::lb::cause::{Referent, Shared, misnamed_severity};
use crate::lb::fixes::likeness::{MAX_SEARCHED, is_alike, is_mistyped};
use crate::lb::fixes::{Advice, Remedy};
use crate::lb::{Case, Problem, Subject, Target, Use};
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
    if let Some(meant) = unused_service_like(subject, first.reference) {
        let cause = Shared::Misnamed {
            referent: Referent::Service,
            written: service.name,
            meant: meant.to_owned(),
            is_sure,
        };
        let remedy = subject.backend.uses.iter().fold(Remedy::default(), |remedy, one| {
            remedy.and(correct(one, |reference| set_service(reference, meant)))
        });
        let problem = Problem::new(cause, &first.frontend.object, first.reference.line);
        return problem.severity(misnamed_severity(is_sure)).fix(remedy);
    }
    let found_in = topology.namespace_of_service(&service.name).map(str::to_owned);
    let cause = Shared::MissingService { service, is_sure, found_in };
    Problem::new(cause, &first.frontend.object, first.reference.line).only_info_if(!is_sure)
}

/// A Service that no frontend names, and that has the port and a name like the one that is wanted.
fn unused_service_like<'a>(subject: &Subject<'_, 'a>, wanted: &BackendRef) -> Option<&'a str> {
    let topology = subject.topology;
    let siblings = topology.store.services().in_namespace(&wanted.service.namespace);
    let is_used = |name: &Name| {
        let mut of_others = topology.unclaimed.iter().flat_map(|frontend| &frontend.backends);
        topology.backends.binary_search_by(|backend| backend.id.service.cmp(name)).is_ok()
            || of_others.any(|reference| reference.service == *name)
    };
    let service = siblings.take(MAX_SEARCHED).find(|service| {
        let name = &service.object.name;
        service.port(&wanted.port).is_some()
            && is_alike(&name.name, &wanted.service.name)
            && !is_used(name)
    })?;
    Some(&service.object.name.name)
}

fn set_service(reference: &mut Json, name: &str) {
    if reference["service"].is_object() {
        reference["service"]["name"] = name.into();
    } else if reference["serviceName"].is_null() {
        reference["name"] = name.into();
    } else {
        reference["serviceName"] = name.into();
    }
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
            remedy = remedy.and(correct(one, |reference| set_port(reference, number)));
        }
    }
    Some(Problem::new(cause, &frontend.object, reference.line).fix(remedy))
}

/// A reference has one shape in an Ingress, another in an old Ingress, and a third in a route.
fn set_port(reference: &mut Json, number: u16) {
    if reference["service"].is_object() {
        reference["service"]["port"] = json!({"number": number});
    } else if reference["serviceName"].is_null() {
        reference["port"] = Json::from(number);
    } else {
        reference["servicePort"] = Json::from(number);
    }
}

/// Corrects every reference of the frontend that is written like this one.
fn correct(one: &Use<'_>, correction: impl Fn(&mut Json)) -> Remedy {
    // A route's `parentRefs` can be written just like a backend, and must stay.
    let within: &[&str] = if one.frontend.is_ingress() { &["spec"] } else { &["spec", "rules"] };
    let written = one.reference.written.to_json();
    // A mirror names the same backend, but with no weight or filters.
    let unshared = [Change::remove(&["weight"]), Change::remove(&["filters"])];
    let bare = one.reference.written.changed(&unshared).to_json();

    let mut remedy = Remedy::default();
    for old in [written, bare] {
        let mut new = old.clone();
        correction(&mut new);
        let change = Change::substitute(within, old, new);
        remedy = remedy.edit_last(&one.frontend.object, change);
    }
    remedy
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
    if let Some((pod, key, value)) = nearly_selected(target) {
        let owner = pod.owner.clone();
        let cause =
            Shared::LabelIsLacking { owner, key: key.clone(), value: value.clone(), is_sure };
        // A label that is absent may be one that an operator sets, such as on a leader.
        let change = pod
            .spec
            .labels
            .get(key)
            .map(|own| Change::set(&["spec", "selector", key], own.as_str()));
        let problem = Problem::new(cause, &service.object, service.spec_line("selector"));
        let remedy = Remedy::default().edit_all(&service.object, change);
        return Some(problem.severity(misnamed_severity(is_sure)).fix(remedy));
    }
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

/// The one workload that has the target port and all labels but one, with that label of the selector.
fn nearly_selected<'a>(target: &Target<'a>) -> Option<(&'a Pod, &'a String, &'a String)> {
    let selector = &target.service.selector;
    let near_miss = |pod: &'a Pod| {
        let mut unmet =
            selector.iter().filter(|(key, value)| pod.spec.labels.get(*key) != Some(value));
        let (key, value) = unmet.next()?;
        // Another value altogether marks another part of the app, such as its worker.
        let is_near =
            pod.spec.labels.get(key).map_or(selector.len() > 1, |own| is_mistyped(own, value));
        let serves = pod.spec.ports().any(|port| port.is(&target.port.target));
        (is_near && serves && unmet.next().is_none()).then_some((pod, key, value))
    };
    let pods = target.store.pods_in(target.namespace()).take(MAX_SEARCHED);
    let mut found = pods.filter(|pod| !pod.is_gone()).filter_map(near_miss);
    let first = found.next()?;
    found.all(|(pod, ..)| pod.owner == first.0.owner).then_some(first)
}

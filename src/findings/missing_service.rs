use serde_json::Value as Json;

use super::shared::references::{Misnamed, correct, make_it_seen, unseen};
use crate::k8s::{BackendRef, Name, inference_pool};
use crate::lb::fixes::likeness::{MAX_SEARCHED, is_alike};
use crate::lb::{Facts, Finding, Fix, Rule, Topology};
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "missing-service",
    stage: Stage::Config,
    severity: Severity::Critical,
    summary: "an Ingress or route names a Service that is not there",
    explanation: "On GKE this stops the sync of the whole Ingress. In files it is graded like \
        `missing-backend-config`.",
    fix: "Create it in the Ingress's namespace, or correct the name. For files in which only some \
        objects state a namespace, pass `-n`.",
    conditions: &[is_absent],
    on_pod: None,
};

fn is_absent(facts: &Facts<'_, '_>) -> Option<Finding> {
    let service = &facts.backend.id.service;
    if facts.store.services().contains_key(service) {
        return None;
    }
    let first = facts.backend.uses.first()?;
    let frontend = &first.frontend.object;
    let (resource, service) = &inference_pool::identify(service);
    let kind = resource.kind;
    let is_sure = facts.store.coverage.is_complete(resource, &service.namespace);

    if let Some(meant) = unused_service_like(facts.topology, first.reference) {
        let corrections =
            facts.backend.uses.iter().map(|one| correct(one, |it| set_service(it, meant)));
        let misnamed = Misnamed { kind: "Service", written: &service.name, meant, is_sure };
        return Some(
            misnamed
                .finding(&RULE, first.spot(), corrections.fold(Fix::default(), Fix::and))
                .stops(facts.info),
        );
    }

    let mut finding = if is_sure {
        let fix =
            Fix::saying(format!("Create the {kind} {service}, or correct its name in {frontend}."));
        RULE.finding(
            first.spot(),
            format!("{frontend} names the {kind} {service}, which does not exist"),
        )
        .stops(facts.info)
        .fix(fix)
    } else {
        let message = format!("the {kind} {service} {}, so its check is unknown", unseen(frontend));
        RULE.finding(first.spot(), message)
            .severity(Severity::Info)
            .fix(make_it_seen(frontend, kind, service))
    };
    if let Some(namespace) = facts.topology.namespace_of_service(&service.name) {
        finding.message += &format!(". There is one of that name in the namespace {namespace}");
    }
    Some(finding)
}

/// A Service that no frontend names, and that has the port and a name like the one that is wanted.
fn unused_service_like<'a>(topology: &Topology<'a>, wanted: &BackendRef) -> Option<&'a str> {
    let is_used = |name: &Name| {
        let mut of_others = topology.unclaimed.iter().flat_map(|frontend| &frontend.backends);
        topology.backends.binary_search_by(|backend| backend.id.service.cmp(name)).is_ok()
            || of_others.any(|reference| reference.service == *name)
    };
    let siblings = topology.store.services().in_namespace(&wanted.service.namespace);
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

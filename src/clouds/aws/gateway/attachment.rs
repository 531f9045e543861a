//! Whether a route gets a listener of its Gateway, and may use the Services that it names.

use std::collections::BTreeSet;

use serde_json::json;

use crate::findings::invalid_ingress;
use crate::k8s::resource::{GATEWAYS, REFERENCE_GRANTS};
use crate::k8s::{Frontend, Name, Object, Store};
use crate::lb::fixes::{free_name, new_object};
use crate::lb::{Finding, Fix, Spot};
use crate::model::stages::Severity;
use crate::yaml::Node;

/// The kinds of route that a listener of each protocol takes.
const KINDS: [(&str, &[&str]); 5] = [
    ("HTTP", &["HTTPRoute"]),
    ("HTTPS", &["HTTPRoute", "GRPCRoute"]),
    ("TCP", &["TCPRoute"]),
    ("TLS", &["TLSRoute", "TCPRoute"]),
    ("UDP", &["UDPRoute"]),
];

/// The listeners that the route names, and that take its kind. `None` if none was seen at all.
pub fn listeners<'s>(store: &'s Store, route: &Frontend, gateway: &Name) -> Option<Vec<&'s Node>> {
    let all = store.object(&GATEWAYS, gateway)?.tree["spec"]["listeners"].items();
    let is_named = |listener: &Node| {
        let fits = |wanted: &Node, own| wanted.is_null() || *wanted == listener[own];
        let mut references = route.references_to(gateway);
        references.any(|it| fits(&it["sectionName"], "name") && fits(&it["port"], "port"))
    };
    let takes_kind = |listener: &Node| {
        let (kind, listed) =
            (route.object.kind.as_str(), listener["allowedRoutes"]["kinds"].items());
        let by_protocol = |(protocol, kinds): &(&str, &[&str])| {
            listener["protocol"].as_str() == Some(protocol) && kinds.contains(&kind)
        };
        match listed {
            [] => KINDS.iter().any(by_protocol),
            listed => listed.iter().any(|one| one["kind"].as_str() == Some(kind)),
        }
    };
    (!all.is_empty()).then(|| all.iter().filter(|it| is_named(it) && takes_kind(it)).collect())
}

pub fn finding(store: &Store, route: &Frontend, name: &Name, is_nlb: bool) -> Option<Finding> {
    let (gateway, object) = (store.object(&GATEWAYS, name)?, &route.object);
    let listeners = listeners(store, route, name)?;
    let is_abroad =
        gateway.has_namespace && object.has_namespace && name.namespace != object.name.namespace;
    let is_for_own_namespace = |listener: &&Node| {
        listener["allowedRoutes"]["namespaces"]["from"].as_str().is_none_or(|from| from == "Same")
    };
    let (fault, advice) = if route.is_request_route() == is_nlb {
        ("its kind of load balancer takes no such route", "Use a Gateway of the other class.")
    } else if listeners.is_empty() {
        let advice = "Name a listener whose protocol fits. A GRPCRoute needs one for HTTPS.";
        ("no listener that it names takes its kind", advice)
    } else if is_abroad && listeners.iter().all(is_for_own_namespace) {
        let advice = "Admit the route's namespace in the listener's `allowedRoutes`.";
        ("its listeners take only routes of their own namespace", advice)
    } else {
        return None;
    };
    let message = format!("{object} is not attached to {gateway}, since {fault}");
    let at = Spot::new(object, object.tree["spec"]["parentRefs"].line);
    Some(invalid_ingress::RULE.finding(at, message).reason("listener").fix(Fix::saying(advice)))
}

/// One for each Service of another namespace that no ReferenceGrant opens to the route.
pub fn missing_grants(store: &Store, route: &Frontend) -> Vec<Finding> {
    let object = &route.object;
    let names = BTreeSet::from_iter(route.backends.iter().map(|one| &one.service));
    let services = names.into_iter().filter_map(|name| store.services().get(name));
    let abroad = services
        .map(|service| &service.object)
        .filter(|service| object.has_namespace && service.name.namespace != object.name.namespace);
    abroad.filter_map(|service| missing_grant(store, object, service)).collect()
}

fn missing_grant(store: &Store, route: &Object, service: &Object) -> Option<Finding> {
    let namespace = &service.name.namespace;
    let grants = || store.objects_in(&REFERENCE_GRANTS, namespace);
    let admits = |grant: &Object| {
        let spec = &grant.tree["spec"];
        let is_route = |from: &Node| {
            from["kind"].text() == route.kind && from["namespace"].text() == route.name.namespace
        };
        let is_service = |to: &Node| {
            to["kind"].text() == service.kind
                && to["name"].as_str().is_none_or(|name| name == service.name.name)
        };
        spec["from"].items().iter().any(is_route) && spec["to"].items().iter().any(is_service)
    };
    if grants().any(admits) {
        return None;
    }
    let (severity, seen) = if store.coverage.is_complete(&REFERENCE_GRANTS, namespace) {
        (Severity::Critical, "")
    } else if grants().next().is_some() {
        (Severity::Warning, " that was seen")
    } else {
        (Severity::Info, " that was seen")
    };
    let message = format!(
        "no ReferenceGrant{seen} lets {route} use {service}. Without one it gets no target group"
    );
    let spec = json!({
        "from": [{"group": route.group, "kind": route.kind, "namespace": route.name.namespace}],
        "to": [{"group": "", "kind": service.kind, "name": service.name.name}],
    });
    let wanted = format!("{}-from-{}", service.name.name, route.name.namespace);
    let name = free_name(&wanted, |name| grants().any(|grant| grant.name.name == name));
    let grant =
        new_object(REFERENCE_GRANTS.api_version, REFERENCE_GRANTS.kind, &name, service, spec);
    let fix = Fix::saying("If the Service's owner agrees, add that grant.").create(&grant);
    let finding = invalid_ingress::RULE.finding(Spot::new(route, 0), message).reason("no-grant");
    Some(finding.severity(severity).fix(fix))
}

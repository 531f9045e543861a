//! A Service whose annotations keep GKE from building what was meant.

use serde_json::{Map, Value as Json};

use crate::clouds::gke::ingress::INFO;
use crate::clouds::gke::ingress::annotations::{
    APP_PROTOCOLS, AnnotationFault, BACKEND_CONFIG, FAMILIES, Family, NEG, asks_for_negs,
    backend_config_for, field,
};
use crate::clouds::gke::ingress::backend::IngressBackend;
use crate::clouds::gke::ingress::class::Class;
use crate::findings::invalid_annotation;
use crate::k8s::{Frontend, Object};
use crate::lb::fixes::Fix;
use crate::lb::fixes::likeness::is_within_typos;
use crate::lb::{Backend, Finding, Spot, Target};
use crate::model::protocol::Protocol;
use crate::yaml::{Change, Node};

/// At most one for each annotation, since its first mistake hides the others.
pub fn findings(backend: &IngressBackend<'_>, uses: &Backend<'_>) -> Vec<Finding> {
    let [config, protocols, neg] =
        FAMILIES.map(|family| malformed(backend, family).or_else(|| misspelt(backend, family)));
    let found = [
        config.or_else(|| config_for_no_port(backend)),
        protocols.or_else(|| protocol_for_no_port(backend)),
        neg.or_else(|| neg_required(backend, uses)),
    ];
    found.into_iter().flatten().collect()
}

/// Whether GKE passes over an annotation that was meant for this port, with no error.
pub fn has_one_without_effect(target: &Target<'_>) -> bool {
    FAMILIES.into_iter().any(|family| misspelt_key(&target.service.object, family).is_some())
        || config_meant_for_port(target).is_some()
}

/// Whether a finding about the NEG annotation already says why the Service has no NEG.
pub fn has_neg_mistake(backend: &Backend<'_>, service: &Object) -> bool {
    let is_malformed = NEG.read(service).is_some_and(|annotation| annotation.entries.is_err());
    is_malformed || misspelt_key(service, &NEG).is_some() || internal_ingress(backend).is_some()
}

fn internal_ingress<'a>(backend: &Backend<'a>) -> Option<&'a Frontend> {
    backend.frontends().find(|ingress| Class::of(ingress).is_some_and(Class::is_internal))
}

fn invalid(service: &Object, line: u32, reason: &'static str, message: String) -> Finding {
    invalid_annotation::RULE.finding(Spot::new(service, line), message).reason(reason)
}

fn malformed(backend: &IngressBackend<'_>, family: &'static Family) -> Option<Finding> {
    let target = backend.target();
    let service = &target.service.object;
    let annotation = family.read(service)?;
    let fault = annotation.entries.clone().err()?;
    let meant =
        Some(family.meant_by(&annotation.node.text(), target)).filter(|meant| !meant.is_null());
    let fix = match meant {
        Some(meant) => Fix::saying(format!("Write it as {meant}."))
            .and(backend.edit_annotation(family, Vec::new())),
        // Removing it could take IAP or a security policy from a port, so there is no edit.
        None if annotation.names_something() => {
            Fix::saying(r#"Say which port each BackendConfig is for: {"ports":{"PORT":"NAME"}}."#)
        }
        None => Fix::saying(
            r#"Remove the annotation, or name a BackendConfig in it: {"default":"NAME"}."#,
        )
        .edit(service, Change::remove(&["metadata", "annotations", annotation.key])),
    };
    let means_no_neg = family.usual_key == NEG.usual_key && fault != AnnotationFault::NotAString;
    let can_do_without =
        target.service.has_node_ports() && !target.service.withholds_node_port(target.port);
    let stops_sync = fault != AnnotationFault::NotAString && !(means_no_neg && can_do_without);
    let effect = if means_no_neg { ". That counts as having no NEG" } else { "" };
    let message = format!("the annotation {} {fault}{effect}", annotation.key);
    let finding = invalid(service, annotation.node.line, "malformed", message).fix(fix);
    Some(if stops_sync { finding.stops(&INFO) } else { finding })
}

fn misspelt(backend: &IngressBackend<'_>, family: &'static Family) -> Option<Finding> {
    let service = &backend.target().service.object;
    let (key, node) = misspelt_key(service, family)?;
    let [from, to] = [key, family.usual_key].map(|key| ["metadata", "annotations", key]);
    let renaming = Fix::of_edit(service, Change::relocate(&from, &to));
    Some(invalid_annotation::misspelt(
        Spot::new(service, node.line),
        key,
        family.usual_key,
        renaming,
    ))
}

fn misspelt_key<'a>(service: &'a Object, family: &Family) -> Option<(&'a str, &'a Node)> {
    let (_, usual) = family.usual_key.split_once('/')?;
    let is_near = |(domain, name): (&str, &str)| {
        (domain.contains("google") || domain.contains("gke"))
            && is_within_typos(&name.to_lowercase(), usual, usual.len() / 6)
    };
    let annotations = service.annotations();
    if family.keys.iter().any(|key| !annotations[key].is_null()) {
        return None;
    }
    let is_known = |key: &str| FAMILIES.iter().any(|family| family.keys.contains(&key));
    annotations
        .entries()
        .find(|(key, _)| !is_known(key) && key.split_once('/').is_some_and(is_near))
}

fn config_for_no_port(backend: &IngressBackend<'_>) -> Option<Finding> {
    let service = &backend.target().service.object;
    let annotation = BACKEND_CONFIG.read(service)?;
    let (port, config) = config_meant_for_port(backend.target())?;
    let fix = Fix::saying(format!("Give {config} to the Service's own port."))
        .and(backend.attach_config(&config));
    let message = format!(
        "{} gives the BackendConfig {config} to the port \"{port}\", which is neither the name \
         nor the number of a Service port. GKE ignores that entry",
        annotation.key
    );
    Some(invalid(service, annotation.node.line, "ignored", message).fix(fix))
}

/// The key that names no port, and the BackendConfig that it gives.
fn config_meant_for_port(target: &Target<'_>) -> Option<(String, String)> {
    let entries = BACKEND_CONFIG.entries(&target.service.object)?;
    if backend_config_for(&entries, target.port).is_some() {
        return None;
    }
    let ports = &target.service.ports;
    let names_a_port = |key: &str| ports.iter().any(|port| port.is_written_as(key));
    entry_meant_for_port(target, field(&entries, "ports").as_object()?, names_a_port)
}

fn protocol_for_no_port(backend: &IngressBackend<'_>) -> Option<Finding> {
    let target = backend.target();
    let service = target.service;
    let annotation = APP_PROTOCOLS.read(&service.object)?;
    let entries =
        annotation.entries.ok().filter(|entries| !entries.contains_key(&target.port.name))?;
    let names_a_port = |key: &str| service.ports.iter().any(|port| port.name == key);
    let (port, value) = entry_meant_for_port(target, &entries, names_a_port)?;
    let protocol = Protocol::named(&value).filter(|protocol| protocol.is_tls())?;

    // A plain probe on the port shows that the entry is a leftover, and obeying it would do harm.
    let is_leftover =
        target.http_probe_on(target.serving_port()).is_some_and(|(_, http)| !http.is_tls);
    let fix = if is_leftover {
        Fix::saying("Remove the entry.")
    } else {
        backend.set_app_protocol(protocol)
    };
    let message = format!(
        "{} is keyed by a port's name, and none is named \"{port}\". GKE ignores that entry, \
         and speaks plain HTTP in place of {protocol}",
        annotation.key
    );
    Some(
        invalid(&service.object, annotation.node.line, "port-not-named", message)
            .only_info_if(is_leftover)
            .fix(fix),
    )
}

/// The entry that was probably meant for this port, among those that name no port.
fn entry_meant_for_port(
    target: &Target<'_>,
    entries: &Map<String, Json>,
    names_a_port: impl Fn(&str) -> bool,
) -> Option<(String, String)> {
    let port = target.port;
    let numbers = [Some(port.number), target.serving_port(), port.node_port];
    let is_for_port = |key: &str| {
        key.parse().is_ok_and(|number| numbers.contains(&Some(number)))
            || key == port.target.to_string()
            || key.eq_ignore_ascii_case(&port.name)
    };
    let unmatched = || entries.iter().filter(|(key, _)| !names_a_port(key));
    // Of entries that differ, none is likelier than another.
    let is_plain = |(_, first): &(_, &Json)| unmatched().all(|(_, value)| value == *first);
    let for_only_port =
        if target.service.ports.len() == 1 { unmatched().next().filter(is_plain) } else { None };
    let (key, value) = unmatched().find(|(key, _)| is_for_port(key)).or(for_only_port)?;
    Some((key.clone(), value.as_str().filter(|value| !value.is_empty())?.to_owned()))
}

fn neg_required(backend: &IngressBackend<'_>, uses: &Backend<'_>) -> Option<Finding> {
    let service = &backend.target().service.object;
    let ingress = &internal_ingress(uses)?.object;
    if asks_for_negs(service) {
        return None;
    }
    let line = NEG.read(service).map_or(0, |annotation| annotation.node.line);
    let message = format!(
        "{ingress} is internal, so its Services need cloud.google.com/neg with \
            \"ingress\": true"
    );
    Some(
        invalid(service, line, "neg-required", message)
            .fix(Fix::saying("Turn NEGs on.").and(backend.use_negs())),
    )
}

//! Mistakes in an Ingress as a whole.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde_json::{Value as Json, json};

use super::{create_missing, invalid};
use crate::clouds::gke::ingress::annotations::{BACKEND_CONFIG, FAMILIES, Family};
use crate::clouds::gke::ingress::class::Class;
use crate::clouds::gke::ingress::names::BACKENDS_ANNOTATION;
use crate::clouds::gke::ingress::{FRONTEND_CONFIG_ANNOTATION, FRONTEND_CONFIGS, status};
use crate::clouds::gke::scope_flag;
use crate::findings::shared::references::{Misnamed, unseen};
use crate::findings::{ignored_ingress, invalid_annotation, lb_failing, missing_frontend_config};
use crate::k8s::{CLASS_ANNOTATION, Frontend, Name, Store};
use crate::lb::fixes::likeness::{MAX_SEARCHED, is_alike};
use crate::lb::fixes::{Fix, new_object};
use crate::lb::{Basis, Finding, Health, Spot, StatusEntry};
use crate::model::stages::Severity;
use crate::model::text::shell_word;
use crate::yaml::{Change, Node};

/// The fix for a rule holds all of the rules, so only this many findings of an Ingress carry it.
const MAX_COPIES_OF_RULES: usize = 16;

pub fn findings(store: &Store, ingress: &Frontend) -> Vec<Finding> {
    let mut findings = Vec::from_iter(ignored(ingress));
    findings.extend(frontend_config(store, ingress));
    findings.extend(rules(ingress));
    findings.extend(super::paths::findings(ingress));
    findings.extend(unmatched_failures(store, ingress));
    findings.extend(FAMILIES.into_iter().filter_map(|family| misplaced(store, ingress, family)));
    findings
}

fn ignored(ingress: &Frontend) -> Option<Finding> {
    let Some(Class::Ignored(meant)) = Class::of(ingress) else { return None };
    let object = &ingress.object;
    let written = ingress.annotated_class();
    let line = match written {
        Some(_) => object.annotations()[CLASS_ANNOTATION].line,
        None => object.tree["spec"]["ingressClassName"].line,
    };
    let why = match written {
        Some(class) => format!("it has no class named \"{class}\""),
        None => "it does not read `ingressClassName`, and skips an Ingress that has only that"
            .to_owned(),
    };
    let fix = Fix::saying(format!(
        "Give the class {meant} in the annotation {CLASS_ANNOTATION}, and only there."
    ))
    .edit(object, Change::remove(&["spec", "ingressClassName"]))
    .edit(object, Change::set(&["metadata", "annotations", CLASS_ANNOTATION], meant));
    let message = format!("GKE builds no load balancer for {object}: {why}");
    Some(ignored_ingress::RULE.finding(Spot::new(object, line), message).fix(fix))
}

fn frontend_config(store: &Store, ingress: &Frontend) -> Option<Finding> {
    let object = &ingress.object;
    let annotation = &object.annotations()[FRONTEND_CONFIG_ANNOTATION];
    let name = annotation.as_str().filter(|name| !name.is_empty())?;
    if Class::of(ingress).is_some_and(Class::is_internal) {
        let removal = Change::remove(&["metadata", "annotations", FRONTEND_CONFIG_ANNOTATION]);
        let message =
            format!("{object} is internal, and only an external Ingress can have a FrontendConfig");
        let fix = Fix::saying("Remove the annotation.").edit(object, removal);
        return Some(
            invalid(object, annotation.line, "internal-frontend-config", message).fix(fix),
        );
    }
    if store.object(&FRONTEND_CONFIGS, &object.name.sibling(name)).is_some() {
        return None;
    }

    let is_sure = store.coverage.is_complete(&FRONTEND_CONFIGS, &object.name.namespace);
    let (rule, spot) = (&missing_frontend_config::RULE, Spot::new(object, annotation.line));
    if let Some(meant) = unused_frontend_config_like(store, &object.name.sibling(name)) {
        let renaming = Change::set(&["metadata", "annotations", FRONTEND_CONFIG_ANNOTATION], meant);
        let misnamed = Misnamed { kind: FRONTEND_CONFIGS.kind, written: name, meant, is_sure };
        return Some(misnamed.finding(rule, spot, Fix::of_edit(object, renaming)));
    }
    if !is_sure {
        let finding = rule.finding(
            spot,
            format!("{object} names the FrontendConfig {name}, which {}", unseen(object)),
        );
        return Some(
            finding
                .severity(Severity::Info)
                .fix(Fix::saying("Make sure that it exists in the cluster.")),
        );
    }
    let config =
        new_object(FRONTEND_CONFIGS.api_version, FRONTEND_CONFIGS.kind, name, object, json!({}));
    Some(
        rule.finding(
            spot,
            format!("{object} names the FrontendConfig {name}, which does not exist"),
        )
        .fix(create_missing(&config)),
    )
}

fn unused_frontend_config_like<'a>(store: &'a Store, missing: &Name) -> Option<&'a str> {
    let configs = store.objects(FRONTEND_CONFIGS.group(), FRONTEND_CONFIGS.kind);
    let siblings =
        configs.map(|config| &config.name).filter(|name| name.namespace == missing.namespace);
    let alike = siblings.take(MAX_SEARCHED).find(|name| is_alike(&name.name, &missing.name))?;
    let names_it = |ingress: &Frontend| {
        ingress.object.name.namespace == alike.namespace
            && ingress.object.annotations()[FRONTEND_CONFIG_ANNOTATION].as_str()
                == Some(&alike.name)
    };
    (!store.frontends().any(names_it)).then_some(&alike.name)
}

/// A failing backend is never passed over because its name fits no Service.
fn unmatched_failures(store: &Store, ingress: &Frontend) -> Vec<Finding> {
    let object = &ingress.object;
    let entries = status::decode(store, ingress).into_iter();
    let failing =
        entries.filter(|entry| entry.health == Health::Unhealthy && entry.backend.is_none());
    let is_regional = Class::of(ingress).is_some_and(Class::is_regional);
    let line = object.annotations()[BACKENDS_ANNOTATION].line;
    let findings = failing.map(|StatusEntry { name, .. }| {
        let command = format!(
            "gcloud compute backend-services describe {} --format='value(description)' {}",
            scope_flag(is_regional),
            shell_word(name.trim_start_matches('-'))
        );
        let fix = Fix::saying(
            "Its description names its Service. Run `check` on the cluster, or with \
                that Service in the input:",
        )
        .run(command);
        let message = format!(
            "Google reports the backend {name} of {object} UNHEALTHY, and that name fits \
                no Service port that was seen"
        );
        lb_failing::RULE
            .finding(Spot::new(object, line), message)
            .reason("unmatched")
            .basis(Basis::Seen)
            .severity(Severity::Warning)
            .fix(fix)
    });
    findings.collect()
}

fn rules(ingress: &Frontend) -> Vec<Finding> {
    let object = &ingress.object;
    let rules = object.tree["spec"]["rules"].items();
    if rules.is_empty() && !ingress.has_default_backend() {
        let finding = invalid(object, 0, "no-backend", format!("{object} sends traffic nowhere"));
        return vec![finding.fix(Fix::saying("Add `spec.rules` or `spec.defaultBackend`."))];
    }

    let mut findings = Vec::new();
    let mut rules_by_host = HashMap::default();
    for (index, rule) in rules.iter().enumerate() {
        let host = rule["host"].as_str().filter(|host| !host.is_empty()).unwrap_or("any host");
        if rule["http"].is_null() {
            let next = rules.get(index + 1);
            let is_split =
                next.is_some_and(|next| next["host"].is_null() && !next["http"].is_null());
            let is_harmless = !is_split && ingress.has_default_backend();
            let (effect, advice) = if is_split {
                (
                    "the next rule serves every host",
                    "Join the two rules: the dash before `http` splits them.",
                )
            } else {
                ("that host goes to the default backend", "Give the rule its paths, or remove it.")
            };
            let message = format!("in {object}, the rule for {host} has no `http`, so {effect}");
            let finding = invalid(object, rule.line, "rule-without-http", message);
            findings.push(finding.only_info_if(is_harmless).fix(Fix::saying(advice)));
        } else if *rules_by_host.entry(host).and_modify(|count| *count += 1).or_insert(1) == 2 {
            let message =
                format!("{object} has several rules for {host}, and GKE keeps only the last");
            let fix = Fix::saying("Put their paths in one rule.");
            findings.push(invalid(object, rule.line, "duplicate-host", message).fix(fix));
        }
    }

    // One change fixes them all, and a report adds it up once.
    let worst = findings.iter().map(|finding| finding.severity).max();
    let of_worst = findings.iter_mut().filter(|finding| Some(finding.severity) == worst);
    for finding in of_worst.take(MAX_COPIES_OF_RULES) {
        finding.fix = std::mem::take(&mut finding.fix)
            .edit(object, Change::set(&["spec", "rules"], tidied(rules)));
    }
    findings
}

/// Joins a rule that a stray dash has split, drops the empty ones, and merges those of one host.
fn tidied(written: &[Node]) -> Vec<Json> {
    let mut rules: Vec<Json> = Vec::new();
    let mut places: HashMap<String, usize> = HashMap::default();
    let mut pending_host = None;
    for mut rule in written.iter().map(Node::to_json) {
        if rule["http"].is_null() {
            pending_host = Some(rule["host"].clone()).filter(Json::is_string);
            continue;
        }
        if let Some(host) = pending_host.take()
            && rule["host"].is_null()
        {
            rule = json!({"host": host, "http": rule["http"]});
        }
        let host = rule["host"].as_str().unwrap_or_default().to_owned();
        let place = *places.entry(host).or_insert(rules.len());
        match rules.get_mut(place) {
            Some(first) => {
                let paths = [&*first, &rule].map(|rule| rule["http"]["paths"].as_array());
                let paths = Json::from_iter(paths.into_iter().flatten().flatten().cloned());
                *first = Node::from(&*first)
                    .changed(&[Change::set(&["http", "paths"], paths)])
                    .to_json();
            }
            None => rules.push(rule),
        }
    }
    rules
}

fn misplaced(store: &Store, ingress: &Frontend, family: &'static Family) -> Option<Finding> {
    let object = &ingress.object;
    let annotation = family.read(object)?;
    // A Service that was not seen may lack it too.
    let services =
        ingress.backends.iter().map(|it| (&it.service, store.services().get(&it.service)));
    let mut lacking: BTreeMap<_, _> = services.collect();
    lacking.retain(|_, service| service.is_none_or(|it| family.read(&it.object).is_none()));
    if !family.is_only_on(ingress, store) {
        lacking.clear();
    }

    let at = ["metadata", "annotations", annotation.key];
    let removal = |advice| Fix::saying(advice).edit(object, Change::remove(&at));
    let fix = match Vec::from_iter(lacking.values())[..] {
        [] => removal("Remove it from the Ingress."),
        [Some(service)] => removal("Move it to the Service.")
            .edit(&service.object, Change::set(&at, annotation.node.text())),
        // On a Service that it was not meant for, it could break a check that works.
        _ => Fix::saying("Move it to the Services that it was meant for. Only you know which."),
    };
    // The other two annotations come to light on the Service, if they are missed there.
    let is_harmless =
        lacking.values().all(Option::is_none) || family.usual_key != BACKEND_CONFIG.usual_key;
    let message = format!(
        "the annotation {} has no effect on {object}. GKE reads it on Services",
        annotation.key
    );
    let finding =
        invalid_annotation::RULE.finding(Spot::new(object, annotation.node.line), message);
    Some(finding.reason("on-ingress").only_info_if(is_harmless).fix(fix))
}

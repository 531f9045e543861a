//! Mistakes in an Ingress as a whole.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde_json::{Value as Json, json};

use crate::k8s::{CLASS_ANNOTATION, Frontend, Name, Store};
use crate::lb::cause::{Referent, Shared, misnamed_severity};
use crate::lb::fixes::likeness::{MAX_SEARCHED, is_alike};
use crate::lb::fixes::{Caution, Remedy, new_object};
use crate::lb::gke::ingress::annotations::{BACKEND_CONFIG, FAMILIES, Family};
use crate::lb::gke::ingress::class::Class;
use crate::lb::gke::ingress::names::{BACKENDS_ANNOTATION, ReportedBackends};
use crate::lb::gke::ingress::{FRONTEND_CONFIG_ANNOTATION, FRONTEND_CONFIGS, status};
use crate::lb::gke::{Advice, Cause};
use crate::lb::{Health, Problem, StatusEntry};
use crate::model::findings::Severity;
use crate::yaml::{Change, Node};

/// The fix for a rule holds all of the rules, so only this many findings of an Ingress carry it.
const MAX_COPIES_OF_RULES: usize = 16;

pub fn problems(store: &Store, ingress: &Frontend) -> Vec<Problem> {
    let mut problems = Vec::from_iter(ignored(ingress));
    problems.extend(frontend_config(store, ingress));
    problems.extend(rules(ingress));
    problems.extend(super::paths::problems(ingress));
    problems.extend(unmatched_failures(store, ingress));
    problems.extend(FAMILIES.into_iter().filter_map(|family| misplaced(store, ingress, family)));
    problems
}

fn ignored(ingress: &Frontend) -> Option<Problem> {
    let Some(Class::Ignored(meant)) = Class::of(ingress) else { return None };
    let object = &ingress.object;
    let written = ingress.annotated_class();
    let line = match written {
        Some(_) => object.annotations()[CLASS_ANNOTATION].line,
        None => object.tree["spec"]["ingressClassName"].line,
    };
    let remedy = Remedy::of_edit(object, Change::remove(&["spec", "ingressClassName"]))
        .edit(object, Change::set(&["metadata", "annotations", CLASS_ANNOTATION], meant));
    Some(Problem::new(Cause::IgnoredIngress { meant, written }, object, line).fix(remedy))
}

fn frontend_config(store: &Store, ingress: &Frontend) -> Option<Problem> {
    let object = &ingress.object;
    let annotation = &object.annotations()[FRONTEND_CONFIG_ANNOTATION];
    let name = annotation.as_str().filter(|name| !name.is_empty())?;
    if Class::of(ingress).is_some_and(Class::is_internal) {
        let removal = Change::remove(&["metadata", "annotations", FRONTEND_CONFIG_ANNOTATION]);
        let problem = Problem::new(Cause::InternalFrontendConfig, object, annotation.line);
        return Some(problem.fix(Remedy::of_edit(object, removal)));
    }
    if store.object(&FRONTEND_CONFIGS, &object.name.sibling(name)).is_some() {
        return None;
    }

    let is_sure = store.coverage.is_complete(&FRONTEND_CONFIGS, &object.name.namespace);
    if let Some(meant) = unused_frontend_config_like(store, &object.name.sibling(name)) {
        let at = ["metadata", "annotations", FRONTEND_CONFIG_ANNOTATION];
        let cause = Shared::Misnamed {
            referent: Referent::FrontendConfig,
            written: name.to_owned(),
            meant: meant.to_owned(),
            is_sure,
        };
        let problem =
            Problem::new(cause, object, annotation.line).severity(misnamed_severity(is_sure));
        return Some(problem.fix(Remedy::of_edit(object, Change::set(&at, meant))));
    }
    let cause = Cause::MissingFrontendConfig { name: name.to_owned(), is_sure };
    let problem = Problem::new(cause, object, annotation.line);
    if !is_sure {
        return Some(problem.only_info_if(true));
    }
    let config =
        new_object(FRONTEND_CONFIGS.api_version, FRONTEND_CONFIGS.kind, name, object, json!({}));
    Some(problem.fix(Remedy::default().create(&config).caution(Caution::SettingsAreUnknown)))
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
fn unmatched_failures(store: &Store, ingress: &Frontend) -> Vec<Problem> {
    let object = &ingress.object;
    let entries = status::decode(store, ingress, &ReportedBackends::of(object)).into_iter();
    let failing =
        entries.filter(|entry| entry.health == Health::Unhealthy && entry.backend.is_none());
    let is_regional = Class::of(ingress).is_some_and(Class::is_regional);
    let line = object.annotations()[BACKENDS_ANNOTATION].line;
    let problems = failing.map(|StatusEntry { name, .. }| {
        let remedy = Remedy::of(Advice::DescribeBackend { name: name.clone(), is_regional });
        Problem::new(Cause::UnmatchedBackend { name }, object, line)
            .severity(Severity::Warning)
            .fix(remedy)
    });
    problems.collect()
}

fn rules(ingress: &Frontend) -> Vec<Problem> {
    let object = &ingress.object;
    let rules = object.tree["spec"]["rules"].items();
    if rules.is_empty() && !ingress.has_default_backend() {
        return vec![Problem::new(Cause::NoBackend, object, 0)];
    }

    let mut problems = Vec::new();
    let mut rules_by_host = HashMap::default();
    for (index, rule) in rules.iter().enumerate() {
        let host = rule["host"].as_str().filter(|host| !host.is_empty()).map(str::to_owned);
        if rule["http"].is_null() {
            let next = rules.get(index + 1);
            let is_split =
                next.is_some_and(|next| next["host"].is_null() && !next["http"].is_null());
            let is_harmless = !is_split && ingress.has_default_backend();
            let problem =
                Problem::new(Cause::RuleWithoutHttp { host, is_split }, object, rule.line);
            problems.push(problem.only_info_if(is_harmless));
        } else if *rules_by_host.entry(host.clone()).and_modify(|count| *count += 1).or_insert(1)
            == 2
        {
            problems.push(Problem::new(Cause::DuplicateHost { host }, object, rule.line));
        }
    }

    // One change mends them all, and a report adds it up once.
    let worst = problems.iter().map(|problem| problem.severity).max();
    let of_worst = problems.iter_mut().filter(|problem| Some(problem.severity) == worst);
    for problem in of_worst.take(MAX_COPIES_OF_RULES) {
        problem.remedy = Remedy::of_edit(object, Change::set(&["spec", "rules"], tidied(rules)));
    }
    problems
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
        if let Some(host) = pending_host.take().filter(|_| rule["host"].is_null()) {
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

fn misplaced(store: &Store, ingress: &Frontend, family: &'static Family) -> Option<Problem> {
    let object = &ingress.object;
    let annotation = family.read(object)?;
    let services = ingress
        .backends
        .iter()
        .filter_map(|backend| Some((&backend.service, store.services().get(&backend.service)?)));
    let lacking: BTreeMap<_, _> =
        services.filter(|(_, service)| family.read(&service.object).is_none()).collect();

    let at = ["metadata", "annotations", annotation.key];
    let removal = Remedy::of_edit(object, Change::remove(&at));
    let remedy = match Vec::from_iter(lacking.values())[..] {
        [] => removal,
        [service] => removal.edit(&service.object, Change::set(&at, annotation.node.text())),
        // On a Service that it was not meant for, it could break a check that works.
        _ => Remedy::default(),
    };
    // The other two annotations come to light on the Service, if they are missed there.
    let is_harmless = lacking.is_empty() || family.usual_key != BACKEND_CONFIG.usual_key;
    let cause = Cause::AnnotationOnIngress { key: annotation.key, lacking: lacking.len() };
    Some(Problem::new(cause, object, annotation.node.line).only_info_if(is_harmless).fix(remedy))
}

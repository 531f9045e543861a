//! Mistakes in an Ingress as a whole.

use std::collections::HashMap;

use serde_json::{Value as Json, json};

use super::{Context, missing};
use crate::lb::gke::annotations::{BACKEND_CONFIG, FAMILIES, Family};
use crate::lb::gke::fixes::{Change, Remedy, new_object, slot};
use crate::lb::gke::objects::{Class, FRONTEND_CONFIG, Frontend, INGRESS_CLASS};
use crate::lb::gke::problem::Problem;
use crate::model::findings::config::{
    IGNORED_INGRESS, INVALID_ANNOTATION, INVALID_INGRESS, MISSING_FRONTEND_CONFIG,
};

pub fn problems(context: &Context<'_>, ingress: &Frontend) -> Vec<Problem> {
    if ingress.is_route() {
        return Vec::new();
    }
    let misplaced = FAMILIES.into_iter().filter_map(|family| misplaced(context, ingress, family));
    let single = [ignored(ingress), frontend_config(context, ingress)].into_iter().flatten();
    single.chain(rules(ingress)).chain(misplaced).collect()
}

fn ignored(ingress: &Frontend) -> Option<Problem> {
    let (Class::Ignored(class), object) = (&ingress.class, &ingress.object) else { return None };
    let (annotation, field) =
        (&object.annotations()[INGRESS_CLASS], &object.tree["spec"]["ingressClassName"]);
    let (line, why) = match annotation.text().as_str() {
        "" => (
            field.line,
            "it does not read `ingressClassName`, and skips an Ingress that has only that"
                .to_owned(),
        ),
        written => (annotation.line, format!("it has no class named \"{written}\"")),
    };
    let remedy = Remedy::say(format!(
        "Give the class {class} in the annotation {INGRESS_CLASS}, and only there."
    ))
    .edit(object, Change::remove(&["spec", "ingressClassName"]))
    .edit(object, Change::set(&["metadata", "annotations", INGRESS_CLASS], (*class).into()));
    Some(
        Problem::new(
            &IGNORED_INGRESS,
            object,
            line,
            format!("GKE builds no load balancer for {object}: {why}"),
        )
        .fix(remedy),
    )
}

fn frontend_config(context: &Context<'_>, ingress: &Frontend) -> Option<Problem> {
    let object = &ingress.object;
    let annotation = &object.annotations()[FRONTEND_CONFIG];
    let name = annotation.as_str().filter(|name| !name.is_empty())?;
    if ingress.is_internal() {
        let message =
            format!("{object} is internal, and only an external Ingress can have a FrontendConfig");
        let remedy = Remedy::say("Remove the annotation.")
            .edit(object, Change::remove(&["metadata", "annotations", FRONTEND_CONFIG]));
        return Some(
            Problem::new(&INVALID_INGRESS, object, annotation.line, message)
                .reason("internal-frontend-config")
                .fix(remedy),
        );
    }
    if context.inventory.frontend_configs.contains(&object.name.sibling(name)) {
        return None;
    }
    let is_sure = context.inventory.has_every("FrontendConfig");
    let (state, remedy) = if is_sure {
        (
            "does not exist",
            missing::create(new_object(
                "networking.gke.io/v1beta1",
                "FrontendConfig",
                name,
                object,
                json!({}),
            )),
        )
    } else {
        ("is not in the input", Remedy::say("Make sure that it exists in the cluster."))
    };
    let message = format!("{object} names the FrontendConfig {name}, which {state}");
    Some(
        Problem::new(&MISSING_FRONTEND_CONFIG, object, annotation.line, message)
            .only_info_if(!is_sure)
            .fix(remedy),
    )
}

fn rules(ingress: &Frontend) -> Vec<Problem> {
    let object = &ingress.object;
    let rules = object.tree["spec"]["rules"].items();
    let problem = |line, reason, message: String| {
        Problem::new(&INVALID_INGRESS, object, line, message).reason(reason)
    };
    if rules.is_empty() && ingress.gets_default_backend() {
        let remedy = Remedy::say("Add `spec.rules` or `spec.defaultBackend`.");
        return vec![
            problem(0, "no-backend", format!("{object} sends traffic nowhere")).fix(remedy),
        ];
    }
    let tidy = |advice: &str| Remedy::say(advice).edit(object, Change::new(tidy_rules));
    let (mut problems, mut counts) = (Vec::new(), HashMap::new());
    for (index, rule) in rules.iter().enumerate() {
        let host = rule["host"].as_str().filter(|host| !host.is_empty()).unwrap_or("any host");
        if rule["http"].is_null() {
            let is_split = rules
                .get(index + 1)
                .is_some_and(|next| next["host"].is_null() && !next["http"].is_null());
            let (effect, advice) = if is_split {
                (
                    "the next rule serves every host",
                    "Join the two rules: the dash before `http` splits them.",
                )
            } else {
                ("that host goes to the default backend", "Give the rule its paths, or remove it.")
            };
            let message = format!("in {object}, the rule for {host} has no `http`, so {effect}");
            let is_harmless = !is_split && !ingress.gets_default_backend();
            problems.push(
                problem(rule.line, "rule-without-http", message)
                    .only_info_if(is_harmless)
                    .fix(tidy(advice)),
            );
        } else if *counts.entry(host).and_modify(|count| *count += 1).or_insert(1) == 2 {
            let message =
                format!("{object} has several rules for {host}, and GKE keeps only the last");
            problems.push(
                problem(rule.line, "duplicate-host", message)
                    .fix(tidy("Put their paths in one rule.")),
            );
        }
    }
    problems
}

/// Joins a rule that a stray dash has split, drops the empty ones, and merges those of one host.
fn tidy_rules(ingress: &mut Json) {
    let Json::Array(rules) = slot(ingress, &["spec", "rules"]) else { return };
    let (mut places, mut pending_host) = (HashMap::<String, usize>::new(), None);
    for mut rule in std::mem::take(rules) {
        if rule["http"].is_null() {
            pending_host = Some(rule["host"].clone()).filter(Json::is_string);
            continue;
        }
        if let Some(host) = pending_host.take().filter(|_| rule["host"].is_null()) {
            rule = json!({"host": host, "http": rule["http"]});
        }
        let host = rule["host"].as_str().unwrap_or_default().to_owned();
        let place = *places.entry(host).or_insert(rules.len());
        match rules.get_mut(place).map(|first| slot(first, &["http", "paths"])) {
            Some(Json::Array(paths)) => {
                paths.extend(rule["http"]["paths"].as_array().into_iter().flatten().cloned())
            }
            Some(none) => *none = rule["http"]["paths"].clone(),
            None => rules.push(rule),
        }
    }
}

fn misplaced(
    context: &Context<'_>,
    ingress: &Frontend,
    family: &'static Family,
) -> Option<Problem> {
    let object = &ingress.object;
    let annotation = family.read(object)?;
    let services = ingress
        .backends
        .iter()
        .filter_map(|backend| context.inventory.services.get(&backend.service));
    let mut lacking: Vec<_> =
        services.filter(|service| family.read(&service.object).is_none()).collect();
    lacking.sort_by_key(|service| &service.object.name);
    lacking.dedup_by_key(|service| &service.object.name);
    let path = ["metadata", "annotations", annotation.key];
    let remove = |advice| Remedy::say(advice).edit(object, Change::remove(&path));
    let remedy = match lacking[..] {
        [] => remove("Remove it from the Ingress."),
        [service] => remove("Move it to the Service.")
            .edit(&service.object, Change::set(&path, annotation.node.text().into())),
        // On a Service that it was not meant for, it could break a check that works.
        _ => Remedy::say("Move it to the Services that it was meant for. Only you know which."),
    };
    let message = format!(
        "the annotation {} has no effect on {object}. GKE reads it on Services",
        annotation.key
    );
    // The other two come to light on the Service, if they are missed there.
    let is_harmless = lacking.is_empty() || !std::ptr::eq(family, &BACKEND_CONFIG);
    let problem = Problem::new(&INVALID_ANNOTATION, object, annotation.node.line, message);
    Some(problem.reason("on-ingress").only_info_if(is_harmless).fix(remedy))
}

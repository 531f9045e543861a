//! A Service that selects the pods of another app too. A canary of the same app is no fault.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::Case;
use crate::lb::gke::backend::Resolved;
use crate::lb::gke::fixes::{Change, Remedy};
use crate::lb::gke::inventory::selects;
use crate::lb::gke::objects::Workload;
use crate::lb::gke::problem::Problem;
use crate::model::findings::config::SHARED_SELECTOR;

/// Words that tell the releases of one app apart.
const TRACKS: [&str; 12] = [
    "canary", "stable", "primary", "preview", "blue", "green", "beta", "next", "new", "old",
    "legacy", "baseline",
];
/// Their values change with each release, or are set by a controller.
const UNSTABLE_LABELS: [&str; 7] =
    ["hash", "version", "chart", "revision", "pod-name", "pod-index", "uid"];
const NEW_LABEL: &str = "app.kubernetes.io/component";

pub fn shared(case: &Case<'_>) -> Option<Problem> {
    let (backend, service) = (case.resolved, &case.resolved.service.object);
    let by_owner: BTreeMap<_, _> =
        backend.endpoints().map(|one| ((&one.owner_name, &one.owner_kind), one)).collect();
    let likeness =
        |one: &Workload| (strsim::jaro(&one.owner_name, &service.name.name) * 1000.0) as u32;
    let meant = *by_owner.values().max_by_key(|one| (serves(backend, one), likeness(one)))?;
    let (others, kept): (Vec<_>, Vec<_>) =
        by_owner.into_values().partition(|one| is_another_app(backend, meant, one));

    let more =
        if others.len() > 1 { format!(" and {} more", others.len() - 1) } else { String::new() };
    let message = format!(
        "the Service selects the pods of {}{more} as well as those of {}, so checks and users reach either",
        others.first()?.owner(),
        meant.owner()
    );
    let problem =
        Problem::new(&SHARED_SELECTOR, service, backend.service.spec_line("selector"), message);
    Some(problem.fix(narrow(case, meant, &kept, &others)))
}

fn serves(backend: &Resolved<'_>, workload: &Workload) -> bool {
    workload.spec.ports().any(|port| port.is(&backend.port.target))
}

fn is_another_app(backend: &Resolved<'_>, meant: &Workload, other: &Workload) -> bool {
    let image = |workload: &Workload| {
        let image = workload
            .spec
            .container_for(&backend.port.target)
            .map_or("", |container| &container.image);
        let name = image.rsplit('/').next().and_then(|last| last.split([':', '@']).next());
        stem(name.unwrap_or_default())
    };
    // Each has a Service of its own name, and each of those selects both.
    let namesake = backend.inventory.services.get(&other.object.name.sibling(&other.owner_name));
    let is_crossed = meant.owner_name == backend.service.object.name.name
        && namesake.is_some_and(|service| {
            !service.selector.is_empty() && selects(&service.selector, meant)
        });
    let is_release = stem(&meant.owner_name) == stem(&other.owner_name);
    let cannot_answer = serves(backend, meant) && !serves(backend, other);
    !is_release && (cannot_answer || is_crossed || image(meant) != image(other))
}

/// A name without the words for a track or a version.
fn stem(name: &str) -> String {
    let is_version = |word: &str| word.trim_start_matches('v').chars().all(|c| c.is_ascii_digit());
    let words =
        name.split(['-', '_', '.']).filter(|word| !TRACKS.contains(word) && !is_version(word));
    words.collect::<Vec<_>>().join("-")
}

fn narrow(case: &Case<'_>, meant: &Workload, kept: &[&Workload], others: &[&Workload]) -> Remedy {
    let service = &case.resolved.service.object;
    let select = |key: &str, value: &str| Change::set(&["spec", "selector", key], value.into());
    let tells_apart = |(key, value): &(&String, &String)| {
        let has = |one: &&Workload| one.spec.labels.get(*key) == Some(value);
        !UNSTABLE_LABELS.iter().any(|word| key.contains(word))
            && kept.iter().all(has)
            && !others.iter().any(has)
    };
    if let Some((key, value)) = meant.spec.labels.iter().find(tells_apart) {
        let advice = format!("Select only {}, by its label {key}={value}.", meant.owner());
        return Remedy::say(advice).edit(service, select(key, value));
    }

    let is_in_use = kept.iter().chain(others).any(|one| one.spec.labels.contains_key(NEW_LABEL));
    let (key, value) = (if is_in_use { "workload" } else { NEW_LABEL }, meant.owner_name.as_str());
    let remedy = Remedy::say(format!(
        "Give the pods of {} the label {key}={value}, and select by it.",
        meant.owner()
    ));
    let caution = "Change the selector only once the relabelled pods are ready, or the Service will have no endpoints.";
    if kept.iter().all(|one| one.owner_kind == one.object.kind && one.is_editable()) {
        let label = |one: &Workload| {
            Change::set(&[one.template_path, &["metadata", "labels", key]].concat(), value.into())
        };
        let remedy = kept.iter().fold(remedy, |remedy, one| remedy.edit(&one.object, label(one)));
        return remedy.edit(service, select(key, value)).caution(caution);
    }
    // Only pods were read, so what owns them is changed by command.
    let patch = |kind: &str, name: &str, patch: Json| {
        let (kind, patch) = (kind.to_lowercase(), patch.to_string());
        case.context.kubectl.command(service, &["patch", &kind, name, "--type=merge", "-p", &patch])
    };
    let relabel = |one: &Workload| {
        let pod = json!({"metadata": {"labels": {key: value}}});
        let whole = if one.owner_kind == "Pod" { pod } else { json!({"spec": {"template": pod}}) };
        patch(&one.owner_kind, &one.owner_name, whole)
    };
    let remedy = kept.iter().fold(remedy, |remedy, one| remedy.then_run(relabel(one)));
    remedy.then_say(caution).then_run(patch(
        "service",
        &service.name.name,
        json!({"spec": {"selector": {key: value}}}),
    ))
}

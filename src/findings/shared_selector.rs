use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use crate::k8s::{Pod, Service};
use crate::lb::fixes::likeness::similarity;
use crate::lb::{Facts, Finding, Fix, Rule, Target};
use crate::model::phrases::{joined, listed};
use crate::model::stages::{Severity, Stage};
use crate::yaml::Change;

pub static RULE: Rule = Rule {
    code: "shared-selector",
    stage: Stage::Pods,
    severity: Severity::Warning,
    summary: "a Service selects the pods of another app too",
    explanation: "Checks and users reach either app, and GKE copies the oldest pod's probe. Two \
        workloads are different apps if their images differ in name, only one declares the port, \
        or each has its own Service. A version or a canary is the same app.",
    fix: "Give each app's pods a label of their own. Once those are ready, add it to the \
        Service's selector.",
    conditions: &[selects_other_app],
    on_pod: None,
};

/// Words that tell the releases of one app apart.
const TRACKS: [&str; 12] = [
    "canary", "stable", "primary", "preview", "blue", "green", "beta", "next", "new", "old",
    "legacy", "baseline",
];
/// Parts of the labels whose values change with each release, or are set by a controller.
const UNSTABLE_LABELS: [&str; 8] =
    ["hash", "version", "chart", "revision", "pod-name", "pod-index", "uid", "topology"];
const NEW_LABEL: &str = "app.kubernetes.io/component";
const RELABEL_FIRST: &str = "Change the selector only once the relabelled pods are ready, or the Service will have no \
     endpoints.";

fn selects_other_app(facts: &Facts<'_, '_>) -> Option<Finding> {
    let target = facts.target()?;
    let by_owner: BTreeMap<_, _> = target.endpoints().map(|pod| (&pod.owner, pod)).collect();
    if by_owner.len() < 2 {
        return None;
    }
    let likeness = |pod: &Pod| similarity(&pod.owner.name, &target.service.object.name.name);
    let meant = *by_owner
        .values()
        .max_by_key(|pod| (serves(target, pod), !pod.is_of_job(), likeness(pod)))?;
    let (others, kept): (Vec<_>, Vec<_>) =
        by_owner.into_values().partition(|pod| is_another_app(target, meant, pod));
    if others.is_empty() {
        return None;
    }
    let names = listed(others.iter().map(|pod| &pod.owner), 1);
    let message = format!(
        "the Service selects the pods of {names} as well as those of {}, so checks and users \
         reach either",
        meant.owner
    );
    // Labelling the server's pods would restart them, which a Job is not worth.
    let fix = if others.iter().all(|pod| pod.is_of_job()) {
        relabel_jobs(target.service, &others)
    } else {
        narrow_selector(target, meant, &kept, &others)
    };
    Some(RULE.finding(target.at_spec("selector"), message).fix(fix))
}

fn serves(target: &Target<'_>, pod: &Pod) -> bool {
    pod.spec.ports().any(|port| port.is(&target.port.target))
}

fn is_another_app(target: &Target<'_>, meant: &Pod, other: &Pod) -> bool {
    let image = |pod: &Pod| {
        let image = pod.spec.container_for(&target.port.target).map_or("", |one| &one.image);
        let name = image.rsplit('/').next().and_then(|last| last.split([':', '@']).next());
        stem(name.unwrap_or_default())
    };
    // Each has a Service of its own name, and each of those selects both.
    let others_service = target.store.services().get(&other.object.name.sibling(&other.owner.name));
    let is_crossed = meant.owner.name == target.service.object.name.name
        && others_service
            .is_some_and(|one| !one.selector.is_empty() && meant.has_labels(&one.selector));
    let is_release = stem(&meant.owner.name) == stem(&other.owner.name);
    let cannot_answer = serves(target, meant) && !serves(target, other);
    !is_release && (cannot_answer || is_crossed || image(meant) != image(other))
}

/// A name without the words for a track or a version.
fn stem(name: &str) -> String {
    let is_version = |word: &str| word.trim_start_matches('v').chars().all(|c| c.is_ascii_digit());
    joined(
        name.split(['-', '_', '.']).filter(|word| !TRACKS.contains(word) && !is_version(word)),
        "-",
    )
}

/// Takes Jobs out of the Service by changing one of their labels.
fn relabel_jobs(service: &Service, jobs: &[&Pod]) -> Fix {
    let mut fix = Fix::default();
    let Some((key, selected)) = service.selector.first_key_value() else { return fix };
    let value = format!("{selected}-job");
    for job in jobs {
        fix = fix.say(format!(
            "Give the pods of {} the label {key}={value}. A Job that exists must be deleted and \
             created again for that.",
            job.owner
        ));
        // The template of a Job that exists cannot be changed.
        if job.object.kind == "CronJob" || !job.object.is_live() {
            fix = fix.edit(&job.object, label(job, key, &value));
        }
    }
    fix
}

/// `kept` are the releases of the app that is `meant`, itself included. Both lists have one pod of
/// each workload.
fn narrow_selector(target: &Target<'_>, meant: &Pod, kept: &[&Pod], others: &[&Pod]) -> Fix {
    let service = &target.service.object;
    let select = |key: &str, value: &str| Change::set(&["spec", "selector", key], value);
    let owner = &meant.owner;
    let kept_owners = BTreeSet::from_iter(kept.iter().map(|pod| &pod.owner));
    // Replicas can differ in a label, as a leader does, so every pod is looked at.
    let tells_apart = |(key, value): &(&String, &String)| {
        let has_it = |pod: &Pod| pod.spec.labels.get(*key) == Some(value);
        !UNSTABLE_LABELS.iter().any(|word| key.contains(word))
            && target.endpoints().all(|pod| has_it(pod) == kept_owners.contains(&pod.owner))
    };
    if let Some((key, value)) = meant.spec.labels.iter().find(tells_apart) {
        return Fix::saying(format!("Select only {owner}, by its label {key}={value}."))
            .edit(service, select(key, value));
    }

    let is_in_use = kept.iter().chain(others).any(|pod| pod.spec.labels.contains_key(NEW_LABEL));
    let (key, value) = (if is_in_use { "workload" } else { NEW_LABEL }, owner.name.as_str());
    let mut fix =
        Fix::saying(format!("Give the pods of {owner} the label {key}={value}, and select by it."));
    if kept.iter().all(|pod| pod.owner.kind == pod.object.kind && pod.is_editable()) {
        for pod in kept {
            fix = fix.edit(&pod.object, label(pod, key, value));
        }
        return fix.edit(service, select(key, value)).caution(RELABEL_FIRST);
    }

    // Only pods were read, so what owns them is changed by command.
    let patch = |fix: Fix, kind: &str, name: &str, patch: Json| {
        fix.kubectl(
            service,
            &["patch", &kind.to_lowercase(), name, "--type=merge", "-p", &patch.to_string()],
        )
    };
    for pod in kept {
        let labelled = json!({"metadata": {"labels": {key: value}}});
        let whole = if pod.owner.kind == "Pod" {
            labelled
        } else {
            json!({"spec": {"template": labelled}})
        };
        fix = patch(fix, &pod.owner.kind, &pod.owner.name, whole);
    }
    patch(
        fix.say(RELABEL_FIRST),
        "service",
        &service.name.name,
        json!({"spec": {"selector": {key: value}}}),
    )
}

fn label(pod: &Pod, key: &str, value: &str) -> Change {
    Change::set(&[pod.template_path, &["metadata", "labels", key]].concat(), value)
}

//! Adds remedies up, so that each object is changed once.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Map, Value as Json};

use super::{Kubectl, Remedy, Source, slot, take};
use crate::k8s::Object;
use crate::model::findings::{Fix, Step};
use crate::yaml::write;

/// What the cluster wrote, and applying a manifest should not.
const SERVER_METADATA: [&str; 7] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "managedFields",
    "selfLink",
    "finalizers",
];
const CONTROLLER_ANNOTATIONS: [&str; 11] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "deployment.kubernetes.io/revision",
    "cloud.google.com/neg-status",
    "ingress.kubernetes.io/backends",
    "ingress.kubernetes.io/url-map",
    "ingress.kubernetes.io/forwarding-rule",
    "ingress.kubernetes.io/target-proxy",
    "ingress.kubernetes.io/https-forwarding-rule",
    "ingress.kubernetes.io/https-target-proxy",
    "ingress.kubernetes.io/ssl-cert",
    "ingress.kubernetes.io/static-ip",
];

pub struct Plan<'a> {
    advice: Vec<Step>,
    pub cautions: BTreeSet<&'a str>,
    /// In the order to apply them: what is referred to comes first.
    drafts: Vec<Draft<'a>>,
}

struct Draft<'a> {
    object: &'a Object,
    is_new: bool,
    before: Json,
    after: Json,
}

impl<'a> Plan<'a> {
    pub fn new(remedies: &[&'a Remedy]) -> Self {
        let mut edits: Vec<_> = remedies.iter().flat_map(|remedy| &remedy.edits).collect();
        // A copy must take over the repairs made to its original.
        edits.sort_by_key(|edit| edit.source != Source::Existing);
        let (mut drafts, mut places) = (Vec::<Draft>::new(), HashMap::new());
        for edit in edits {
            let object = &edit.object;
            let key = |name: &'a str| (object.kind.as_str(), object.name.namespace.as_str(), name);
            let place = places.get(&key(&object.name.name)).copied().unwrap_or_else(|| {
                let before = as_manifest(object);
                let mut after = before.clone();
                if let Source::CopyOf(original) = &edit.source
                    && let Some(&original) = places.get(&key(original))
                {
                    let original: &Draft = &drafts[original];
                    after["spec"] = original.after["spec"].clone();
                }
                drafts.push(Draft {
                    object,
                    is_new: edit.source != Source::Existing,
                    before,
                    after,
                });
                drafts.len() - 1
            });
            places.insert(key(&object.name.name), place);
            edit.change.apply(&mut drafts[place].after);
        }
        drafts.retain(|draft| draft.is_new || draft.before != draft.after);
        let order = |kind: &str| {
            ["Service", "Ingress", "HTTPRoute", "GRPCRoute"].iter().position(|late| *late == kind)
        };
        drafts.sort_by_key(|draft| order(&draft.object.kind));

        let mut said = HashSet::new();
        let mut is_new = |step: &Step| {
            let (Step::Say(text) | Step::Run(text) | Step::Yaml(text)) = step;
            said.insert(text.clone())
        };
        // A paragraph for each remedy.
        let advice = remedies.iter().flat_map(|remedy| {
            let steps = remedy.advice.iter().cloned().chain(remedy.caution.clone().map(Step::Say));
            joined(steps.filter(&mut is_new))
        });
        let cautions = remedies.iter().filter_map(|remedy| remedy.caution.as_deref()).collect();
        Self { advice: advice.collect(), cautions, drafts }
    }

    /// Every changed object in full, ready for `kubectl apply`.
    pub fn manifests(&self) -> String {
        write::documents(self.drafts.iter().map(|draft| &draft.after))
    }

    /// The objects that lose a field, which `kubectl apply` removes only if it set it, each with a command that always does.
    pub fn removals(&self, kubectl: &Kubectl) -> impl Iterator<Item = (&'a Object, String)> {
        let losing = self
            .drafts
            .iter()
            .filter(|draft| !draft.is_new && removes_a_field(&draft.before, &draft.after));
        losing
            .map(|draft| (draft.object, kubectl.change(draft.object, &draft.before, &draft.after)))
    }

    /// For a report: GKE's own small objects as YAML, and a command for a change to any other.
    pub fn fix(&self, kubectl: &Kubectl) -> Fix {
        let step = |draft: &Draft| {
            let is_settings =
                matches!(draft.object.kind.as_str(), "BackendConfig" | "HealthCheckPolicy");
            let can_be_applied = is_settings && !removes_a_field(&draft.before, &draft.after);
            match (draft.is_new, may_hold_secrets(&draft.after)) {
                (true, true) => Step::Say(format!(
                    "{} has settings that may be secret, so only `--print-fix` prints it. Apply it first.",
                    draft.object
                )),
                (is_new, false) if is_new || can_be_applied => {
                    Step::Yaml(write::block(&draft.after, 0))
                }
                _ => Step::Run(kubectl.change(draft.object, &draft.before, &draft.after)),
            }
        };
        Fix([self.advice.clone(), joined(self.drafts.iter().map(step))].concat())
    }
}

/// Makes one step of neighbours of the same sort.
fn joined(steps: impl Iterator<Item = Step>) -> Vec<Step> {
    steps.fold(Vec::new(), |mut steps, step| {
        match (steps.last_mut(), step) {
            (Some(Step::Say(last)), Step::Say(next)) => *last += &format!(" {next}"),
            (Some(Step::Yaml(last)), Step::Yaml(next)) => *last += &format!("---\n{next}"),
            (Some(Step::Run(last)), Step::Run(next)) => *last += &format!("\n{next}"),
            (_, step) => steps.push(step),
        }
        steps
    })
}

fn as_manifest(object: &Object) -> Json {
    let mut json = object.tree.to_json();
    take(&mut json, &["status"]);
    for key in SERVER_METADATA {
        take(&mut json, &["metadata", key]);
    }
    for key in CONTROLLER_ANNOTATIONS {
        take(&mut json, &["metadata", "annotations", key]);
    }
    if json["metadata"]["annotations"].as_object().is_some_and(Map::is_empty) {
        take(&mut json, &["metadata", "annotations"]);
    }
    if object.has_namespace {
        *slot(&mut json, &["metadata", "namespace"]) = object.name.namespace.as_str().into();
    }
    json
}

/// A list needs no such care, since `kubectl apply` replaces it or merges it by key.
fn removes_a_field(before: &Json, after: &Json) -> bool {
    let mut fields = before.as_object().into_iter().flatten().filter(|_| after.is_object());
    fields.any(|(key, old)| after.get(key).is_none_or(|new| removes_a_field(old, new)))
}

fn may_hold_secrets(json: &Json) -> bool {
    match json {
        Json::Object(map) => map.iter().any(|(key, value)| {
            matches!(key.as_str(), "clientSecret" | "keyValue" | "customRequestHeaders")
                || may_hold_secrets(value)
        }),
        Json::Array(items) => items.iter().any(may_hold_secrets),
        _ => json.as_str().is_some_and(|text| text.contains('?')),
    }
}

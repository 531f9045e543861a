//! Adds remedies up, so that each object is changed once.

use std::collections::HashMap;

use serde_json::{Map, Value as Json, json};

use super::remedy::Basis;
use super::{Edit, Remedy};
use crate::k8s::Object;
use crate::lb::CONTROLLERS;
use crate::yaml::edit::{slot, take};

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
const SERVER_ANNOTATIONS: [&str; 2] =
    ["kubectl.kubernetes.io/last-applied-configuration", "deployment.kubernetes.io/revision"];

/// These refer to other objects, so they are applied after them, and in this order.
const REFERRING_KINDS: [&str; 4] = ["Service", "Ingress", "HTTPRoute", "GRPCRoute"];

#[derive(Debug)]
pub struct Plan {
    /// In the order to apply them.
    pub drafts: Vec<Draft>,
}

/// One object, before and after every edit of it.
#[derive(Debug)]
pub struct Draft {
    pub object: Object,
    pub is_new: bool,
    pub before: Json,
    pub after: Json,
}

type Key<'a> = (&'a str, &'a str, &'a str);

impl Plan {
    pub fn new<'a>(remedies: impl IntoIterator<Item = &'a Remedy>) -> Self {
        let mut edits: Vec<_> = remedies.into_iter().flat_map(|remedy| &remedy.edits).collect();
        let creations = edits.iter().filter(|edit| edit.basis != Basis::Existing);
        let bases: HashMap<_, _> = creations.map(|edit| (key_of(edit), &edit.basis)).collect();
        // Existing objects come first, since a copy must take over the repairs to its original.
        edits.sort_by_key(|edit| (edit.round, bases.contains_key(&key_of(edit)), edit.is_last));

        let mut drafts: Vec<Draft> = Vec::new();
        let mut places: HashMap<Key<'_>, usize> = HashMap::new();
        for edit in edits {
            let key @ (kind, namespace, _) = key_of(edit);
            let place = places.get(&key).copied().unwrap_or_else(|| {
                let mut draft = Draft::new(&edit.object, bases.contains_key(&key));
                if let Some(Basis::CopyOf(original)) = bases.get(&key)
                    && let Some(&original) = places.get(&(kind, namespace, original))
                {
                    draft.after["spec"] = drafts[original].after["spec"].clone();
                }
                drafts.push(draft);
                drafts.len() - 1
            });
            places.insert(key, place);
            if let Some(change) = &edit.change {
                change.apply(&mut drafts[place].after);
            }
        }

        drafts.retain(|draft| draft.is_new || draft.before != draft.after);
        drafts.sort_by_key(|draft| {
            REFERRING_KINDS.iter().position(|kind| *kind == draft.object.kind)
        });
        Self { drafts }
    }
}

impl Draft {
    fn new(object: &Object, is_new: bool) -> Self {
        let before = as_manifest(object);
        Self { object: object.clone(), is_new, after: before.clone(), before }
    }

    /// The object as it would be read after the change, with what the cluster wrote on it.
    pub fn fixed_object(&self) -> Object {
        let mut tree = self.after.clone();
        let metadata = &self.object.tree["metadata"];
        for key in ["uid", "creationTimestamp"] {
            *slot(&mut tree, &["metadata", key]) = metadata[key].to_json();
        }
        for key in status_annotations().filter(|key| !metadata["annotations"][key].is_null()) {
            *slot(&mut tree, &["metadata", "annotations", key]) =
                metadata["annotations"][key].to_json();
        }
        Object { tree: tree.into(), ..self.object.clone() }
    }

    /// Whether it loses a field, which `kubectl apply` removes only if it set it.
    pub fn removes_a_field(&self) -> bool {
        !self.is_new && removes_a_field(&self.before, &self.after)
    }
}

fn key_of(edit: &Edit) -> Key<'_> {
    let object = &edit.object;
    (&object.kind, &object.name.namespace, &object.name.name)
}

fn as_manifest(object: &Object) -> Json {
    let mut json = object.tree.to_json();
    take(&mut json, &["status"]);
    for key in SERVER_METADATA {
        take(&mut json, &["metadata", key]);
    }
    if object.kind == "Service" && object.is_live() {
        drop_what_was_assigned(&mut json);
    }
    for key in SERVER_ANNOTATIONS.into_iter().chain(status_annotations()) {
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

fn status_annotations() -> impl Iterator<Item = &'static str> {
    CONTROLLERS.iter().flat_map(|one| one.info().status_annotations).copied()
}

/// A manifest with the Service's address fails on any other cluster. A nodePort stays, since a check
/// or a firewall rule may name it.
fn drop_what_was_assigned(service: &mut Json) {
    let spec = slot(service, &["spec"]);
    if spec["clusterIP"] != "None" {
        take(spec, &["clusterIP"]);
    }
    take(spec, &["clusterIPs"]);
    take(spec, &["healthCheckNodePort"]);
    let defaults = [
        ("ipFamilies", json!(["IPv4"])),
        ("ipFamilyPolicy", json!("SingleStack")),
        ("internalTrafficPolicy", json!("Cluster")),
        ("sessionAffinity", json!("None")),
    ];
    for (key, default) in defaults {
        if spec[key] == default {
            take(spec, &[key]);
        }
    }
}

/// A list needs no such care, since `kubectl apply` replaces it or merges it by key.
fn removes_a_field(before: &Json, after: &Json) -> bool {
    let (Json::Object(before), Json::Object(after)) = (before, after) else { return false };
    before.iter().any(|(key, old)| after.get(key).is_none_or(|new| removes_a_field(old, new)))
}

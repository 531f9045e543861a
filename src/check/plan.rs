//! Adds fixes up, so that each object is changed once.

use foldhash::HashMap;
use serde_json::json;

use crate::clouds::CONTROLLERS;
use crate::k8s::Object;
use crate::lb::Fix;
use crate::lb::fixes::{Edit, Start};
use crate::yaml::node::Value;
use crate::yaml::{Change, Node};

/// What the cluster wrote, and applying a manifest should not.
const SERVER_METADATA: [&str; 6] =
    ["uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"];
/// How the finalizers end that controllers add. Any other is the user's own.
const CONTROLLERS_FINALIZERS: [&str; 4] =
    ["kubernetes.io", "gke.io", "gke.networking.io", "k8s.aws"];
const SERVER_ANNOTATIONS: [&str; 2] =
    [super::live_edit::LAST_APPLIED, "deployment.kubernetes.io/revision"];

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
    pub before: Node,
    pub after: Node,
    /// What leads from the one to the other, in order.
    pub changes: Vec<Change>,
    /// For a new object, the sibling whose spec it starts from.
    pub copy_of: Option<String>,
}

type Key<'a> = (&'a str, &'a str, &'a str);

impl Plan {
    pub fn new<'a>(fixes: impl IntoIterator<Item = &'a Fix>) -> Self {
        let mut edits: Vec<_> = fixes.into_iter().flat_map(|fix| &fix.edits).collect();
        let creations = edits.iter().filter(|edit| edit.start != Start::Existing);
        let bases: HashMap<_, _> = creations.map(|edit| (key_of(edit), &edit.start)).collect();
        // Existing objects come first, since a copy must take over the repairs to its original.
        edits.sort_by_key(|edit| (edit.round, bases.contains_key(&key_of(edit)), edit.is_last));

        let mut drafts: Vec<Draft> = Vec::new();
        let mut places: HashMap<Key<'_>, usize> = HashMap::default();
        for edit in edits {
            let key @ (kind, namespace, _) = key_of(edit);
            let place = places.get(&key).copied().unwrap_or_else(|| {
                let mut draft = Draft::new(&edit.object, bases.contains_key(&key));
                if let Some(Start::CopyOf(original)) = bases.get(&key) {
                    draft.copy_of = Some(original.clone());
                    if let Some(&original) = places.get(&(kind, namespace, original)) {
                        draft.after.set(&["spec"], drafts[original].after["spec"].clone());
                    }
                }
                drafts.push(draft);
                drafts.len() - 1
            });
            places.insert(key, place);
            if let Some(change) = &edit.change {
                change.apply(&mut drafts[place].after);
                drafts[place].changes.push(change.clone());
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
        Self {
            object: object.clone(),
            is_new,
            after: before.clone(),
            before,
            changes: Vec::new(),
            copy_of: None,
        }
    }

    /// The object as it would be read after the change, with what the cluster wrote on it.
    pub fn fixed_object(&self) -> Object {
        let mut tree = self.after.clone();
        let metadata = &self.object.tree["metadata"];
        for key in ["uid", "creationTimestamp"] {
            tree.set(&["metadata", key], metadata[key].clone());
        }
        for key in status_annotations().filter(|key| !metadata["annotations"][key].is_null()) {
            tree.set(&["metadata", "annotations", key], metadata["annotations"][key].clone());
        }
        self.object.clone().with_tree(tree)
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

fn as_manifest(object: &Object) -> Node {
    let mut tree = object.tree.clone();
    tree.remove(&["status"]);
    for key in SERVER_METADATA {
        tree.remove(&["metadata", key]);
    }
    drop_controllers_finalizers(&mut tree);
    if object.kind == "Service" && object.is_live() {
        drop_what_was_assigned(&mut tree);
    }
    if object.annotations().is_map() {
        drop_server_annotations(&mut tree);
    }
    if object.has_namespace {
        let namespace = Value::Text(object.name.namespace.as_str().into());
        tree.set(&["metadata", "namespace"], namespace.into());
    }
    tree
}

fn drop_controllers_finalizers(tree: &mut Node) {
    let Some(finalizers) = tree["metadata"].child("finalizers") else { return };
    let is_users = |name: &String| {
        let domain = name.split('/').next().unwrap_or_default();
        !CONTROLLERS_FINALIZERS.iter().any(|end| domain.ends_with(end))
    };
    let own = Vec::from_iter(finalizers.items().iter().map(Node::text).filter(is_users));
    if own.is_empty() {
        tree.remove(&["metadata", "finalizers"]);
    } else {
        tree.set(&["metadata", "finalizers"], json!(own).into());
    }
}

fn drop_server_annotations(tree: &mut Node) {
    for key in SERVER_ANNOTATIONS.into_iter().chain(status_annotations()) {
        tree.remove(&["metadata", "annotations", key]);
    }
    if tree["metadata"]["annotations"].entries().next().is_none() {
        tree.remove(&["metadata", "annotations"]);
    }
}

fn status_annotations() -> impl Iterator<Item = &'static str> {
    CONTROLLERS.iter().flat_map(|one| one.info().status_annotations).copied()
}

/// A manifest with the Service's address fails on any other cluster. A nodePort stays, since a
/// check or a firewall rule may name it.
fn drop_what_was_assigned(service: &mut Node) {
    if service["spec"]["clusterIP"].as_str() != Some("None") {
        service.remove(&["spec", "clusterIP"]);
    }
    service.remove(&["spec", "clusterIPs"]);
    service.remove(&["spec", "healthCheckNodePort"]);
    let defaults = [
        ("ipFamilies", json!(["IPv4"])),
        ("ipFamilyPolicy", json!("SingleStack")),
        ("internalTrafficPolicy", json!("Cluster")),
        ("sessionAffinity", json!("None")),
    ];
    for (key, default) in defaults {
        if service["spec"][key] == Node::from(default) {
            service.remove(&["spec", key]);
        }
    }
}

/// A list needs no such care, since `kubectl apply` replaces it or merges it by key.
fn removes_a_field(before: &Node, after: &Node) -> bool {
    before.is_map()
        && after.is_map()
        && before != after
        && before.paired_with(after).into_iter().any(|(_, old, new)| match (old, new) {
            (Some(old), Some(new)) => removes_a_field(old, new),
            _ => new.is_none(),
        })
}

//! The kubectl command that makes a change.

use serde_json::{Map, Value as Json, json};

use super::difference::FieldChange;
use crate::k8s::Object;
use crate::model::text::shell_word;
use crate::yaml::Node;

/// How to reach the cluster that was read, so that a pasted command goes to the same one.
#[derive(Debug, Clone, Default)]
pub struct Kubectl {
    pub flags: Vec<String>,
    /// The objects were read from files, so their secrets are the user's own text.
    pub is_for_files: bool,
}

impl Kubectl {
    /// With no namespace, the command goes to that of the user's context.
    pub fn command(&self, namespace: Option<&str>, arguments: &[impl AsRef<str>]) -> String {
        let mut words = Vec::from_iter(self.flags.iter().map(String::as_str));
        if let Some(namespace) = namespace {
            words.extend(["-n", namespace]);
        }
        words.extend(arguments.iter().map(AsRef::as_ref));
        words
            .into_iter()
            .fold("kubectl".to_owned(), |command, word| command + " " + &shell_word(word))
    }

    /// Copies a live object under a new name and with these changes, and shows none of its fields.
    pub(super) fn copy(
        &self,
        original: &str,
        copy: &Object,
        differences: &[FieldChange<'_>],
    ) -> String {
        let namespace = Some(copy.name.namespace.as_str());
        let mut patch = merge_patch(differences);
        patch["metadata"] = copy.tree["metadata"].to_json();
        let get =
            self.command(namespace, &["get", &copy.kind.to_lowercase(), original, "-o", "json"]);
        let local = |patch: Json| {
            let patch = patch.to_string();
            Self::default().command(
                None,
                &["patch", "--local", "-f", "-", "--type=merge", "-p", &patch, "-o", "json"],
            )
        };
        let unset =
            ["uid", "resourceVersion", "labels", "annotations", "finalizers", "ownerReferences"];
        let clear =
            json!({"metadata": Map::from_iter(unset.map(|key| (key.to_owned(), Json::Null)))});
        [get, local(clear), local(patch), self.command(namespace, &["create", "-f", "-"])]
            .join(" | ")
    }

    pub(super) fn change(&self, object: &Object, differences: Vec<FieldChange<'_>>) -> String {
        let namespace = object.has_namespace.then_some(object.name.namespace.as_str());
        let (annotations, others): (Vec<_>, Vec<_>) = differences
            .into_iter()
            .partition(|one| one.path.starts_with(&["metadata".into(), "annotations".into()]));
        let kind = object.kind.to_lowercase();
        let name = object.name.name.as_str();
        let mut commands = Vec::new();
        if !others.is_empty() {
            // A merge patch reads better, but would replace a whole list, and with it any nodePort.
            let is_merge = others.iter().all(|one| one.item_depth == 0);
            let (r#type, patch) = if is_merge {
                ("--type=merge", merge_patch(&others))
            } else {
                ("--type=json", json_patch(&others))
            };
            commands.push(
                self.command(namespace, &["patch", &kind, name, r#type, "-p", &patch.to_string()]),
            );
        }
        if !annotations.is_empty() {
            let pairs: Vec<_> = annotations.iter().flat_map(annotate_arguments).collect();
            let pairs = pairs.iter().map(String::as_str);
            let arguments: Vec<_> =
                ["annotate", &kind, name, "--overwrite"].into_iter().chain(pairs).collect();
            commands.push(self.command(namespace, &arguments));
        }
        commands.join("\n")
    }
}

fn merge_patch(differences: &[FieldChange]) -> Json {
    let mut patch = Node::from(Json::Object(Map::new()));
    for one in differences {
        patch.set(&one.path, one.value.cloned().unwrap_or_else(|| Json::Null.into()));
    }
    patch.to_json()
}

fn json_patch(differences: &[FieldChange]) -> Json {
    let operation = |one: &FieldChange| {
        let path: String = one
            .path
            .iter()
            .map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1")))
            .collect();
        match one.value {
            Some(value) => json!({"op": "add", "path": path, "value": value.to_json()}),
            None => json!({"op": "remove", "path": path}),
        }
    };
    differences.iter().map(operation).collect()
}

fn annotate_arguments(difference: &FieldChange) -> Vec<String> {
    let pair = |key: &str, value: &Node| format!("{key}={}", value.as_str().unwrap_or_default());
    match (difference.path.get(2), difference.value) {
        (Some(key), Some(value)) => vec![pair(key, value)],
        (Some(key), None) => vec![format!("{key}-")],
        (None, all) => {
            all.into_iter().flat_map(Node::entries).map(|(key, value)| pair(key, value)).collect()
        }
    }
}

//! Fixes, as changes to the user's own objects. Nothing here touches a cluster.

pub mod aim;
mod change;
pub mod check;
mod kubectl;
pub mod network;
mod plan;
pub mod service;

use serde_json::{Value as Json, json};

pub use change::{Change, slot, take};
pub use kubectl::Kubectl;
pub use plan::Plan;

use crate::k8s::Object;
use crate::model::findings::Step;
use crate::yaml::Node;

#[derive(Debug, Clone, Default)]
pub struct Remedy {
    /// What to do, in sentences, and any command that is no edit of a known object.
    pub advice: Vec<Step>,
    pub edits: Vec<Edit>,
    /// What to know before applying the edits, such as a value that only the user can supply.
    pub caution: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Edit {
    pub object: Object,
    pub source: Source,
    pub change: Change,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    Existing,
    New,
    /// A new object that starts with the spec of its sibling of this name.
    CopyOf(String),
}

impl Remedy {
    pub fn say(sentence: impl Into<String>) -> Self {
        Self::default().then_say(sentence)
    }

    pub fn then_say(mut self, sentence: impl Into<String>) -> Self {
        self.advice.push(Step::Say(sentence.into()));
        self
    }

    pub fn then_run(mut self, command: String) -> Self {
        self.advice.push(Step::Run(command));
        self
    }

    pub fn edit(self, object: &Object, change: Change) -> Self {
        self.edit_from(object.clone(), Source::Existing, change)
    }

    pub fn create(self, object: Object) -> Self {
        self.edit_from(object, Source::New, Change::new(|_| {}))
    }

    fn edit_from(mut self, object: Object, source: Source, change: Change) -> Self {
        self.edits.push(Edit { object, source, change });
        self
    }

    pub fn caution(self, caution: impl Into<String>) -> Self {
        Self { caution: Some(caution.into()), ..self }
    }

    pub fn and(mut self, other: Self) -> Self {
        self.advice.extend(other.advice);
        self.edits.extend(other.edits);
        Self { caution: self.caution.or(other.caution), ..self }
    }
}

/// An object to create in the namespace of `beside`.
pub fn new_object(
    api_version: &str,
    kind: &str,
    name: &str,
    beside: &Object,
    spec: Json,
) -> Object {
    let mut tree =
        json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec});
    if beside.has_namespace {
        tree["metadata"]["namespace"] = beside.name.namespace.as_str().into();
    }
    Object {
        group: api_version.split('/').next().unwrap_or_default().to_owned(),
        kind: kind.to_owned(),
        name: beside.name.sibling(name),
        has_namespace: beside.has_namespace,
        file: None,
        tree: Node::from(tree),
    }
}

/// `wanted`, with a number after it if that name is taken.
pub fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{wanted}-{number}"));
    [wanted.to_owned()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

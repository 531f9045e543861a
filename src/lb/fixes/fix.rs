//! The fix for one finding: what to do in words, and the edits that do it.

use serde_json::{Value as Json, json};

use crate::k8s::Object;
use crate::k8s::helm::mark_for_adoption;
use crate::k8s::object::ObjectData;
use crate::yaml::{Change, Node};

#[derive(Debug, Clone, Default)]
pub struct Fix {
    /// What to do, in order, and any command that is no edit of a known object.
    pub steps: Vec<Step>,
    pub edits: Vec<Edit>,
    /// What to know before applying the edits, in whole sentences.
    pub cautions: Vec<String>,
    /// The user must fill something in before it can be applied.
    pub has_placeholder: bool,
    /// The controller cannot make the change that was asked for, and this is the next best.
    pub is_substitute: bool,
    /// The fault is gone once all of the report's edits are made, even if it has none of its own.
    pub is_covered_by_others: bool,
    /// The code and the object of each fault that shows only after it, and that no edit ends.
    pub leaves: Vec<(&'static str, Object)>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    /// Whole sentences.
    Say(String),
    /// An object to apply that is no edit, since the user must decide on it or fill it in.
    Apply(Node),
    Run(String),
    /// The report adds the flags that lead to the cluster. `None` leaves the namespace to the
    /// user's context.
    Kubectl {
        namespace: Option<String>,
        arguments: Vec<String>,
    },
}

#[derive(Debug, Clone)]
pub struct Edit {
    pub object: Object,
    pub start: Start,
    pub change: Option<Change>,
    /// It renames what other edits know by its old name, so it is applied after them.
    pub is_last: bool,
    /// Above zero, it was found by judging the objects after the edits of the earlier rounds.
    pub round: u8,
}

/// What an edit starts from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Start {
    Existing,
    New,
    /// A new object that starts with the spec of its sibling of this name.
    CopyOf(String),
}

impl Fix {
    pub fn saying(sentences: impl Into<String>) -> Self {
        Self::default().say(sentences)
    }

    pub fn of_edit(object: &Object, change: Change) -> Self {
        Self::default().edit(object, change)
    }

    pub fn say(self, sentences: impl Into<String>) -> Self {
        self.then(Step::Say(sentences.into()))
    }

    pub fn run(self, command: String) -> Self {
        self.then(Step::Run(command))
    }

    /// A command about something in the namespace of `beside`.
    pub fn kubectl(self, beside: &Object, arguments: &[&str]) -> Self {
        let namespace = beside.has_namespace.then(|| beside.name.namespace.clone());
        self.then(Step::Kubectl {
            namespace,
            arguments: arguments.iter().map(|&word| word.to_owned()).collect(),
        })
    }

    pub fn then(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    pub fn edit(self, object: &Object, change: Change) -> Self {
        self.push(object, Start::Existing, Some(change), false)
    }

    pub fn edit_all(self, object: &Object, changes: impl IntoIterator<Item = Change>) -> Self {
        changes.into_iter().fold(self, |fix, change| fix.edit(object, change))
    }

    /// An edit that is applied after the others of that object.
    pub fn edit_last(self, object: &Object, change: Change) -> Self {
        self.push(object, Start::Existing, Some(change), true)
    }

    pub fn create(self, object: &Object) -> Self {
        self.push(object, Start::New, None, false)
    }

    /// Creates an object that takes over any repairs to the spec of its sibling `original`.
    pub fn create_copy(self, object: &Object, original: &str) -> Self {
        self.push(object, Start::CopyOf(original.to_owned()), None, false)
    }

    pub fn caution(mut self, sentences: impl Into<String>) -> Self {
        self.cautions.push(sentences.into());
        self
    }

    pub fn with_placeholder(self) -> Self {
        Self { has_placeholder: true, ..self }
    }

    pub fn and(mut self, other: Self) -> Self {
        self.steps.extend(other.steps);
        self.edits.extend(other.edits);
        self.cautions.extend(other.cautions);
        self.has_placeholder |= other.has_placeholder;
        self.is_substitute |= other.is_substitute;
        self
    }

    fn push(
        mut self,
        object: &Object,
        start: Start,
        change: Option<Change>,
        is_last: bool,
    ) -> Self {
        self.edits.push(Edit { object: object.clone(), start, change, is_last, round: 0 });
        self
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
    mark_for_adoption(&mut tree["metadata"], beside);
    Object::from(ObjectData {
        group: api_version.split_once('/').map_or("", |(group, _)| group).to_owned(),
        kind: kind.to_owned(),
        name: beside.name.sibling(name),
        has_namespace: beside.has_namespace,
        file: None,
        template: None,
        tree: Node::from(tree),
    })
}

/// `wanted`, with a number after it if that name is taken.
pub fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{wanted}-{number}"));
    [wanted.to_owned()].into_iter().chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

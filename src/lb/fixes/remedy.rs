//! The fix for one problem: advice, and edits.

use serde_json::{Value as Json, json};

use super::{Advice, Caution, Plan};
use crate::k8s::Object;
use crate::k8s::object::ObjectData;
use crate::model::intent::{Intent, PathChoice};
use crate::yaml::{Change, Node};

#[derive(Debug, Clone, Default)]
pub struct Remedy {
    /// What the edits are meant to achieve.
    pub intents: Vec<Intent>,
    /// What to do, in order, and any command that is no edit of a known object.
    pub advice: Vec<Advice>,
    pub edits: Vec<Edit>,
    /// What to know before applying the edits, such as a value that only the user can supply.
    pub cautions: Vec<Caution>,
    /// The fault is gone once all of the report's edits are made, even if it has none of its own.
    pub is_mended_by_others: bool,
}

#[derive(Debug, Clone)]
pub struct Edit {
    pub object: Object,
    pub basis: Basis,
    pub change: Option<Change>,
    /// It renames what other edits know by its old name, so it is applied after them.
    pub is_last: bool,
    /// Above zero, it was found by judging the objects after the edits of the earlier rounds.
    pub round: u8,
}

/// What an edit starts from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Basis {
    Existing,
    New,
    /// A new object that starts with the spec of its sibling of this name.
    CopyOf(String),
}

impl Remedy {
    pub fn of(advice: impl Into<Advice>) -> Self {
        Self::default().then(advice)
    }

    pub fn of_edit(object: &Object, change: Change) -> Self {
        Self::default().edit(object, change)
    }

    pub fn then(mut self, advice: impl Into<Advice>) -> Self {
        self.advice.push(advice.into());
        self
    }

    pub fn edit(self, object: &Object, change: Change) -> Self {
        self.push(object, Basis::Existing, Some(change), false)
    }

    pub fn edit_all(self, object: &Object, changes: impl IntoIterator<Item = Change>) -> Self {
        changes.into_iter().fold(self, |remedy, change| remedy.edit(object, change))
    }

    /// An edit that is applied after the others of that object.
    pub fn edit_last(self, object: &Object, change: Change) -> Self {
        self.push(object, Basis::Existing, Some(change), true)
    }

    pub fn create(self, object: &Object) -> Self {
        self.push(object, Basis::New, None, false)
    }

    /// Creates an object that takes over any repairs to the spec of its sibling `original`.
    pub fn create_copy(self, object: &Object, original: &str) -> Self {
        self.push(object, Basis::CopyOf(original.to_owned()), None, false)
    }

    pub fn caution(mut self, caution: Caution) -> Self {
        self.cautions.push(caution);
        self
    }

    /// False too if its edits are all in place already.
    pub fn changes_something(&self) -> bool {
        !Plan::new([self]).drafts.is_empty()
    }

    /// Whether the user must fill something in before the fix can be applied.
    pub fn has_placeholder(&self) -> bool {
        self.intents.iter().any(|intent| match intent {
            Intent::SetCheck(change) => change.path == Some(PathChoice::Unknown),
            // Nothing in a cluster names its network.
            Intent::AdmitCheckers => true,
            _ => false,
        })
    }

    pub fn and(mut self, other: Self) -> Self {
        self.intents.extend(other.intents);
        self.advice.extend(other.advice);
        self.edits.extend(other.edits);
        self.cautions.extend(other.cautions);
        self.is_mended_by_others |= other.is_mended_by_others;
        self
    }

    fn push(
        mut self,
        object: &Object,
        basis: Basis,
        change: Option<Change>,
        is_last: bool,
    ) -> Self {
        self.edits.push(Edit { object: object.clone(), basis, change, is_last, round: 0 });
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

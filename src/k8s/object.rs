//! A Kubernetes object of any kind, with where it came from.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::yaml::node::{Invalid, Node};

pub type Labels = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    pub namespace: String,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Place {
    pub file: Arc<str>,
    pub line: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoadError {
    pub file: Arc<str>,
    pub line: Option<u32>,
    pub cause: String,
}

/// Cheap to clone, since every finding and every edit holds the object that it is about.
#[derive(Debug, Clone)]
pub struct Object(Arc<ObjectData>);

#[derive(Debug, Clone)]
pub struct ObjectData {
    /// Empty for the core group.
    pub group: String,
    pub kind: String,
    pub name: Name,
    /// False where `default` is only assumed, so a fix must leave the namespace open too.
    pub has_namespace: bool,
    /// `None` for what came from a cluster.
    pub file: Option<Arc<str>>,
    /// The Helm template that it was rendered from, which is where a change belongs.
    pub template: Option<Arc<str>>,
    pub tree: Node,
}

/// The kinds that the model reads.
const READ: [&str; 15] = [
    "Pod",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "ReplicaSet",
    "ReplicationController",
    "Job",
    "CronJob",
    "Service",
    "Ingress",
    "Gateway",
    "HTTPRoute",
    "GRPCRoute",
    "NetworkPolicy",
    "Namespace",
];

/// Kubernetes refuses `kind: service`. Taken for some other kind, it would go unread in silence.
pub fn misspelt(kind: &str, known: &[&'static str]) -> Option<&'static str> {
    if known.contains(&kind) {
        return None;
    }
    let letters = kind.trim_matches(|c: char| !c.is_alphanumeric());
    let meant = known.iter().copied().find(|known| known.eq_ignore_ascii_case(letters));
    meant.or((!kind.is_ascii()).then_some("in ASCII letters"))
}

/// In a command that is printed for pasting, a name that starts with a dash would be a flag.
fn refuse_flags(tree: &Node) -> Result<(), Invalid> {
    let named = [&tree["metadata"]].into_iter().chain(tree["metadata"]["ownerReferences"].items());
    let mut names = named.flat_map(|one| [&one["name"], &one["kind"]]).chain([&tree["kind"]]);
    let flag = names.find(|name| name.as_str().is_some_and(|name| name.starts_with('-')));
    flag.map_or(Ok(()), |name| Err(name.must_be("a name", "one that does not start with a dash")))
}

impl Object {
    pub fn new(kind: &str, tree: Node, namespace: Option<&str>) -> Result<Self, Invalid> {
        if kind.is_empty() {
            return Err(tree.lacks("kind"));
        }
        if let Some(meant) = misspelt(kind, &READ) {
            return Err(tree["kind"].must_be("kind", meant));
        }
        let metadata = tree.map("metadata")?;
        refuse_flags(&tree)?;
        let name = ["name", "generateName"].into_iter().find(|key| !metadata[key].is_null());
        let stated = Some(metadata["namespace"].text()).filter(|stated| !stated.is_empty());
        let namespace = stated.or(namespace.map(str::to_owned));
        let version = tree["apiVersion"].text();
        Ok(Self::from(ObjectData {
            group: version.split_once('/').map_or("", |(group, _)| group).to_owned(),
            kind: kind.to_owned(),
            has_namespace: namespace.is_some(),
            name: Name {
                namespace: namespace.unwrap_or_else(|| "default".to_owned()),
                name: name.map_or(&tree["name"], |key| &metadata[key]).text(),
            },
            file: None,
            template: None,
            tree,
        }))
    }

    /// The same object with other content. Its kind and its name must stay.
    pub fn with_tree(mut self, tree: Node) -> Self {
        Arc::make_mut(&mut self.0).tree = tree;
        self
    }

    pub fn with_origin(mut self, file: Option<Arc<str>>, template: Option<Arc<str>>) -> Self {
        let data = Arc::make_mut(&mut self.0);
        data.file = file;
        data.template = template;
        self
    }

    /// For an object that others refer to by name.
    pub fn require_name(self) -> Result<Self, Invalid> {
        match self.name.name.as_str() {
            "" => Err(self.tree.lacks("metadata.name")),
            name if name.contains("{{") => {
                Err(self.tree["metadata"]["name"].must_be("name", "a name"))
            }
            _ => Ok(self),
        }
    }

    /// What tells it from the other objects that a report can name.
    pub fn key(&self) -> (&str, &Name) {
        (&self.kind, &self.name)
    }

    pub fn annotations(&self) -> &Node {
        &self.tree["metadata"]["annotations"]
    }

    /// Whether it has been through an API server, and so shows what was added there.
    pub fn is_live(&self) -> bool {
        !self.tree["metadata"]["uid"].is_null()
    }

    /// When it was created or last edited. Only what has been through an API server tells.
    pub fn last_written(&self) -> Option<Timestamp> {
        let metadata = &self.tree["metadata"];
        let writes = metadata["managedFields"].items().iter();
        let edits = writes.filter(|write| write["subresource"].is_null());
        let times = edits.map(|edit| &edit["time"]).chain([&metadata["creationTimestamp"]]);
        times.filter_map(|time| time.as_str()?.parse().ok()).max()
    }

    /// The place of a line of this object. Line zero stands for the object as a whole.
    pub fn place(&self, line: u32) -> Option<Place> {
        let line = if line == 0 { self.tree.line } else { line };
        Some(Place { file: self.file.clone()?, line })
    }

    pub fn error(&self, invalid: Invalid) -> LoadError {
        let place = self.place(invalid.line);
        LoadError {
            file: self.file.clone().unwrap_or_else(|| "the cluster".into()),
            line: place.map(|place| place.line),
            cause: format!("{self}: {}", invalid.cause),
        }
    }
}

impl From<ObjectData> for Object {
    fn from(data: ObjectData) -> Self {
        Self(Arc::new(data))
    }
}

impl Deref for Object {
    type Target = ObjectData;

    fn deref(&self) -> &ObjectData {
        &self.0
    }
}

impl Name {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// Another object's name in the same namespace.
    pub fn sibling(&self, name: &str) -> Self {
        Self::new(&self.namespace, name)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}:{line}: {}", self.file, self.cause),
            None => write!(f, "cannot read {}: {}", self.file, self.cause),
        }
    }
}

impl std::error::Error for LoadError {}

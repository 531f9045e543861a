//! Bytes to Kubernetes objects.

use std::collections::BTreeMap;
use std::fmt;
use std::io::Read;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Serialize, Serializer};

use crate::yaml::node::{Invalid, Node, Value};
use crate::yaml::parse::parse;

pub const MAX_INPUT_BYTES: usize = 64 << 20;

const HELM_SOURCE: &str = "# Source: ";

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

#[derive(Debug, Clone)]
pub struct Object {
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

/// One file, as far as it could be read.
#[derive(Debug, Default)]
pub struct Input {
    /// The text that the nodes' spans refer to.
    pub text: String,
    pub objects: Vec<Object>,
    pub errors: Vec<LoadError>,
}

/// Reads YAML or JSON. Objects with no namespace are in `namespace`, or else in `default`.
pub fn load(file: &str, bytes: &[u8], namespace: Option<&str>) -> Input {
    let file: Arc<str> = file.into();
    let error = |line, cause| LoadError { file: file.clone(), line, cause };
    let mut input = match decode(bytes) {
        Ok(text) => Input { text, ..Input::default() },
        Err(cause) => return Input { errors: vec![error(None, cause)], ..Input::default() },
    };
    let templates = templates(&input.text);
    for document in parse(&input.text) {
        let mut trees = Vec::new();
        let found = document.map(|document| flatten(&document, "", &mut trees));
        let objects = trees.into_iter().map(|(kind, tree)| Object::new(&kind, tree, namespace));
        for object in found.err().map(Err).into_iter().chain(objects) {
            match object {
                Ok(object) => {
                    let before = templates.range(..=object.tree.span.start as usize).next_back();
                    let template = before.map(|(_, template)| template.clone());
                    input.objects.push(Object { file: Some(file.clone()), template, ..object });
                }
                Err(invalid) => input.errors.push(error(Some(invalid.line), invalid.cause)),
            }
        }
    }
    input
}

/// Helm starts each template's output with a comment that names it. This gives the template that
/// holds from each of some bytes on.
fn templates(text: &str) -> BTreeMap<usize, Arc<str>> {
    let sources = text.match_indices(HELM_SOURCE).filter_map(|(at, _)| {
        let name = text[at + HELM_SOURCE.len()..].lines().next()?.trim();
        name.contains("templates/").then(|| (at, name.into()))
    });
    sources.collect()
}

fn decode(bytes: &[u8]) -> Result<String, String> {
    if bytes.len() > MAX_INPUT_BYTES {
        return Err(format!("it is larger than {} MiB, which is the limit", MAX_INPUT_BYTES >> 20));
    }
    // PowerShell redirects output as UTF-16.
    let mut decoder =
        DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(bytes);
    let mut decoded = Vec::with_capacity(bytes.len());
    decoder.read_to_end(&mut decoded).map_err(|error| error.to_string())?;
    if decoded.contains(&0) {
        return Err("it holds NUL bytes, so it is not YAML or JSON in UTF-8".to_owned());
    }
    // A Latin-1 comment does no harm. Files joined by `cat` can each bring a byte order mark.
    let text = String::from_utf8_lossy(&decoded);
    Ok(text.replace("\n\u{feff}", "\n"))
}

/// Finds the objects in a document or a list. What does not look like one, such as Helm's values, is left out.
fn flatten(node: &Node, implied_kind: &str, found: &mut Vec<(String, Node)>) {
    let kind = node["kind"].as_str().unwrap_or(implied_kind);
    if let Value::List(items) = &node.value {
        items.iter().for_each(|item| flatten(item, implied_kind, found));
    } else if let Some(item_kind) = kind.strip_suffix("List").filter(|_| node["spec"].is_null()) {
        flatten(&node["items"], item_kind, found);
    } else if node["apiVersion"].is_null() && node["metadata"].is_null() && !kind.contains('#') {
    } else if !kind.is_empty() || !node["metadata"].is_null() {
        found.push((kind.to_owned(), node.clone()));
    }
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
    let letters = kind.trim_matches(|c: char| !c.is_alphanumeric());
    let meant = known.iter().copied().find(|known| known.eq_ignore_ascii_case(letters));
    meant.filter(|meant| *meant != kind).or((!kind.is_ascii()).then_some("in ASCII letters"))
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
        Ok(Self {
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
        })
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

    pub fn annotations(&self) -> &Node {
        &self.tree["metadata"]["annotations"]
    }

    /// Whether it has been through an API server, and so shows what was added there.
    pub fn is_live(&self) -> bool {
        !self.tree["metadata"]["uid"].is_null()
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

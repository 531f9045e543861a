//! Objects as a file holds them.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::memmem;

use super::{LoadError, Object};
use crate::yaml::node::{Node, Value};
use crate::yaml::parse::parse;

pub const MAX_INPUT_BYTES: usize = 64 << 20;

/// What stands for it where a file's name would.
pub const STANDARD_INPUT: &str = "<stdin>";

const HELM_SOURCE: &str = "# Source: ";

/// One file, as far as it could be read.
#[derive(Debug, Default)]
pub struct Input {
    /// The text that the nodes' offsets refer to.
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
                    let before = templates.range(..=object.tree.offset as usize).next_back();
                    let template = before.map(|(_, template)| template.clone());
                    input.objects.push(object.with_origin(Some(file.clone()), template));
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
    let sources = memmem::find_iter(text.as_bytes(), HELM_SOURCE).filter_map(|at| {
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
    if memchr::memchr(0, &decoded).is_some() {
        return Err("it holds NUL bytes, so it is not YAML or JSON in UTF-8".to_owned());
    }
    // A Latin-1 comment does no harm. Files joined by `cat` can each bring a byte order mark.
    let text = String::from_utf8(decoded)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    Ok(if text.is_ascii() { text } else { text.replace("\n\u{feff}", "\n") })
}

/// Finds the objects in a document or a list. What does not look like one, such as Helm's values,
/// is left out.
fn flatten(node: &Node, implied_kind: &str, found: &mut Vec<(String, Node)>) {
    let kind = node["kind"].as_str().unwrap_or(implied_kind);
    if let Value::List(items) = &node.value {
        items.iter().for_each(|item| flatten(item, implied_kind, found));
    } else if let Some(item_kind) = kind.strip_suffix("List")
        && node["spec"].is_null()
    {
        flatten(&node["items"], item_kind, found);
    } else if looks_like_object(node, kind) {
        found.push((kind.to_owned(), node.clone()));
    }
}

/// What gcloud prints has a kind such as `compute#healthCheck`, and neither version nor metadata.
fn looks_like_object(node: &Node, kind: &str) -> bool {
    let has_kind_and_version = !kind.is_empty() && !node["apiVersion"].is_null();
    has_kind_and_version || !node["metadata"].is_null() || kind.contains('#')
}

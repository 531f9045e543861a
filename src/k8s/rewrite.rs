//! Writes an input out again with some objects changed, and all else as it was.

use std::collections::HashMap;

use serde_json::Value as Json;

use super::{Input, Object};
use crate::yaml::node::{Node, Value};
use crate::yaml::parse::{document_ranges, parse};
use crate::yaml::splice::splice;
use crate::yaml::write;

#[derive(Debug, Default)]
pub struct Rewritten<'a> {
    pub text: String,
    /// Those that could not be changed in place, so that their documents lost their comments.
    pub reformatted: Vec<&'a Object>,
}

/// `input` must have no errors. `added` goes at the end, in the input's own format.
pub fn rewrite<'a>(input: &Input, changed: &[(&'a Object, Json)], added: &[Json]) -> Rewritten<'a> {
    let is_json = is_json(&input.text);
    let newline = if input.text.contains("\r\n") { "\r\n" } else { "\n" };
    let is_change = |(object, json): &&(&Object, Json)| object.tree.to_json() != *json;
    let mut changes = changed.iter().filter(is_change).peekable();
    let mut rewritten = Rewritten::default();

    for range in document_ranges(&input.text) {
        let source = &input.text[range.clone()];
        let is_here =
            |(object, _): &&(&Object, Json)| (object.tree.span.start as usize) < range.end;
        let here: Vec<_> = std::iter::from_fn(|| changes.next_if(is_here)).collect();
        if here.is_empty() {
            rewritten.text += source;
            continue;
        }
        let start_of = |object: &Object| object.tree.span.start - range.start as u32;
        let by_start = here.iter().map(|(object, json)| (start_of(object), json)).collect();
        let documents: Vec<_> = parse(source).into_iter().flatten().collect();
        let wanted: Vec<_> = documents.iter().map(|node| updated(node, &by_start)).collect();
        let text = if is_json {
            let (body, end) = source.split_at(source.trim_end().len());
            let margin = &body[..body.len() - body.trim_start().len()];
            let json: String = wanted.iter().map(|json| format!("{json:#}")).collect();
            format!("{margin}{}{end}", json.replace('\n', newline))
        } else {
            in_place(source, &documents, &wanted, newline).unwrap_or_else(|| {
                rewritten.reformatted.extend(here.iter().map(|(object, _)| *object));
                format!("---\n{}", write::documents(&wanted)).replace('\n', newline)
            })
        };
        rewritten.text += &text;
    }

    for object in added {
        if !rewritten.text.ends_with('\n') {
            rewritten.text += newline;
        }
        let text = if is_json {
            format!("{object:#}\n")
        } else {
            format!("---\n{}", write::block(object, 0))
        };
        rewritten.text += &text.replace('\n', newline);
    }
    rewritten
}

fn is_json(text: &str) -> bool {
    let values = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    values.into_iter().all(|value| value.is_ok())
}

/// A document with the objects replaced that start at these bytes.
fn updated(node: &Node, by_start: &HashMap<u32, &Json>) -> Json {
    match (&node.value, by_start.get(&node.span.start)) {
        (Value::Map(_), Some(&json)) => json.clone(),
        (Value::List(items), _) => items.iter().map(|item| updated(item, by_start)).collect(),
        (Value::Map(_), None) => {
            let value = |key, node: &Node| {
                if key == "items" { updated(node, by_start) } else { node.to_json() }
            };
            node.entries().map(|(key, node)| (key, value(key, node))).collect()
        }
        _ => node.to_json(),
    }
}

/// `None` unless the result reads back as `wanted`. A change to an anchored value, for one, would
/// reach its aliases too.
fn in_place(source: &str, documents: &[Node], wanted: &[Json], newline: &str) -> Option<String> {
    let text = splice(source, documents.iter().zip(wanted), newline)?;
    let read_back = parse(&text).into_iter().map(|node| Some(node.ok()?.to_json()));
    (read_back.collect::<Option<Vec<_>>>()? == wanted).then_some(text)
}

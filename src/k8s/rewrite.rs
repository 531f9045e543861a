//! Writes files of manifests out again as one stream, with some objects changed and all else as it was.

use std::collections::{BTreeMap, HashMap};

use serde::de::IgnoredAny;
use serde_json::Value as Json;

use super::{Input, Object};
use crate::yaml::node::{Node, Value};
use crate::yaml::parse::{document_ranges, parse};
use crate::yaml::splice::splice;
use crate::yaml::write;

#[derive(Debug, Default)]
pub struct Edits {
    /// New content, by the position of its object among those of all the files.
    pub changed: BTreeMap<usize, Json>,
    /// New objects, which go at the end.
    pub added: Vec<Json>,
}

#[derive(Debug, Default)]
pub struct Rewritten<'a> {
    pub text: String,
    /// Those that could not be changed in place, so that their documents lost their comments.
    pub reformatted: Vec<&'a Object>,
}

/// The files must have no errors. The result is JSON if all of them are, and otherwise YAML.
pub fn rewrite<'a>(files: &'a [Input], edits: &Edits) -> Rewritten<'a> {
    let has_windows_lines = files.iter().all(|file| file.text.contains("\r\n"));
    let mut stream = Stream {
        is_json: files.iter().all(|file| is_json(&file.text)),
        newline: if has_windows_lines { "\r\n" } else { "\n" },
        output: Rewritten::default(),
    };
    let mut first_position = 0;
    for file in files {
        let changes = file.objects.iter().zip(first_position..).filter_map(|(object, position)| {
            let content = edits.changed.get(&position)?;
            (object.tree.to_json() != *content).then_some(Changed { object, content })
        });
        stream.write_file(file, &changes.collect::<Vec<_>>());
        first_position += file.objects.len();
    }
    for object in &edits.added {
        stream.write_anew(object);
    }
    stream.output
}

struct Changed<'a, 'e> {
    object: &'a Object,
    content: &'e Json,
}

struct Stream<'a> {
    is_json: bool,
    newline: &'static str,
    output: Rewritten<'a>,
}

impl<'a> Stream<'a> {
    fn write_file(&mut self, file: &Input, mut changes: &[Changed<'a, '_>]) {
        // kubectl cannot read a stream that mixes JSON and YAML.
        let must_become_yaml = !self.is_json && is_json(&file.text);
        if !self.output.text.is_empty() {
            self.end_line();
            if !(self.is_json || must_become_yaml || file.text.starts_with("---")) {
                self.write_lines("---\n");
            }
        }
        for range in document_ranges(&file.text) {
            let is_within = |one: &Changed| (one.object.tree.span.start as usize) < range.end;
            let (within, later) = changes.split_at(changes.partition_point(is_within));
            changes = later;
            let source = &file.text[range.clone()];
            if within.is_empty() && !must_become_yaml {
                self.output.text += source;
                continue;
            }

            let offset_of = |object: &Object| object.tree.span.start - range.start as u32;
            let by_offset = within.iter().map(|one| (offset_of(one.object), one.content)).collect();
            let documents: Vec<_> = parse(source).into_iter().flatten().collect();
            let wanted: Vec<_> = documents.iter().map(|node| updated(node, &by_offset)).collect();
            if must_become_yaml {
                wanted.iter().for_each(|document| self.write_anew(document));
            } else if self.is_json {
                self.write_json(source, &wanted);
            } else if let Some(text) = in_place(source, &documents, &wanted, self.newline) {
                self.output.text += &text;
            } else {
                self.output.reformatted.extend(within.iter().map(|one| one.object));
                wanted.iter().for_each(|document| self.write_anew(document));
            }
        }
    }

    /// Keeps the white space around the values of `source`.
    fn write_json(&mut self, source: &str, values: &[Json]) {
        let (body, end) = source.split_at(source.trim_end().len());
        self.output.text += &body[..body.len() - body.trim_start().len()];
        for value in values {
            self.write_lines(&format!("{value:#}"));
        }
        self.output.text += end;
    }

    fn write_anew(&mut self, document: &Json) {
        self.end_line();
        if self.is_json {
            self.write_lines(&format!("{document:#}\n"));
        } else {
            self.write_lines(&format!("---\n{}", write::block(&document.into(), 0)));
        }
    }

    fn end_line(&mut self) {
        if !self.output.text.is_empty() && !self.output.text.ends_with('\n') {
            self.output.text += self.newline;
        }
    }

    fn write_lines(&mut self, text: &str) {
        self.output.text += &text.replace('\n', self.newline);
    }
}

fn is_json(text: &str) -> bool {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.all(|value| value.is_ok())
}

/// A document in which the objects that start at these bytes are replaced.
fn updated(node: &Node, by_offset: &HashMap<u32, &Json>) -> Json {
    match (&node.value, by_offset.get(&node.span.start)) {
        (Value::Map(_), Some(&json)) => json.clone(),
        (Value::List(items), _) => items.iter().map(|item| updated(item, by_offset)).collect(),
        (Value::Map(_), None) => {
            let value = |key, node: &Node| {
                if key == "items" { updated(node, by_offset) } else { node.to_json() }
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
    let read_back: Vec<Json> =
        parse(&text).into_iter().map(|node| Some(node.ok()?.to_json())).collect::<Option<_>>()?;
    (read_back == wanted).then_some(text)
}

//! Writes files of manifests out again as one stream, with some objects changed and all else as it
//! was.

use std::collections::{BTreeMap, HashMap};

use super::{Input, Object};
use crate::yaml::parse::{document_ranges, is_json, parse};
use crate::yaml::{Change, Node, apply_to_text, write};

#[derive(Debug, Default, Clone)]
pub struct Edits {
    /// The changes to each object, by its position among those of all the files.
    pub changed: BTreeMap<usize, Vec<Change>>,
    /// New objects, which go at the end.
    pub added: Vec<Node>,
}

impl Edits {
    /// What the object at this position becomes.
    pub fn tree_of(&self, position: usize, object: &Object) -> Node {
        object.tree.changed(self.changed.get(&position).map_or(&[], Vec::as_slice))
    }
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
        let changed = file.objects.iter().zip(first_position..).filter_map(|(object, position)| {
            let changes = edits.changed.get(&position)?;
            (object.tree.changed(changes) != object.tree).then_some(Changed { object, changes })
        });
        stream.write_file(file, &changed.collect::<Vec<_>>());
        first_position += file.objects.len();
    }
    for object in &edits.added {
        stream.write_anew(object);
    }
    stream.output
}

/// The text with a new document right after the one that holds `object`.
pub fn insert_after(text: &str, object: &Object, new: &Node) -> String {
    let mut ends = document_ranges(text).into_iter().map(|range| range.end);
    let end = ends.find(|&end| end > object.tree.offset as usize).unwrap_or(text.len());
    let (before, after) = text.split_at(end);

    let line_end = if before.ends_with('\n') { "" } else { "\n" };
    let document = format!("{line_end}---\n{}", write::block(new, 0));
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    [before, &document.replace('\n', newline), after].concat()
}

struct Changed<'a, 'e> {
    object: &'a Object,
    changes: &'e [Change],
}

struct Stream<'a> {
    is_json: bool,
    newline: &'static str,
    output: Rewritten<'a>,
}

impl<'a> Stream<'a> {
    fn write_file(&mut self, file: &Input, mut changed: &[Changed<'a, '_>]) {
        // kubectl cannot read a stream that mixes JSON and YAML.
        let must_become_yaml = !self.is_json && is_json(&file.text);
        if !self.output.text.is_empty() {
            self.end_line();
            if !(self.is_json || must_become_yaml || file.text.starts_with("---")) {
                self.write_lines("---\n");
            }
        }
        for range in document_ranges(&file.text) {
            let is_within = |one: &Changed| (one.object.tree.offset as usize) < range.end;
            let (within, later) = changed.split_at(changed.partition_point(is_within));
            changed = later;
            let source = &file.text[range.clone()];
            if within.is_empty() && !must_become_yaml {
                self.output.text += source;
                continue;
            }

            let offset_of = |object: &Object| object.tree.offset - range.start as u32;
            let by_offset = within.iter().map(|one| (offset_of(one.object), one.changes)).collect();
            let documents: Vec<_> = parse(source).into_iter().flatten().collect();
            let changes: Vec<_> =
                documents.iter().map(|document| changes_in(document, &by_offset)).collect();
            if !must_become_yaml {
                if let Some(text) = apply_to_text(source, &changes) {
                    self.output.text += &text;
                    continue;
                }
                self.output.reformatted.extend(within.iter().map(|one| one.object));
            }
            for (document, changes) in documents.iter().zip(&changes) {
                self.write_anew(&document.changed(changes));
            }
        }
    }

    fn write_anew(&mut self, document: &Node) {
        self.end_line();
        if self.is_json {
            self.write_lines(&format!("{:#}\n", document.to_json()));
        } else {
            self.write_lines(&format!("---\n{}", write::block(document, 0)));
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

/// The changes to the objects in a document, which can be a list of them, with their paths from
/// its root. `by_offset` has each object's changes, by the byte at which the object starts.
fn changes_in(node: &Node, by_offset: &HashMap<u32, &[Change]>) -> Vec<Change> {
    let of_child = |key: &str, child: &Node| {
        let changes = changes_in(child, by_offset).into_iter();
        Vec::from_iter(changes.map(|change| change.under(&[key])))
    };
    if node.is_map() {
        return match by_offset.get(&node.offset) {
            Some(changes) => changes.to_vec(),
            None => of_child("items", &node["items"]),
        };
    }
    let items = node.items().iter().enumerate();
    items.flat_map(|(index, item)| of_child(&index.to_string(), item)).collect()
}

//! Applies changes to the text of YAML or JSON, and leaves the rest of it as it was.
//!
//! The changes are first applied to the tree, so they mean the same here as there. Then only the
//! values that differ are written anew. Comments, order, quotes, indentation and line ends stay. A
//! value that is removed, or moved into another mapping, loses the comments on its own lines.

mod block;
mod flow;
mod layout;
mod steps;
#[cfg(test)]
mod tests;

use std::ops::Range;

use super::node::Value;
use super::parse::{is_json, parse};
use super::{Change, Node, write};
use crate::model::text::printable;
use layout::{Child, Form, Written};
use steps::Step;

/// `changes` has a list for each document of `source`, and may end early.
///
/// `None` if `source` has an error, or if no edit in place gives the changed documents. That is so
/// for a change to a value that an alias shares, and for the removal of a field that `<<` brings
/// in.
pub fn apply_to_text(source: &str, changes: &[Vec<Change>]) -> Option<String> {
    let before = documents(source)?;
    let mut after = before.clone();
    for (document, changes) in after.iter_mut().zip(changes) {
        *document = document.changed(changes);
    }

    // Most edits take or add whole lines, so the last line needs an end too.
    let added_end = if source.ends_with('\n') { "" } else { line_end_near(source, source.len()) };
    let padded = [source, added_end].concat();
    let mut editor = Editor { source: &padded, is_json: is_json(source), edits: Vec::new() };
    for ((written, old), new) in layout::documents(&padded)?.iter().zip(&before).zip(&after) {
        if old != new && !editor.edit_children(written, None, old, new) {
            return None;
        }
    }
    let edited = editor.finish()?;
    let text = edited.strip_suffix(added_end).unwrap_or(&edited);
    (documents(text)? == after).then(|| text.to_owned())
}

fn documents(text: &str) -> Option<Vec<Node>> {
    parse(text).into_iter().map(Result::ok).collect()
}

/// The end of the line before `at`, or else of the first line.
fn line_end_near(source: &str, at: usize) -> &'static str {
    let end = source.get(..at).and_then(|before| before.rfind('\n')).or_else(|| source.find('\n'));
    if end.is_some_and(|end| source[..end].ends_with('\r')) { "\r\n" } else { "\n" }
}

struct Editor<'a> {
    /// It ends with a line end.
    source: &'a str,
    is_json: bool,
    /// Each is a range of `source`, and the text to put in its place, whose lines end with `\n`.
    edits: Vec<(Range<usize>, String)>,
}

impl<'a> Editor<'a> {
    /// Edits a mapping or a list child by child. `false` if the value must be replaced as a whole.
    /// `holder` is the entry or the item whose value it is.
    fn edit_children(
        &mut self,
        written: &Written,
        holder: Option<&Child>,
        old: &Node,
        new: &Node,
    ) -> bool {
        if !matches!(written.form, Form::Block | Form::Flow) || written.children.is_empty() {
            return false;
        }
        let steps = match (&old.value, &new.value) {
            (Value::Map(_), Value::Map(_)) => steps::of_mapping(&written.children, old, new),
            (Value::List(old), Value::List(new)) => steps::of_list(&written.children, old, new),
            _ => return false,
        };
        if written.form == Form::Flow {
            self.edit_flow(written, &steps);
            return true;
        }
        // Block style has no way to write an empty mapping or list.
        if steps.iter().all(|step| matches!(step, Step::Remove(_))) {
            let Some(holder) = holder else { return false };
            self.insert(holder.after_indicator, format!(" {}", write::flow(new)));
            if written.start != written.body.start {
                let length = self.source[written.start..written.body.start].find(['\n', '\r', '#']);
                self.delete(holder.after_indicator..written.start + length.unwrap_or_default());
            }
        }
        self.edit_block(written, &steps);
        true
    }

    /// Edits a child that stays. `form` is that of the mapping or the list which it is in.
    fn edit_child(&mut self, step: &Step<'_>, form: Form) {
        let &Step::Keep { child, new_key, values: Some((old, new)) } = step else { return };
        if let Some((key, new_key)) = child.key.as_ref().zip(new_key) {
            let form = match self.source[key.range.start..].chars().next() {
                Some('\'') => Form::SingleQuoted,
                Some('"') => Form::DoubleQuoted,
                _ => Form::Plain,
            };
            let text = self.on_one_line(&Value::Text(new_key.into()).into(), form);
            self.replace(key.range.clone(), text);
        }
        if old == new || self.edit_children(&child.value, Some(child), old, new) {
            return;
        }
        if form == Form::Flow {
            self.replace_in_line(child, new);
        } else {
            self.replace_in_block(child, new);
        }
    }

    fn replace_in_line(&mut self, child: &Child, new: &Node) {
        let value = &child.value;
        let mut text = self.on_one_line(new, value.form);
        if value.start == value.body.end {
            // A flow mapping can have a key with no colon.
            let lacks_colon = child.key.as_ref().is_some_and(|key| key.range.end == value.start);
            text.insert_str(0, if lacks_colon { ": " } else { " " });
        }
        self.replace(value.start..value.body.end, text);
    }

    /// A string gets the quotes of the value that it replaces, where they can hold it.
    fn on_one_line(&self, value: &Node, old_form: Form) -> String {
        match (value.as_str(), old_form) {
            _ if self.is_json => value.to_json().to_string(),
            (Some(text), Form::SingleQuoted) if printable(text) == text => {
                format!("'{}'", text.replace('\'', "''"))
            }
            (Some(text), Form::DoubleQuoted) => write::double_quoted(text),
            _ => write::flow(value),
        }
    }

    fn replace(&mut self, range: Range<usize>, text: String) {
        self.edits.push((range, text));
    }

    fn insert(&mut self, at: usize, text: String) {
        self.replace(at..at, text);
    }

    fn delete(&mut self, range: Range<usize>) {
        self.replace(range, String::new());
    }

    fn finish(mut self) -> Option<String> {
        // The sort is stable, so what is added to an inner value stays before what follows it.
        self.edits.sort_by_key(|(range, _)| (range.start, range.end));
        let mut text = String::new();
        let mut done = 0;
        for (range, replacement) in self.edits {
            // Two deletions can claim the same space.
            text += self.source.get(done..range.start.max(done))?;
            if replacement.contains('\n') {
                text += &replacement.replace('\n', line_end_near(self.source, range.start));
            } else {
                text += &replacement;
            }
            done = range.end.max(done);
        }
        Some(text + self.source.get(done..)?)
    }

    fn line_start(&self, at: usize) -> usize {
        self.source[..at].rfind('\n').map_or(0, |end| end + 1)
    }

    fn next_line(&self, at: usize) -> usize {
        self.source[at..].find('\n').map_or(self.source.len(), |length| at + length + 1)
    }

    /// What follows `at` on its line, without the line's end.
    fn rest_of_line(&self, at: usize) -> &'a str {
        self.source[at..self.next_line(at)].trim_end_matches(['\r', '\n'])
    }

    /// The white space before `at`, if nothing else is before it on its line.
    fn margin(&self, at: usize) -> Option<&'a str> {
        let start = self.before_spaces(at);
        (start == 0 || self.source[..start].ends_with('\n')).then(|| &self.source[start..at])
    }

    fn before_spaces(&self, at: usize) -> usize {
        self.source[..at].trim_end_matches([' ', '\t']).len()
    }

    fn after_spaces(&self, at: usize) -> usize {
        self.source.len() - self.source[at..].trim_start_matches([' ', '\t']).len()
    }

    /// Whether no more than a comment follows `at` on its line.
    fn ends_line(&self, at: usize) -> bool {
        self.source[self.after_spaces(at)..].starts_with(['#', '\r', '\n'])
    }
}

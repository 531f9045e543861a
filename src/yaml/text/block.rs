//! Edits a mapping or a list in block style, where each child has whole lines.

use std::sync::Arc;

use super::Editor;
use super::layout::{Child, Form, Written};
use super::steps::Step;
use crate::yaml::node::Value;
use crate::yaml::{Node, write};

impl Editor<'_> {
    pub(super) fn edit_block(&mut self, written: &Written, steps: &[Step<'_>]) {
        let Some(first) = written.children.first() else { return };
        let indent = self.column(first.start);
        // The start of the line after the last child so far. Comments there belong to what follows.
        let mut next_line = None;
        for (place, step) in steps.iter().enumerate() {
            match *step {
                Step::Keep { child, .. } => {
                    self.edit_child(step, Form::Block);
                    next_line = Some(self.next_line(child.value.body.end));
                }
                Step::Remove(child) => {
                    self.remove_from_block(child, steps.get(place + 1));
                    next_line = Some(self.next_line(child.value.body.end));
                }
                Step::Insert { key, value } => {
                    let lines = write::block(&only_child(key, value), indent);
                    match next_line {
                        Some(at) => self.insert(at, lines),
                        // The first child's margin can hold a dash, so the new one takes it over.
                        None => self
                            .insert(first.start, [&lines[indent..], &" ".repeat(indent)].concat()),
                    }
                }
            }
        }
    }

    fn remove_from_block(&mut self, child: &Child, next: Option<&Step<'_>>) {
        let end = child.value.body.end;
        if self.margin(child.start).is_some() {
            return self.delete(self.line_start(child.start)..self.next_line(end));
        }
        // It shares its line with the dash of a list's item, and that must stay.
        match next {
            Some(Step::Keep { child: next, .. })
                if self.line_start(next.start) == self.next_line(end) =>
            {
                self.delete(child.start..next.start);
            }
            _ => self.delete(self.before_spaces(child.start)..end + self.rest_of_line(end).len()),
        }
    }

    pub(super) fn replace_in_block(&mut self, child: &Child, new: &Node) {
        let old = &child.value;
        let had_lines = matches!(old.form, Form::Block | Form::BlockScalar);
        let was_filled_flow = old.form == Form::Flow && !old.children.is_empty();
        if !had_lines && (was_filled_flow || !new.has_children()) {
            return self.replace_in_line(child, new);
        }

        let indent = self.column(child.start) + 2;
        let lines = write::block(new, indent);
        let (first_line, other_lines) = if child.key.is_some() && new.has_children() {
            (String::new(), lines.as_str())
        } else {
            let (first, others) = lines[indent..].split_once('\n').unwrap_or_default();
            (format!(" {first}"), others)
        };
        let text = format!("{first_line}{}\n{other_lines}", self.comment_of(child));
        self.replace(child.after_indicator..self.next_line(old.body.end), text);
    }

    /// The comment on the line of a child's key or dash, with the spaces before it.
    fn comment_of(&self, child: &Child) -> &str {
        let value = &child.value;
        let at = match value.form {
            Form::Block => child.after_indicator,
            Form::BlockScalar => {
                let header = self.rest_of_line(value.body.start);
                value.body.start + header.find([' ', '\t']).unwrap_or(header.len())
            }
            _ => value.body.end,
        };
        if self.ends_line(at) { self.rest_of_line(at) } else { "" }
    }

    fn column(&self, at: usize) -> usize {
        at - self.line_start(at)
    }
}

/// A mapping with this one field, or with no key a list with this one item.
fn only_child(key: Option<&str>, value: &Node) -> Node {
    match key {
        Some(key) => Value::Map(Arc::new([(key.into(), value.clone())])).into(),
        None => Value::List(Arc::new([value.clone()])).into(),
    }
}

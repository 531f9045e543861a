//! Edits a mapping or a list in brackets, on one line or on several, as in JSON.

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};

use super::Editor;
use super::layout::{Child, Form, Written};
use super::steps::Step;
use crate::yaml::Node;
use crate::yaml::node::Value;

/// How children that have lines of their own are indented.
#[derive(Clone, Copy)]
struct Indentation<'a> {
    margin: &'a str,
    /// What one level adds to the margin.
    unit: &'a str,
}

impl<'a> Editor<'a> {
    pub(super) fn edit_flow(&mut self, written: &Written, steps: &[Step<'_>]) {
        let indentation = self.indentation(written);
        let has_trailing_comma = written.children.last().is_some_and(|last| last.comma.is_some());
        let last_kept = steps.iter().rposition(|step| matches!(step, Step::Keep { .. }));
        let last_left = steps.iter().rposition(|step| !matches!(step, Step::Remove(_)));
        let after_bracket = written.body.start + 1;
        // Just past the last child that stays so far, with its comma.
        let mut at = after_bracket;
        for (place, step) in steps.iter().enumerate() {
            let needs_comma = has_trailing_comma || Some(place) < last_left;
            let precedes_kept = Some(place) < last_kept;
            match *step {
                Step::Keep { child, .. } => {
                    self.edit_child(step, Form::Flow);
                    match child.comma {
                        Some(comma) if !needs_comma => self.delete(comma..comma + 1),
                        None if needs_comma => self.insert(child.value.body.end, ",".to_owned()),
                        _ => {}
                    }
                    at = end_with_comma(child);
                }
                Step::Remove(child) => self.remove_from_flow(child, precedes_kept),
                Step::Insert { key, value } => {
                    let comma = if needs_comma { "," } else { "" };
                    if let Some(indentation @ Indentation { margin, .. }) = indentation
                        && self.ends_line(at)
                    {
                        let child = self.new_child(key, value, Some(indentation));
                        self.insert(self.next_line(at), format!("{margin}{child}{comma}\n"));
                    } else {
                        let child = self.new_child(key, value, None);
                        let text = match (at == after_bracket, Some(place) < last_left) {
                            (true, true) => format!("{child}{comma} "),
                            (true, false) => format!("{child}{comma}"),
                            (false, _) => format!(" {child}{comma}"),
                        };
                        self.insert(at, text);
                    }
                }
            }
        }
    }

    fn remove_from_flow(&mut self, child: &Child, precedes_kept: bool) {
        let end = end_with_comma(child);
        let ends_line = self.ends_line(end);
        if ends_line && self.margin(child.start).is_some() {
            self.delete(self.line_start(child.start)..self.next_line(end));
        } else if precedes_kept && !ends_line {
            self.delete(child.start..self.after_spaces(end));
        } else if self.margin(child.start).is_some() {
            // The closing bracket follows, and needs the margin.
            self.delete(child.start..end);
        } else {
            self.delete(self.before_spaces(child.start)..end);
        }
    }

    fn indentation(&self, written: &Written) -> Option<Indentation<'a>> {
        let margin = self.margin(written.children.first()?.start)?;
        let line_start = self.line_start(written.body.start);
        let outer = &self.source[line_start..self.after_spaces(line_start)];
        Some(Indentation { margin, unit: margin.strip_prefix(outer).unwrap_or("  ") })
    }

    fn new_child(
        &self,
        key: Option<&str>,
        value: &Node,
        indentation: Option<Indentation<'_>>,
    ) -> String {
        let text = match indentation {
            Some(indentation) if self.is_json => indented_json(value, indentation),
            _ => self.on_one_line(value, Form::Plain),
        };
        match key {
            Some(key) => {
                format!(
                    "{}: {text}",
                    self.on_one_line(&Value::Text(key.into()).into(), Form::Plain)
                )
            }
            None => text,
        }
    }
}

fn end_with_comma(child: &Child) -> usize {
    child.comma.map_or(child.value.body.end, |comma| comma + 1)
}

fn indented_json(value: &Node, Indentation { margin, unit }: Indentation<'_>) -> String {
    let mut bytes = Vec::new();
    let formatter = PrettyFormatter::with_indent(unit.as_bytes());
    // Writing to memory cannot fail.
    value.to_json().serialize(&mut Serializer::with_formatter(&mut bytes, formatter)).ok();
    String::from_utf8_lossy(&bytes).replace('\n', &format!("\n{margin}"))
}

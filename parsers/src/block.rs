//! Requests that are printed as an indented block, with one field on each line.

use crate::fields::Fields;
use crate::json::Raw;
use crate::{Parser, Request, Role};

/// Further fields of one block are not read.
const MAX_BLOCK_BYTES: usize = 4096;

/// A key that is longer, or lies deeper, is not remembered as a parent.
const MAX_KEY_BYTES: usize = 64;
const MAX_DEPTH: usize = 8;

/// The known fields of the block that is being read.
#[derive(Debug, Default)]
pub struct Block {
    fields: Vec<Field>,
    bytes: usize,
    /// The keys of the JSON objects and arrays around the present line, the outermost first.
    parents: Vec<Parent>,
}

#[derive(Debug)]
struct Field {
    parents: Vec<String>,
    key: String,
    value: String,
}

#[derive(Debug)]
struct Parent {
    indent: usize,
    key: String,
}

impl Block {
    /// Whether the next line could belong to it.
    pub fn is_open(&self) -> bool {
        !self.fields.is_empty() || !self.parents.is_empty()
    }

    /// Takes a line if it belongs to a block. If it does not, the block has ended.
    pub fn push(&mut self, parser: &Parser, line: &str) -> bool {
        if !line.starts_with([' ', '\t']) {
            self.parents.clear();
            return false;
        }
        let text = line.trim_ascii_start();
        let indent = line.len() - text.len();
        self.parents.retain(|parent| parent.indent < indent);
        let is_json = text.starts_with('"');
        let text = text.trim_ascii_end().trim_end_matches(',');
        match field(text) {
            Some((key, _)) if is_json && text.ends_with(['{', '[']) => self.enter(key, indent),
            field if is_json || field.is_some() => self.add(parser, text, field, is_json),
            _ => {}
        }
        !self.fields.is_empty()
    }

    fn enter(&mut self, key: &str, indent: usize) {
        if key.len() <= MAX_KEY_BYTES && self.parents.len() < MAX_DEPTH {
            self.parents.push(Parent { indent, key: key.to_owned() });
        }
    }

    fn add(&mut self, parser: &Parser, text: &str, field: Option<(&str, &str)>, is_json: bool) {
        let mut parents = Vec::from_iter(self.parents.iter().map(|parent| parent.key.as_str()));
        // An array's item has the array's key, as each value of a header has in Go.
        let item = || Some((parents.pop()?, text.trim_matches('"')));
        let Some((key, value)) = field.or_else(item) else { return };
        let Some((role, _)) = parser.keys.meaning(&parents, key) else { return };
        // Outside JSON, a line with more words is likelier a sentence than a field.
        if !is_json && value.contains(' ') && !matches!(role, Role::Agent | Role::Status) {
            return;
        }
        // In indented JSON, the time and the client often come before the request's own fields.
        let opens = matches!(role, Role::Method | Role::Target | Role::Status | Role::Agent)
            || is_json && matches!(role, Role::Time | Role::Source);
        let bytes = self.bytes + text.len() + parents.iter().map(|key| key.len()).sum::<usize>();
        if (opens || !self.fields.is_empty()) && bytes < MAX_BLOCK_BYTES {
            self.bytes = bytes;
            let parents = parents.into_iter().map(str::to_owned).collect();
            self.fields.push(Field { parents, key: key.to_owned(), value: value.to_owned() });
        }
    }

    /// Ends the block.
    pub fn take(&mut self, parser: &Parser) -> Option<Request<'static>> {
        let known = std::mem::take(&mut self.fields);
        self.bytes = 0;
        let mut fields = Fields::new(parser);
        for Field { parents, key, value } in &known {
            fields.offer(&Vec::from_iter(parents.iter().map(String::as_str)), key, Raw(value));
        }
        Some(fields.into_request(Request::default(), 0)?.into_owned())
    }
}

/// `key: value` or `key value`, with either part in quotes.
fn field(text: &str) -> Option<(&str, &str)> {
    let is_key = |(key, _): &(&str, &str)| key.bytes().all(|byte| byte.is_ascii_lowercase());
    let (key, value) = if text.starts_with('"') {
        text.split_once("\":")?
    } else {
        text.split_once(": ").or_else(|| text.split_once(' ').filter(is_key))?
    };
    let key = key.trim_matches(['"', '\'']);
    (!key.contains(' ')).then_some((key, value.trim_matches(['"', '\'', ' '])))
}

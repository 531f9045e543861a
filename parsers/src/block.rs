//! Requests that are printed as an indented block, with one field on each line.

use crate::fields::Fields;
use crate::json::Raw;
use crate::{Parser, Request, Role};

/// Further fields of one block are not read.
const MAX_BLOCK_BYTES: usize = 4096;

/// The known fields of the block that is being read.
#[derive(Debug, Default)]
pub struct Block {
    lines: String,
}

impl Block {
    pub fn is_open(&self) -> bool {
        !self.lines.is_empty()
    }

    /// Takes a line if it belongs to a block. If it does not, the block has ended.
    pub fn push(&mut self, parser: &Parser, line: &str) -> bool {
        if !line.starts_with([' ', '\t']) {
            return false;
        }
        let role = field(line).and_then(|(key, value)| {
            let (role, _) = parser.keys.meaning(&[], key)?;
            (matches!(role, Role::Agent | Role::Status) || !value.contains(' ')).then_some(role)
        });
        // In indented JSON, the time and the client often come before the request's own fields.
        let is_json = line.trim_ascii_start().starts_with('"');
        let opens = matches!(role, Some(Role::Method | Role::Target | Role::Status | Role::Agent))
            || is_json && matches!(role, Some(Role::Time | Role::Source));
        if (opens || self.is_open() && role.is_some())
            && self.lines.len() + line.len() < MAX_BLOCK_BYTES
        {
            self.lines.extend([line, "\n"]);
        }
        self.is_open()
    }

    /// Ends the block.
    pub fn take(&mut self, parser: &Parser) -> Option<Request<'static>> {
        let lines = std::mem::take(&mut self.lines);
        let mut fields = Fields::new(parser);
        for (key, value) in lines.lines().filter_map(field) {
            fields.offer(&[], key, Raw(value));
        }
        Some(fields.into_request(Request::default(), 0)?.into_owned())
    }
}

/// `key: value` or `key value`, with either part in quotes.
fn field(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_ascii().trim_end_matches(',');
    let is_key = |(key, _): &(&str, &str)| key.bytes().all(|byte| byte.is_ascii_lowercase());
    let as_json = || if line.starts_with('"') { line.split_once("\":") } else { None };
    let as_words = || line.split_once(' ').filter(is_key);
    let (key, value) = as_json().or_else(|| line.split_once(": ")).or_else(as_words)?;
    let key = key.trim_matches(['"', '\'']);
    (!key.contains(' ')).then_some((key, value.trim_matches(['"', '\'', ' '])))
}

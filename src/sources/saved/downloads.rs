//! Recognises Cloud Logging's downloads.

use std::io;
use std::sync::Arc;

use super::entries::Cut;
use crate::decode::logs::{Table, lines_in};

/// How many lines of a prompt or a title may stand above a download, or between its entries.
const MAX_OTHER_LINES: usize = 8;

pub struct Download {
    /// Where its first entry starts.
    pub start: usize,
    /// `None` for JSON: a list of objects, or objects that are spread over lines.
    pub table: Option<Arc<Table>>,
}

impl Download {
    pub fn cut(&self) -> Cut {
        self.table.as_ref().map_or(Cut::Objects, |table| Cut::Rows { delimiter: table.delimiter })
    }
}

pub fn recognise(head: &[u8]) -> io::Result<Option<Download>> {
    let mut start = 0;
    for line in head.split_inclusive(|&byte| byte == b'\n').take(MAX_OTHER_LINES) {
        let rest = &head[start..];
        if line.trim_ascii() == b"---" && memchr::memmem::find(rest, b"\ninsertId: ").is_some() {
            return Err(io::Error::other(
                "it is gcloud's YAML: run gcloud again with --format=json",
            ));
        }
        if let Some(list) = entries_of_response(rest) {
            return Ok(Some(Download { start: head.len() - list.len(), table: None }));
        }
        let is_list =
            rest.strip_prefix(b"[").and_then(|rest| rest.trim_ascii_start().strip_prefix(b"{"));
        let is_list = is_list.is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\""));
        let starts_objects = is_list || start == 0 && line.trim_ascii_end() == b"{";
        // An app may print its settings as JSON, and then go on with an ordinary log.
        if starts_objects && lines_between_objects(rest) <= MAX_OTHER_LINES {
            return Ok(Some(Download { start, table: None }));
        }
        start += line.len();
        if let Some(table) = Table::of_header(line) {
            return Ok(Some(Download { start, table: Some(table.into()) }));
        }
    }
    Ok(None)
}

/// The lines with words in them that would be lost if only the objects were read.
fn lines_between_objects(mut text: &[u8]) -> usize {
    let mut count = 0;
    loop {
        let between = &text[..memchr::memchr(b'{', text).unwrap_or(text.len())];
        count += lines_in(between).filter(|it| it.iter().any(u8::is_ascii_alphanumeric)).count();
        let Some(length) = Cut::Objects.length_of_first(text) else { return count };
        text = &text[length..];
    }
}

/// Cloud Logging's API puts the list under one key.
fn entries_of_response(text: &[u8]) -> Option<&[u8]> {
    let mut parts = ["{", "\"entries\"", ":", "["].into_iter();
    parts.try_fold(text, |rest, part| rest.trim_ascii_start().strip_prefix(part.as_bytes()))
}

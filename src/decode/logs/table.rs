//! The columns of a download in CSV, by which a row becomes an entry in JSON.
//!
//! A row is one line here. Whoever cuts the rows writes a line break inside a cell as `\r`.

use std::borrow::Cow;

use probelens_parsers::length_before;
use serde::de::IgnoredAny;

use super::lines::lines_in;

/// How the names of the columns that hold a request start.
const PAYLOADS: [&str; 3] = [TEXT_PAYLOAD, "jsonPayload.", "httpRequest."];
const TEXT_PAYLOAD: &str = "textPayload";
/// The columns that are read by their whole names.
const LABELS: [&str; 8] = [
    "timestamp",
    "httpRequest.status",
    "httpRequest.serverIp",
    "httpRequest.latency",
    "jsonPayload.statusDetails",
    "jsonPayload.proxyStatus",
    "resource.labels.backend_service_name",
    "resource.labels.backend_target_name",
];
const ORIGIN: [&str; 3] = [
    "resource.labels.namespace_name",
    "resource.labels.pod_name",
    "resource.labels.container_name",
];

#[derive(Debug, Clone)]
pub struct Table {
    pub delimiter: u8,
    /// Each column's name, as a string of JSON.
    keys: Vec<String>,
    /// Which part of [`ORIGIN`] each column is, up to the last that is one.
    origin_parts: Vec<Option<usize>>,
}

impl Table {
    /// `None` if the line is not the header of a download.
    pub fn of_header(line: &[u8]) -> Option<Self> {
        let count = |delimiter: &u8| bytecount::count(line, *delimiter);
        let delimiter = b"|\t;,".iter().copied().max_by_key(count)?;
        let names = Vec::from_iter(cells(line, delimiter).map(text_of));
        let is_payload =
            |name: &String| PAYLOADS.iter().any(|payload| rest_after(payload, name).is_some());
        let is_data = |name: &String| name.contains([':', '"', '=', '/']);
        if !names.iter().any(is_payload) || names.iter().any(is_data) {
            return None;
        }
        // A message such as "HTTP request logging is on" also starts like a payload's name.
        if !names.iter().any(|name| is_surely_column(name)) {
            return None;
        }
        let names = Vec::from_iter(names.iter().map(|name| respelt(name)));
        let origin_part = |name: &String| ORIGIN.iter().position(|part| part == name);
        let mut origin_parts = Vec::from_iter(names.iter().map(origin_part));
        while origin_parts.pop_if(|part| part.is_none()).is_some() {}
        let keys = names.into_iter().map(|name| serde_json::Value::from(name).to_string());
        Some(Self { delimiter, keys: keys.collect(), origin_parts })
    }

    /// The entries in some lines, which are rows if there is a table.
    pub fn read<'a>(table: Option<&Self>, lines: &'a [u8]) -> Cow<'a, [u8]> {
        table.map_or(Cow::Borrowed(lines), |table| table.entries(lines).into())
    }

    /// The entry of each row, on a line of its own.
    pub fn entries(&self, rows: &[u8]) -> Vec<u8> {
        let mut entries = Vec::with_capacity(2 * rows.len());
        for row in lines_in(rows) {
            entries.push(b'{');
            for (key, cell) in self.keys.iter().zip(cells(row, self.delimiter)) {
                write_field(key, cell, &mut entries);
            }
            entries.pop_if(|last| *last == b',');
            entries.extend(b"}\n");
        }
        entries
    }

    /// The namespace, pod and container that a row names, without reading its other cells.
    #[inline]
    pub(super) fn origin<'a>(&self, row: &'a [u8]) -> [&'a [u8]; 3] {
        let mut names: [&[u8]; 3] = [b""; 3];
        for (part, cell) in self.origin_parts.iter().zip(cells(row, self.delimiter)) {
            if let &Some(part) = part {
                names[part] = without_quotes(cell);
            }
        }
        names
    }
}

/// The length of the first cell, up to its delimiter or its row's line break. A quote has a meaning
/// only in a cell that starts with one.
#[inline(always)]
pub fn cell_length(text: &[u8], delimiter: u8) -> usize {
    let mut at = 0;
    while text.get(at) == Some(&b'"') {
        at = text.len().min(at + 2 + length_before(&text[at + 1..], |byte| byte == b'"'));
    }
    at + length_before(&text[at..], |byte| (byte == delimiter) | (byte == b'\n'))
}

/// The cells of a row, as they are written.
#[inline]
fn cells(row: &[u8], delimiter: u8) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(row);
    std::iter::from_fn(move || {
        let (cell, after) = rest?.split_at(cell_length(rest?, delimiter));
        rest = after.strip_prefix(&[delimiter]);
        Some(cell)
    })
}

#[inline]
fn without_quotes(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        [b'"', inside @ .., b'"'] | [b'"', inside @ ..] => inside.trim_ascii(),
        plain => plain,
    }
}

fn text_of(cell: &[u8]) -> String {
    let text = String::from_utf8_lossy(without_quotes(cell));
    let is_escaped = cell.starts_with(b"\"") && text.contains(['"', '\r']);
    if is_escaped { text.replace("\"\"", "\"").replace('\r', "\n") } else { text.into_owned() }
}

/// A cell that holds an object stays one, and an empty cell is left out.
fn write_field(key: &str, cell: &[u8], entry: &mut Vec<u8>) {
    let text = text_of(cell);
    if text.is_empty() {
        return;
    }
    entry.extend(key.as_bytes());
    entry.push(b':');
    if text.starts_with('{') && serde_json::from_str::<IgnoredAny>(&text).is_ok() {
        entry.extend(text.replace('\n', " ").as_bytes());
    } else {
        // Writing to memory cannot fail.
        let _ = serde_json::to_writer(&mut *entry, &text);
    }
    entry.push(b',');
}

/// Whether a name is one that is read whole, or starts as Cloud Logging itself spells a payload.
fn is_surely_column(name: &str) -> bool {
    let mut whole = LABELS.iter().chain(&ORIGIN).chain([&TEXT_PAYLOAD]);
    whole.any(|known| rest_after(known, name) == Some(""))
        || PAYLOADS.iter().any(|payload| name.starts_with(payload.trim_end_matches('.')))
}

/// Cloud Logging's own spelling of a name that a spreadsheet has changed.
fn respelt(name: &str) -> String {
    let spelt_as = |known: &&str| match rest_after(known, name)? {
        "" => Some(known.trim_end_matches('.').to_owned()),
        rest => known.ends_with('.').then(|| format!("{known}{rest}")),
    };
    let mut known = LABELS.iter().chain(&ORIGIN).chain(&PAYLOADS);
    known.find_map(spelt_as).unwrap_or_else(|| name.to_owned())
}

/// What follows `known` in `name`, whatever their case and punctuation.
fn rest_after<'a>(known: &str, name: &'a str) -> Option<&'a str> {
    let is_mark = |c: char| !c.is_ascii_alphanumeric();
    let mut rest = name;
    for letter in known.chars().filter(|&c| !is_mark(c)) {
        rest = rest
            .trim_start_matches(is_mark)
            .strip_prefix(|c: char| c.eq_ignore_ascii_case(&letter))?;
    }
    (rest.is_empty() || rest.starts_with(is_mark)).then(|| rest.trim_start_matches(is_mark))
}

//! Finds where the entries of a log end, and writes each on one line.

use probelens_parsers::{closing_quote, length_before};

use crate::decode::logs::cell_length;

/// What a log's entries are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    Lines,
    /// Objects of JSON, with anything between them.
    Objects,
    /// Rows of CSV.
    Rows {
        delimiter: u8,
    },
}

impl Cut {
    /// The length of the first entry, if `text` holds all of it.
    #[inline]
    pub fn length_of_first(self, text: &[u8]) -> Option<usize> {
        match self {
            Self::Lines => Some(memchr::memchr(b'\n', text)? + 1),
            Self::Objects => end_of_object(text),
            Self::Rows { delimiter } => end_of_row(text, delimiter),
        }
    }

    /// A line break inside the entry becomes `\r`, which to JSON is only a space.
    pub fn write_line(self, mut entry: &[u8], lines: &mut Vec<u8>) {
        if self == Self::Objects {
            let Some(brace) = entry.iter().position(|&byte| byte == b'{') else { return };
            // Some wrappers are known by how they start.
            lines.push(b'{');
            entry = entry[brace + 1..].trim_ascii_start();
        }
        let entry = entry.strip_suffix(b"\n").unwrap_or(entry);
        lines.extend(entry.iter().map(|&byte| if byte == b'\n' { b'\r' } else { byte }));
        lines.push(b'\n');
    }
}

fn end_of_object(text: &[u8]) -> Option<usize> {
    let start = length_before(text, |byte| byte == b'{') + 1;
    let inside = text.get(start..)?;
    let first_line = inside.strip_prefix(b"\n").or_else(|| inside.strip_prefix(b"\r\n"));
    let end = match first_line.map_or(0, |line| line.iter().take_while(is_blank).count()) {
        0 => closing_brace(inside)?,
        indent => outdented_brace(inside, indent)?,
    };
    Some(start + end + 1)
}

/// No string holds a line break, so an indented object ends at the first brace that starts a line
/// to the left of its keys. That saves following its quotes.
fn outdented_brace(inside: &[u8], indent: usize) -> Option<usize> {
    memchr::memchr_iter(b'}', inside).find(|&at| {
        inside[..at].iter().rev().take(indent).find(|byte| !is_blank(byte)) == Some(&b'\n')
    })
}

fn closing_brace(inside: &[u8]) -> Option<usize> {
    let (mut at, mut depth) = (0, 0_usize);
    loop {
        at += length_before(&inside[at..], |byte| (byte == b'"') | (byte == b'{') | (byte == b'}'));
        match inside.get(at)? {
            b'"' => at += closing_quote(&inside[at + 1..], b'"')? + 1,
            b'{' => depth += 1,
            _ if depth == 0 => return Some(at),
            _ => depth -= 1,
        }
        at += 1;
    }
}

fn is_blank(byte: &&u8) -> bool {
    matches!(byte, b' ' | b'\t')
}

fn end_of_row(text: &[u8], delimiter: u8) -> Option<usize> {
    // A line whose quotes are in pairs leaves no cell open.
    let line = memchr::memchr(b'\n', text)?;
    if bytecount::count(&text[..line], b'"').is_multiple_of(2) {
        return Some(line + 1);
    }
    let mut end = 0;
    loop {
        end += cell_length(&text[end..], delimiter) + 1;
        if *text.get(end - 1)? == b'\n' {
            return Some(end);
        }
    }
}

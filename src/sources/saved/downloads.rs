//! Turns Cloud Logging's downloads into one JSON entry on each line.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::rc::Rc;

/// How many lines of a prompt or a title may stand above a download.
const MAX_LINES_ABOVE: usize = 8;

/// A longer row has a quote that never closes.
const MAX_ROW_BYTES: usize = 1024 * 1024;

/// How the names of the columns that hold a request start.
const PAYLOADS: [&str; 3] = ["textPayload", "jsonPayload.", "httpRequest."];
/// The columns that are read by their whole names.
const LABELS: [&str; 11] = [
    "timestamp",
    "httpRequest.status",
    "httpRequest.serverIp",
    "httpRequest.latency",
    "jsonPayload.statusDetails",
    "jsonPayload.proxyStatus",
    "resource.labels.backend_service_name",
    "resource.labels.backend_target_name",
    "resource.labels.namespace_name",
    "resource.labels.pod_name",
    "resource.labels.container_name",
];

pub struct Download {
    start: usize,
    form: Form,
}

enum Form {
    /// A list of objects, or objects that are spread over lines.
    Json,
    Csv {
        delimiter: u8,
    },
}

pub fn recognise(head: &[u8]) -> io::Result<Option<Download>> {
    let mut start = 0;
    for line in head.split_inclusive(|&byte| byte == b'\n').take(MAX_LINES_ABOVE) {
        let rest = &head[start..];
        if line.trim_ascii() == b"---" && memchr::memmem::find(rest, b"\ninsertId: ").is_some() {
            return Err(io::Error::other(
                "it is gcloud's YAML: run gcloud again with --format=json",
            ));
        }
        if let Some(list) = entries_of_response(rest) {
            return Ok(Some(Download { start: head.len() - list.len(), form: Form::Json }));
        }
        let is_list =
            rest.strip_prefix(b"[").and_then(|rest| rest.trim_ascii_start().strip_prefix(b"{"));
        let is_list = is_list.is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\""));
        if is_list || start == 0 && line.trim_ascii_end() == b"{" {
            return Ok(Some(Download { start, form: Form::Json }));
        }
        let count = |delimiter: &u8| memchr::memchr_iter(*delimiter, line).count();
        if let Some(delimiter) = b"|\t;,".iter().copied().max_by_key(count)
            && is_header(line, delimiter)
        {
            return Ok(Some(Download { start, form: Form::Csv { delimiter } }));
        }
        start += line.len();
    }
    Ok(None)
}

/// Cloud Logging's API puts the list under one key.
fn entries_of_response(text: &[u8]) -> Option<&[u8]> {
    let mut parts = ["{", "\"entries\"", ":", "["].into_iter();
    parts.try_fold(text, |rest, part| rest.trim_ascii_start().strip_prefix(part.as_bytes()))
}

fn is_header(line: &[u8], delimiter: u8) -> bool {
    let line = String::from_utf8_lossy(line);
    let names = || line.split(char::from(delimiter)).map(|name| name.trim().trim_matches('"'));
    let is_known = |name| PAYLOADS.iter().any(|payload| rest_after(payload, name).is_some());
    names().any(is_known) && !names().any(|name| name.contains([':', '"', '=', '/']))
}

/// Cloud Logging's own spelling of a name that a spreadsheet has changed.
fn column(name: &str) -> String {
    let respelt = |known: &&str| match rest_after(known, name)? {
        "" => Some(known.trim_end_matches('.').to_owned()),
        rest => known.ends_with('.').then(|| format!("{known}{rest}")),
    };
    LABELS.iter().chain(&PAYLOADS).find_map(respelt).unwrap_or_else(|| name.to_owned())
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

impl Download {
    pub fn into_lines(self, mut text: impl Read + 'static) -> io::Result<Box<dyn Read>> {
        io::copy(&mut text.by_ref().take(self.start as u64), &mut io::sink())?;
        let Form::Csv { delimiter } = self.form else {
            let text = BufReader::new(text);
            return Ok(Box::new(Objects { text, depth: 0, is_quoted: false, is_escaped: false }));
        };
        let row_bytes = Rc::new(Cell::new(0));
        let mut rows = csv::ReaderBuilder::new()
            .delimiter(delimiter)
            .flexible(true)
            .trim(csv::Trim::All)
            .from_reader(Limited { text, row_bytes: row_bytes.clone() });
        let names = rows
            .byte_headers()?
            .iter()
            .map(|name| column(&String::from_utf8_lossy(name)))
            .collect();
        Ok(Box::new(Rows { rows, names, row_bytes, ready: Cursor::default() }))
    }
}

struct Objects<R> {
    text: BufReader<R>,
    depth: usize,
    is_quoted: bool,
    is_escaped: bool,
}

impl<R: Read> Read for Objects<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut length = 0;
        while length == 0 && !buffer.is_empty() {
            let bytes = self.text.fill_buf()?;
            let bytes = &bytes[..bytes.len().min(buffer.len())];
            if bytes.is_empty() {
                break;
            }
            for &byte in bytes {
                let kept = match byte {
                    _ if self.is_quoted => {
                        self.is_quoted = self.is_escaped || byte != b'"';
                        self.is_escaped = !self.is_escaped && byte == b'\\';
                        byte
                    }
                    // The comma or line break between two objects becomes the end of a line.
                    b',' | b'\n' if self.depth == 0 => b'\n',
                    _ if byte.is_ascii_whitespace() || self.depth == 0 && byte != b'{' => continue,
                    _ => {
                        self.is_quoted = byte == b'"';
                        self.depth =
                            self.depth + usize::from(byte == b'{') - usize::from(byte == b'}');
                        byte
                    }
                };
                buffer[length] = kept;
                length += 1;
            }
            let used = bytes.len();
            self.text.consume(used);
        }
        Ok(length)
    }
}

struct Rows<R> {
    rows: csv::Reader<Limited<R>>,
    names: Vec<String>,
    row_bytes: Rc<Cell<usize>>,
    ready: Cursor<Vec<u8>>,
}

impl<R: Read> Read for Rows<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut row = csv::ByteRecord::new();
        if self.ready.position() == self.ready.get_ref().len() as u64
            && self.rows.read_byte_record(&mut row)?
        {
            self.row_bytes.set(0);
            let cells = self.names.iter().zip(&row).filter(|(_, cell)| !cell.is_empty());
            let entry: serde_json::Map<_, _> =
                cells.map(|(name, cell)| (name.clone(), value_of(cell))).collect();
            self.ready =
                Cursor::new(format!("{}\n", serde_json::Value::Object(entry)).into_bytes());
        }
        self.ready.read(buffer)
    }
}

fn value_of(cell: &[u8]) -> serde_json::Value {
    let object = serde_json::from_slice(cell).ok().map(serde_json::Value::Object);
    object.unwrap_or_else(|| String::from_utf8_lossy(cell).into())
}

struct Limited<R> {
    text: R,
    row_bytes: Rc<Cell<usize>>,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.row_bytes.get() > MAX_ROW_BYTES {
            return Err(io::Error::other("a CSV row is over 1 MiB long: is a quote left open?"));
        }
        let length = self.text.read(buffer)?;
        self.row_bytes.set(self.row_bytes.get() + length);
        Ok(length)
    }
}

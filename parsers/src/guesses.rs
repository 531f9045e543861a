//! What values under unknown keys look like. A known key always outranks these.

use crate::json::Raw;
use crate::{Parser, keys, value};

#[derive(Default)]
pub struct Guesses<'a> {
    pub method: Option<&'static str>,
    pub agent: Option<Raw<'a>>,
    /// Text that holds a request line.
    pub message: Option<Raw<'a>>,
    path: Option<Raw<'a>>,
    has_several_paths: bool,
}

impl<'a> Guesses<'a> {
    pub fn offer(&mut self, parser: &Parser, parents: &[impl AsRef<str>], key: &str, raw: Raw<'a>) {
        let text = raw.0;
        let is_ours = || !keys::is_foreign(parents, key);
        if text.starts_with(|c: char| c.is_ascii_digit()) && !text.contains(' ') {
            return;
        }
        if is_path(key, text) && is_ours() {
            self.has_several_paths |= self.path.replace(raw).is_some_and(|other| other.0 != text);
        } else if let Some(method) = value::method(text)
            && is_ours()
        {
            self.method = Some(method);
        } else if keys::is_headers(key.as_bytes()) {
            self.agent = agent_among_headers(parser, text).map(Raw).or(self.agent);
        } else if parser.is_known_agent(text) && may_name_agent(key) && is_ours() {
            self.agent = self.agent.or(Some(raw));
        } else if text.starts_with("Mozilla/") {
            self.agent = Some(raw);
        } else if self.message.is_none() && holds_request_line(text) && is_ours() {
            self.message = Some(raw);
        }
    }

    /// `None` if the line has several different paths, since any of them could be the request's.
    pub fn path(&self) -> Option<Raw<'a>> {
        if self.has_several_paths { None } else { self.path }
    }
}

/// Under the key `path` the first slash is optional, since a router may have cut it off.
fn is_path(key: &str, text: &str) -> bool {
    (text.starts_with('/') || text.starts_with("\\/") || key == "path") && !text.contains(' ')
}

/// Whether an unknown key could hold the user agent. Other keys are ruled out, since a user's
/// input, such as a search term, could name a checker.
fn may_name_agent(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    key.len() <= 2 || ["agent", "ua", "client", "header", "hdr"].iter().any(|w| key.contains(w))
}

/// Headers that were printed into one string, with or without their names.
fn agent_among_headers<'a>(parser: &Parser, text: &'a str) -> Option<&'a str> {
    const NAME: &[u8] = b"user-agent";
    let is_mark = |c: char| " \\\"':=>[{(".contains(c);
    match text.as_bytes().windows(NAME.len()).position(|name| name.eq_ignore_ascii_case(NAME)) {
        Some(at) => Some(text.get(at + NAME.len()..)?.trim_start_matches(is_mark)),
        None => Some(text.trim_start_matches(is_mark)).filter(|text| parser.is_known_agent(text)),
    }
}

fn holds_request_line(text: &str) -> bool {
    memchr::memchr(b'/', text.as_bytes()).is_some()
        && text
            .match_indices(" /")
            .any(|(at, _)| text[..at].rsplit([' ', '"']).next().and_then(value::method).is_some())
}

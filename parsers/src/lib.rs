//! Finds HTTP requests in log lines.
//!
//! A line is first freed of its [`wrapper`], and then read by a [`Parser`]. There is a recogniser
//! for each kind of shape, and none for a product: what products differ in, such as key names and
//! error phrases, is data.

mod block;
mod complaints;
mod fields;
mod fingerprint;
mod guesses;
mod json;
mod keys;
mod request;
mod run;
mod span;
mod text;
pub mod time;
mod user_agent_hint;
mod value;
pub mod wrapper;

pub use block::Block;
pub use complaints::{COMPLAINT_MARKS, Mismatch, ProtocolError};
pub use fingerprint::Fingerprint;
pub use json::closing_quote;
pub use keys::Role;
pub use request::Request;
pub use run::{PlainRequest, Run};
pub use span::length_before;
pub use user_agent_hint::user_agent_hint;
pub use value::is_private;
pub use wrapper::without_colour;

use fields::Fields;
use keys::Keys;

/// How many times a message may be quoted inside another.
const MAX_NESTING: u8 = 3;

/// What one line says.
#[derive(Debug, PartialEq)]
pub enum Entry<'a> {
    /// A request, or the start or end of one.
    Request(Request<'a>),
    ProtocolError(ProtocolError),
    /// The server refuses a request because of its `Host` header. Its access line, if any, is next.
    HostRefused {
        /// The `Host` could be the pod's own address, which is what checkers send.
        is_private_address: bool,
    },
}

#[derive(Debug, Default)]
pub struct Parser {
    keys: Keys,
    agents: Vec<String>,
}

impl Parser {
    /// Names a key, or a dotted path of keys, that outranks the built-in names.
    pub fn add_key(&mut self, role: Role, key: &str) {
        self.keys.add(role, key);
    }

    /// Names how a user agent starts, so that it is known where a line does not label its fields.
    pub fn add_agent(&mut self, start: &str) {
        self.agents.push(start.to_owned());
    }

    /// Reads a line that has no wrapper and no colour codes.
    pub fn read<'a>(&self, line: &'a str) -> Option<Entry<'a>> {
        match self.request(line, 0) {
            // An access line is not searched for a server's complaint, since the client could have
            // put those words in its path or its user agent.
            Some(request) if request.target.is_some() && request.status.is_some() => {
                Some(Entry::Request(request))
            }
            request => complaints::read(line, request.as_ref()).or(request.map(Entry::Request)),
        }
    }

    fn request<'a>(&self, line: &'a str, nesting: u8) -> Option<Request<'a>> {
        if nesting > MAX_NESTING {
            return None;
        }
        let line = line.trim_ascii();
        if let Some(request) = text::common::read(line) {
            return Some(request);
        }
        let mut fields = Fields::new(self);
        let mut prose = line;
        if let Some(start) = json::find_object(line) {
            let rest = json::after_flat_object(&line[start..]);
            let second = rest.and_then(|rest| Some(&rest[json::find_object(rest)?..]));
            for object in [&line[start..]].into_iter().chain(second) {
                json::scan(object, &mut |parents, key, value| fields.offer(parents, key, value));
            }
            prose = &line[..start];
        }
        let unlabelled = text::read(prose, &mut fields);
        fields.into_request(unlabelled, nesting)
    }

    fn is_known_agent(&self, text: &str) -> bool {
        self.agents.iter().any(|start| agent_starts_with(text.as_bytes(), start))
    }
}

/// W3C logs write each space of a user agent as `+`.
#[inline]
pub fn agent_starts_with(agent: &[u8], start: &str) -> bool {
    agent.len() >= start.len()
        && start.bytes().zip(agent).all(|(want, &got)| want == got || (want, got) == (b' ', b'+'))
}

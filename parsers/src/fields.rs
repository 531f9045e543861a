//! Makes a request of labelled values, whichever syntax they came in.

use std::borrow::Cow;
use std::net::IpAddr;
use std::time::Duration;

use crate::guesses::Guesses;
use crate::json::{self, Raw};
use crate::keys::{self, Keys, Role};
use crate::time::{self, LogTime};
use crate::{Fingerprint, Parser, Request, value, without_colour};

/// The most trusted value so far for each role.
pub struct Fields<'p, 'a> {
    pub parser: &'p Parser,
    ranks: [u8; Role::COUNT],
    request: Request<'a>,
    /// The key of the target, which tells one format from another.
    target_key: &'a str,
    forwarded_for: Option<&'a str>,
    message: Option<Raw<'a>>,
    /// Whether a key for the user agent was seen. Even if its value is blank, no other field is
    /// then taken for the user agent.
    has_agent_key: bool,
    guesses: Guesses<'a>,
}

impl<'p, 'a> Fields<'p, 'a> {
    pub fn new(parser: &'p Parser) -> Self {
        Self {
            parser,
            ranks: [u8::MAX; Role::COUNT],
            request: Request::default(),
            target_key: "",
            forwarded_for: None,
            message: None,
            has_agent_key: false,
            guesses: Guesses::default(),
        }
    }

    pub fn offer(&mut self, parents: &[&str], key: &'a str, raw: Raw<'a>) {
        let meaning = self.parser.keys.meaning(parents, key);
        self.offer_as(meaning, parents, key, raw);
    }

    pub fn offer_as(
        &mut self,
        meaning: Option<keys::Meaning>,
        parents: &[impl AsRef<str>],
        key: &'a str,
        raw: Raw<'a>,
    ) {
        self.has_agent_key |= matches!(meaning, Some((Role::Agent, _)));
        if value::is_blank(raw.0) {
            return;
        }
        self.request.is_aborted |= says_aborted(meaning, key, raw.0);
        if self.request.duration.is_none() && raw.0.starts_with(|c: char| c.is_ascii_digit()) {
            self.request.duration = match meaning {
                Some((Role::Duration | Role::Time, _)) => value::duration(raw.0),
                _ => None,
            }
            .or_else(|| value::duration_in(raw.0, keys::unit_of(key)?));
        }
        let Some((role, rank)) = meaning else {
            return self.guesses.offer(self.parser, parents, key, raw);
        };
        if role == Role::Target && self.request.method.is_none() {
            self.request.method = value::method(raw.0.split(' ').next().unwrap_or_default());
        }
        if rank >= self.ranks[role as usize] {
            return;
        }
        if self.take(role, key, raw).is_some() {
            self.ranks[role as usize] = rank;
        } else if matches!(role, Role::Target | Role::Message) {
            self.guesses.offer(self.parser, parents, key, raw);
        }
    }

    /// Keeps a value if it looks like what its key says it is.
    fn take(&mut self, role: Role, key: &'a str, raw: Raw<'a>) -> Option<()> {
        let request = &mut self.request;
        let text = raw.0;
        match role {
            Role::Method => request.method = Some(value::method_in_any_case(text)?),
            Role::Target => {
                request.target = Some(match raw.unescaped() {
                    Cow::Borrowed(text) => target(text)?.into(),
                    Cow::Owned(text) => target(&text)?.to_owned().into(),
                });
                self.target_key = key;
            }
            Role::Status => request.status = Some(status(key, text)?),
            Role::Agent => {
                // Some nginx formats use `ua` for the upstream's address, so a value that starts
                // with a digit is no user agent.
                if !text.starts_with(|c: char| !c.is_ascii_digit()) {
                    return None;
                }
                request.agent = Some(raw.unescaped());
            }
            Role::Source => {
                let first = text.split(',').next()?;
                request.source =
                    Some(source(key, first.strip_prefix("socket://").unwrap_or(first))?);
                request.is_relayed |= first.len() < text.len();
            }
            Role::Time => request.time = Some(time::of_field(&raw.unescaped())?),
            Role::Referer => request.is_relayed |= text.contains(':'),
            Role::ForwardedFor => self.forwarded_for = Some(text),
            Role::Id => request.id = Some(Fingerprint::of(text)),
            Role::Thread => request.thread = Some(Fingerprint::of(text)),
            Role::Message => self.message = Some(text.contains([' ', '{']).then_some(raw)?),
            Role::Duration => {}
        }
        Some(())
    }

    /// The duration and the id, if the values so far say nothing else that bears on a request whose
    /// method, path, status, source and time are known.
    #[inline]
    pub fn plain_additions(&self) -> Option<(Option<Duration>, Option<Fingerprint>)> {
        let may_say_more =
            self.guesses.agent.is_some() || self.message.is_some() || self.forwarded_for.is_some();
        (self.request.is_plain() && !may_say_more)
            .then_some((self.request.duration, self.request.id))
    }

    /// `unlabelled` is what the rest of the line said. Labels outrank it.
    pub fn into_request(self, unlabelled: Request<'a>, nesting: u8) -> Option<Request<'a>> {
        let mut request = self.request;
        request.shape = Fingerprint::of(self.target_key);
        // A labelled path beside a whole request line is more likely a route or a file.
        if unlabelled.target.is_some() && request.method.is_none() {
            request.target = None;
        }
        let mut request = request.or(unlabelled);
        let is_whole = request.method.is_some()
            && request.target.is_some()
            && request.status.is_some()
            && request.agent.is_some();
        if !is_whole
            && let Some(message) = self.message
            && let Some(inner) = read_message(self.parser, message, nesting)
        {
            request = request.or(inner);
        }
        if request.target.is_none()
            && let Some(message) = self.guesses.message
            && let Some(inner) = read_message(self.parser, message, nesting)
        {
            request = request.or(inner);
        }
        if request.status.is_some() {
            request.method = request.method.or(self.guesses.method);
            if request.target.is_none() && request.method.is_some() {
                request.target = self.guesses.path().map(Raw::unescaped);
            }
        }
        if request.agent.is_none() && request.method.is_some() && !self.has_agent_key {
            request.agent = self.guesses.agent.map(Raw::unescaped);
        }
        if let Some(text) = self.forwarded_for {
            request.is_relayed |= value::is_forwarded(text, request.source);
            request.source = request.source.or_else(|| value::address(text));
        }
        let has_client = request.agent.is_some() || request.source.is_some();
        let is_request = match (&request.target, request.status) {
            (Some(_), _) if request.method.is_some() => true,
            (Some(_), Some(_)) => has_client || request.duration.is_some(),
            // A key in capitals is more likely a setting that the app prints at its start than a
            // request's path.
            (Some(_), None) => {
                request.agent.is_some() && self.target_key.contains(char::is_lowercase)
            }
            (None, status) => status.is_some_and(|status| status > 0),
        };
        is_request.then_some(request)
    }
}

/// Whether a labelled value says that the client left early. The words of a user agent or a path
/// never do, since the client chose those.
fn says_aborted(meaning: Option<keys::Meaning>, key: &str, text: &str) -> bool {
    const MESSAGES: [&str; 3] = ["request aborted", "client disconnected", "client closed request"];
    match meaning {
        Some((Role::Message, _)) => MESSAGES.iter().any(|words| text.eq_ignore_ascii_case(words)),
        Some(_) => false,
        None => match key {
            "aborted" | "client_aborted" | "clientAborted" => text == "true",
            // Envoy's flag for a downstream connection that was closed.
            "response_flags" => text.split(',').any(|flag| flag == "DC"),
            _ => false,
        },
    }
}

/// `host` more often names the pod than the client. Pods have private addresses, so only a public
/// one is taken for the client's.
#[inline]
pub fn source(key: &str, text: &str) -> Option<IpAddr> {
    let is_host = || key.rsplit('.').next().is_some_and(|name| name.eq_ignore_ascii_case("host"));
    value::address(text).filter(|&address| !(value::is_private(address) && is_host()))
}

pub fn read_message<'a>(parser: &Parser, message: Raw<'a>, nesting: u8) -> Option<Request<'a>> {
    match message.unescaped() {
        Cow::Borrowed(text) => parser.request(text, nesting + 1),
        Cow::Owned(text) => Some(parser.request(&without_colour(&text), nesting + 1)?.into_owned()),
    }
}

fn target(text: &str) -> Option<&str> {
    value::request_line(text).map(|(_, target)| target).or_else(|| value::target(text))
}

fn status(key: &str, text: &str) -> Option<u16> {
    // Only under this key does 0 mean that no status was sent. Under others it is more likely
    // gRPC's OK, an app's own code, or an answer that is not made yet.
    if key == "response_code" && value::is_no_status(text) {
        return Some(0);
    }
    value::status(text.split([' ', '.']).next()?)
}

pub fn time_of_object(line: &str) -> Option<LogTime> {
    let keys = Keys::default();
    let mut best = None;
    json::scan(line, &mut |parents, key, raw| {
        if raw.0.starts_with(|c: char| c.is_ascii_digit() || c == '[')
            && let Some((Role::Time, rank)) = keys.meaning(parents, key)
            && best.is_none_or(|(best, _)| rank < best)
            && let Some(time) = time::of_field(&raw.unescaped())
        {
            best = Some((rank, time));
        }
    });
    best.map(|(_, time)| time)
}

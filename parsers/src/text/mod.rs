//! Lines of text. Labelled values go by their labels, and the others by their look and their place
//! beside the method and path.

mod agent;
pub mod common;
mod source;
mod status;
pub mod tokens;

use std::time::Duration;

use tokens::Token;

use crate::fields::Fields;
use crate::json::Raw;
use crate::{Fingerprint, Request, Role, time, value};

/// Lines with these name a request that this server did not answer, or did not answer here.
const NOT_ACCESS_LINES: &[&str] = &[
    ", server: ",             // nginx's error log
    "[GIN-debug]",            // a table of routes
    "HTTP Request: GET http", // httpx
    "urllib3",
    "HttpClient",
    "Sending HTTP request",
    "Start processing HTTP request",
    " outbound|", // Istio
    "Route GET:",
    "Matched: (", // Rocket
    "curl -",
    "$http_", // nginx's configuration
];

/// A label in text has no keys above it.
const TOP_LEVEL: &[&str] = &[];

/// How many tokens may stand between a method and its path.
const MAX_GAP: usize = 3;

/// What tells one text format from another, and does not change from line to line.
struct Layout {
    quoted: usize,
    starts_with_source: bool,
    has_duration: bool,
}

impl Layout {
    #[inline]
    fn shape(&self) -> Fingerprint {
        let quoted = self.quoted.min(8) as u8;
        Fingerprint::of([quoted, self.starts_with_source.into(), self.has_duration.into()])
    }
}

/// A line's tokens on either side of its method and path.
struct Around<'t, 'a> {
    before: &'t [Token<'a>],
    after: &'t [Token<'a>],
}

impl<'a> Around<'_, 'a> {
    fn all(&self) -> impl Iterator<Item = &Token<'a>> + Clone {
        self.before.iter().chain(self.after)
    }
}

/// Gives the labelled values to `fields`, and returns what the others say.
pub fn read<'a>(line: &'a str, fields: &mut Fields<'_, 'a>) -> Request<'a> {
    if line.is_empty() || is_metric(line) || NOT_ACCESS_LINES.iter().any(|mark| line.contains(mark))
    {
        return Request::default();
    }
    let mut tokens = tokens::split(line);
    for token in &mut tokens {
        let Some(label) = token.label else { continue };
        let meaning = fields.parser.keys.meaning(&[], label);
        match meaning.map(|(role, _)| role) {
            Some(Role::Agent) if !value::is_blank(token.text) => {
                fields.offer_as(meaning, TOP_LEVEL, label, Raw(token.onwards));
            }
            Some(Role::Time) if !token.is_quoted && time::leading(token.onwards).is_some() => {
                fields.offer_as(meaning, TOP_LEVEL, label, Raw(token.onwards));
            }
            _ => fields.offer_as(meaning, TOP_LEVEL, label, Raw(token.text)),
        }
        // These values are blanked, so that they are not taken for the request. The client chose
        // its user agent and its referer, and a message is parsed again as a line of its own.
        if let Some((Role::Agent | Role::Referer | Role::Message, _)) = meaning
            && (token.is_bound || token.is_quoted)
        {
            *token = Token { label: Some(label), is_bound: true, ..Token::default() };
        }
    }
    let time = tokens.iter().filter(|token| !token.is_bound).find_map(time_at);
    let Some((method, target, around)) = find_request(&tokens) else {
        let status = status::of_ending(&tokens);
        let duration = status.and_then(|_| duration(&tokens));
        return Request { status, time, duration, thread: thread(&tokens), ..Request::default() };
    };
    let source = source::find(&around);
    let status = status::of_request(&around);
    let may_be_prose =
        status.is_none() && source.is_none() && !around.all().any(|t| t.text.starts_with("HTTP/"));
    let duration = duration(around.after).or_else(|| duration(around.before));
    let layout = Layout {
        quoted: tokens.iter().filter(|token| token.is_quoted && token.label.is_none()).count(),
        starts_with_source: tokens
            .first()
            .is_some_and(|first| value::address(first.text).is_some()),
        has_duration: duration.is_some(),
    };
    let is_relayed = around.all().filter(|token| !token.is_bound).any(|token| {
        token.is_quoted && value::is_forwarded(token.text, source) || agent::is_page(token.text)
    });
    Request {
        method: Some(method),
        target: Some(target.into()),
        status,
        agent: agent::find(&around, may_be_prose, fields.parser).map(Into::into),
        source,
        is_relayed,
        is_aborted: false,
        time,
        duration,
        id: None,
        thread: thread(around.before),
        shape: layout.shape(),
    }
}

/// `requests_total{path="/"} 812`, as Prometheus scrapes it.
fn is_metric(line: &str) -> bool {
    line.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '_').starts_with('{')
        && line.rsplit_once("} ").is_some_and(|(_, sample)| sample.parse::<f64>().is_ok())
}

fn time_at(token: &Token<'_>) -> Option<time::LogTime> {
    if !token.text.starts_with(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase()) {
        return None;
    }
    let is_epoch = token.text.len() == 14 && token.text.as_bytes()[10] == b'.';
    match time::leading(token.onwards) {
        None if is_epoch => time::since_epoch(token.text),
        found => found.map(|(time, _)| time),
    }
}

fn find_request<'t, 'a>(
    tokens: &'t [Token<'a>],
) -> Option<(&'static str, &'a str, Around<'t, 'a>)> {
    tokens.iter().enumerate().find_map(|(at, token)| {
        let around =
            |first, last: usize| Around { before: &tokens[..first], after: &tokens[last + 1..] };
        if token.is_quoted
            && let Some((method, target)) = value::request_line(token.text)
        {
            return Some((method, target, around(at, at)));
        }
        let method = value::method(token.text).or_else(|| lower_case_method(tokens, at))?;
        let following = tokens.iter().enumerate().skip(at + 1).take(MAX_GAP + 1);
        for (last, next) in following {
            let target = if last == at + 1 { value::target(next.text) } else { Some(next.text) };
            if let Some(target) = target.filter(|target| value::is_target(target)) {
                // Tokens between the method and the path, such as a status, count as coming before
                // the request.
                return Some((method, target, around(last, last)));
            }
        }
        let previous = &tokens[at.checked_sub(1)?];
        value::is_target(previous.text).then(|| (method, previous.text, around(at - 1, at)))
    })
}

/// `get /path`, unless it is part of a sentence such as `failed to get /path`.
fn lower_case_method(tokens: &[Token<'_>], at: usize) -> Option<&'static str> {
    let method = value::method_in_any_case(tokens[at].text)?;
    let follows_word = tokens[..at].last().is_some_and(|previous| {
        !previous.is_enclosed && previous.text.bytes().all(|byte| byte.is_ascii_alphabetic())
    });
    (!follows_word && tokens.get(at + 1)?.text.starts_with('/')).then_some(method)
}

fn duration(tokens: &[Token<'_>]) -> Option<Duration> {
    tokens.iter().enumerate().find_map(|(at, token)| {
        if token.is_bound || !token.text.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        let with_next = || value::duration_in(token.text, value::unit(tokens.get(at + 1)?.text)?);
        value::duration(token.text).or_else(with_next)
    })
}

/// A tag in brackets that could be a request's id or a thread's name. Only a line's prefix has one.
fn thread(tokens: &[Token<'_>]) -> Option<Fingerprint> {
    let is_tag = |token: &&Token<'_>| {
        token.is_enclosed
            && token.label.is_none()
            && token.text.len() >= 6
            && token.text.contains(|c: char| c.is_ascii_digit())
            && token.text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let prefix = tokens.iter().take_while(|token| !status::is_ending_word(token.text));
    prefix.filter(is_tag).last().map(|token| Fingerprint::of(token.text))
}

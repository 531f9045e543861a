//! An ALB's access log and its health check log. Both are fields with spaces between, some in quotes.

use std::net::{IpAddr, SocketAddr};

use jiff::Timestamp;

use crate::model::lb_log::{Entry, Event, Kind, Reason};
use crate::model::probers::Provider;

const TYPES: [&str; 7] = ["http", "https", "h2", "grpc", "grpcs", "ws", "wss"];

const CHECK_REASONS: [&str; 10] = [
    "TimedOut",
    "RequestTimedOut",
    "ConnectionTimedOut",
    "ConnectionReset",
    "ResponseCodeMismatch",
    "ResponseStringMismatch",
    "TargetError",
    "InternalError",
    "GRPCStatusHeaderEmpty",
    "GRPCUnexpectedStatus",
];

/// The access log's fields up to `request_creation_time`. AWS appends new ones.
const FIELDS: usize = 22;

pub fn entry(line: &[u8]) -> Option<Entry<'_>> {
    let mut fields = [""; FIELDS];
    // Users write the quoted fields, which need not be UTF-8 and are not read.
    for (field, bytes) in fields.iter_mut().zip(split(line)) {
        *field = str::from_utf8(bytes).unwrap_or_default();
    }
    if !TYPES.iter().any(|known| known.eq_ignore_ascii_case(fields[0])) {
        return None;
    }
    let time: Timestamp = fields[1].parse().ok()?;

    let (group, target, event) = match fields[5] {
        "PASS" => (fields[4], fields[3], Event::CheckPassed),
        "FAIL" => {
            let known = CHECK_REASONS.into_iter().find(|name| *name == fields[7]);
            let reason = Reason { kind: Kind::Check, name: known.unwrap_or("another reason") };
            (fields[4], fields[3], Event::Failed(reason))
        }
        _ if fields[2].starts_with("app/") => (fields[16], fields[4], request(&fields, time)?),
        _ => return None,
    };
    let backend = name_of(group).into();
    Some(Entry {
        provider: Provider::Aws,
        backend,
        time: Some(time),
        address: address(target),
        event,
    })
}

fn request(fields: &[&str; FIELDS], time: Timestamp) -> Option<Event> {
    let (target, to_send, at_target) = (fields[4], fields[5], fields[6]);
    let (status, of_target, received) = (fields[8], fields[9], fields[21]);
    let status: u16 = if status == "-" { 0 } else { status.parse().ok()? };
    // The ALB gives up connecting after 10 s, and waits longer than that for an answer.
    let took = || Some(time.duration_since(received.parse().ok()?).as_secs());

    let (kind, name) = match status {
        ..500 => return Some(Event::Served),
        _ if of_target == fields[8] => (Kind::App, "the target's own 5xx"),
        _ if of_target != "-" => (Kind::BadAnswer, "5xx for the target's answer"),
        503 if target == "-" => (Kind::NoPod, "503 with no target"),
        502 | 504 if target == "-" => (Kind::Other, "5xx with no target"),
        502 if to_send == "-1" => (Kind::NoConnection, "502 with no connection"),
        502 => (Kind::closed_after(at_target.parse().ok()), "502 with no answer"),
        504 if matches!(took(), Some(9..=11)) => (Kind::NoConnection, "504 after 10 s"),
        504 => (Kind::Timeout, "504 with no answer"),
        _ => (Kind::Other, "another 5xx of the ALB's"),
    };
    Some(Event::Failed(Reason { kind, name }))
}

/// A quote inside a field has a backslash before it.
fn split(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let end = match rest {
            [] => return None,
            [b'"', inside @ ..] => {
                let mut quotes = memchr::memchr_iter(b'"', inside);
                let is_end = |&at: &usize| {
                    rest[at] != b'\\' && inside.get(at + 1).is_none_or(|it| *it == b' ')
                };
                quotes.find(is_end).map(|at| at + 2)
            }
            _ => memchr::memchr(b' ', rest),
        };
        let field;
        (field, rest) = rest.split_at(end.unwrap_or(rest.len()));
        Some(field)
    })
}

/// `NAME` of `arn:...:targetgroup/NAME/ID`.
fn name_of(target_group: &str) -> &str {
    let rest = target_group.rsplit("targetgroup/").next().unwrap_or_default();
    rest.split('/').next().filter(|name| *name != "-").unwrap_or_default()
}

fn address(target: &str) -> Option<IpAddr> {
    let without_brackets = || target.rsplit_once(':')?.0.parse().ok();
    target.parse::<SocketAddr>().ok().map(|it| it.ip()).or_else(without_brackets)
}

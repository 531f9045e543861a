//! The common and combined log formats, exactly. Most lines are in these, so they have a short cut;
//! their relatives are left to the general recogniser.

use super::Layout;
use crate::{Fingerprint, Request, json, time, value};

pub fn read(line: &str) -> Option<Request<'_>> {
    if line.starts_with('{') {
        return None;
    }
    let (source, rest) = value::split_at_space(line);
    let (_user, rest) = word(rest.strip_prefix(" -")?)?;
    let source = value::address(source)?;
    let (time, rest) = time::leading(rest.strip_prefix(" [")?)?;
    let (request_line, rest) = quoted(rest.strip_prefix(']')?)?;
    let (method, target) = value::request_line(request_line)?;
    let (status, rest) = word(rest)?;
    let status = value::status(status)?;
    let (size, mut rest) = word(rest)?;
    if size != "-" && !value::is_integer(size) {
        return None;
    }

    let mut headers = ["-"; 3];
    let mut count = 0;
    while !rest.is_empty() {
        let header = headers.get_mut(count)?;
        (*header, rest) = quoted(rest)?;
        count += 1;
    }
    let [referer, agent, forwarded_for] = headers;
    if !(super::agent::is_referer(referer) && super::agent::fits_slot(agent)) {
        return None;
    }

    Some(Request {
        method: Some(method),
        target: Some(target.into()),
        status: Some(status),
        agent: (!value::is_blank(agent)).then_some(agent.into()),
        source: Some(source),
        is_relayed: !value::is_blank(referer)
            || count == 3 && value::is_forwarded(forwarded_for, Some(source)),
        time: Some(time),
        shape: shape(count),
        ..Request::default()
    })
}

/// The shape of a line with so many quoted fields after its size.
#[inline]
pub fn shape(headers: usize) -> Fingerprint {
    Layout { quoted: headers + 1, starts_with_source: true, has_duration: false }.shape()
}

/// A space, and then a word. Gives the word and the rest.
fn word(text: &str) -> Option<(&str, &str)> {
    text.strip_prefix(' ').map(value::split_at_space)
}

/// A space, and then a quoted field. Gives the field and the rest.
fn quoted(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix(" \"")?;
    let end = json::closing_quote(inside.as_bytes(), b'"')?;
    Some((&inside[..end], &inside[end + 1..]))
}

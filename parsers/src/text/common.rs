//! The common and combined log formats, exactly. Most lines are in these, so they have a short cut;
//! their relatives are left to the general recogniser.

use nom::bytes::complete::tag;
use nom::combinator::map_opt;
use nom::error::{Error, ErrorKind};
use nom::sequence::{preceded, terminated};
use nom::{IResult, Parser};

use super::Layout;
use crate::{Request, json, time, value};

pub fn read(line: &str) -> Option<Request<'_>> {
    let source = terminated(map_opt(word, value::address), tag(" - "));
    let (rest, (source, _user, _)) = (source, word, tag(" [")).parse(line).ok()?;
    let (time, rest) = time::leading(rest)?;
    let request_line = preceded(tag("]"), map_opt(quoted, value::request_line));
    let status = preceded(tag(" "), map_opt(word, value::status));
    let (mut rest, ((method, target), status, size)) =
        (request_line, status, preceded(tag(" "), word)).parse(rest).ok()?;
    if size != "-" && !value::is_integer(size) {
        return None;
    }

    let mut headers = ["-"; 3];
    let mut count = 0;
    while !rest.is_empty() {
        let header = headers.get_mut(count)?;
        (rest, *header) = quoted(rest).ok()?;
        count += 1;
    }
    let [referer, agent, forwarded_for] = headers;
    if !(super::agent::is_referer(referer) && super::agent::fits_slot(agent)) {
        return None;
    }
    let layout = Layout { quoted: count + 1, starts_with_source: true, ..Layout::default() };
    Some(Request {
        method: Some(method),
        target: Some(target.into()),
        status: Some(status),
        agent: (!value::is_blank(agent)).then_some(agent.into()),
        source: Some(source),
        is_relayed: !value::is_blank(referer)
            || count == 3 && value::is_forwarded(forwarded_for, Some(source)),
        time: Some(time),
        shape: layout.shape(),
        ..Request::default()
    })
}

fn word(input: &str) -> IResult<&str, &str> {
    let (word, rest) = input.split_at(input.bytes().position(|b| b == b' ').unwrap_or(input.len()));
    Ok((rest, word))
}

/// A space, and then a quoted field.
fn quoted(input: &str) -> IResult<&str, &str> {
    let (inside, _) = tag(" \"").parse(input)?;
    let unclosed = || nom::Err::Error(Error::new(input, ErrorKind::Char));
    let end = json::closing_quote(inside.as_bytes(), b'"').ok_or_else(unclosed)?;
    Ok((&inside[end + 1..], &inside[..end]))
}

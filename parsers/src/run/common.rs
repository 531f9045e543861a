//! The plainest lines of the common log format.

use super::PlainRequest;
use crate::time::{self, LogTime};
use crate::{length_before, value};

/// The last line's time, as it was written up to its bracket. Busy logs repeat it.
pub type LastTime = Option<(String, LogTime)>;

/// The request that `text` starts with, and what follows its size.
#[inline(always)]
pub fn read<'a>(text: &'a str, last_time: &mut LastTime) -> Option<(PlainRequest<'a>, &'a str)> {
    let (source, rest) = value::leading_ipv4(text)?;
    let (time, rest) = leading_time(rest.strip_prefix(" - - [")?, last_time)?;
    let (is_head, rest) = match rest.strip_prefix(" \"GET ") {
        Some(rest) => (false, rest),
        None => (true, rest.strip_prefix(" \"HEAD ")?),
    };
    let is_end = |byte: u8| !byte.is_ascii_graphic() | (byte == b'"') | (byte == b'\\');
    let (target, rest) = rest.split_at_checked(length_before(rest.as_bytes(), is_end))?;
    let (version, rest) = rest.strip_prefix(" HTTP/")?.split_at_checked(3)?;
    let (status, rest) = rest.strip_prefix("\" ")?.split_at_checked(3)?;
    if !value::is_plain_path(target) || !matches!(version, "1.1" | "1.0" | "2.0") {
        return None;
    }
    let request = PlainRequest {
        is_head,
        target,
        status: value::status(status)?,
        source: Some(source.into()),
        time: Some(time),
        duration: None,
        id: None,
    };
    Some((request, after_size(rest.strip_prefix(' ')?)?))
}

/// The time that `text` starts with, and what follows its closing bracket.
#[inline(always)]
fn leading_time<'a>(text: &'a str, last: &mut LastTime) -> Option<(LogTime, &'a str)> {
    if !last.as_ref().is_some_and(|(written, _)| text.starts_with(written)) {
        let (time, rest) = time::leading(text)?;
        let rest = rest.strip_prefix(']')?;
        *last = Some((text[..text.len() - rest.len()].to_owned(), time));
    }
    let (written, time) = last.as_ref()?;
    Some((*time, text.get(written.len()..)?))
}

#[inline(always)]
fn after_size(text: &str) -> Option<&str> {
    match length_before(text.as_bytes(), |byte| !byte.is_ascii_digit()) {
        0 => text.strip_prefix('-'),
        digits => text.get(digits..),
    }
}

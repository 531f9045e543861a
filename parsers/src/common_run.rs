//! Reads a run of lines in the common log format, at a fraction of the usual cost.
//!
//! That format has no user agent, so every GET in it could be a check, and no search can pass over
//! any. Only the plainest lines are read here, and each gives just what [`crate::Parser`] would.

use std::net::Ipv4Addr;

use crate::text::common;
use crate::time::{self, LogTime};
use crate::{Fingerprint, length_before, value, wrapper};

#[derive(Debug)]
pub struct CommonRequest<'a> {
    /// Its method is HEAD, and otherwise GET.
    pub is_head: bool,
    pub target: &'a str,
    pub status: u16,
    pub source: Ipv4Addr,
    /// That of the runtime or of `kubectl logs --timestamps`, where the line has one.
    pub time: LogTime,
}

#[derive(Debug, Default)]
pub struct CommonRun {
    /// The last line's time, as it was written up to its bracket. Busy logs repeat it.
    last_time: Option<(String, LogTime)>,
}

impl CommonRun {
    /// The shape of every request that it gives.
    #[inline]
    pub fn shape() -> Fingerprint {
        common::shape(0)
    }

    /// The GET or HEAD in the first of `lines`, and the lines after it. `None` for any other line.
    #[inline(always)]
    pub fn read<'a>(&mut self, lines: &'a str) -> Option<(CommonRequest<'a>, &'a str)> {
        let (outer_time, rest) = match wrapper::timestamp(lines) {
            Some((time, rest)) => (
                Some(time),
                rest.strip_prefix("stdout F ")
                    .or_else(|| rest.strip_prefix("stderr F "))
                    .unwrap_or(rest),
            ),
            None => (None, lines),
        };
        let (source, rest) = value::leading_ipv4(rest)?;
        let (time, rest) = self.time(rest.strip_prefix(" - - [")?)?;
        let (is_head, rest) = match rest.strip_prefix(" \"GET ") {
            Some(rest) => (false, rest),
            None => (true, rest.strip_prefix(" \"HEAD ")?),
        };
        let is_end = |byte: u8| !byte.is_ascii_graphic() | (byte == b'"') | (byte == b'\\');
        let (target, rest) = rest.split_at_checked(length_before(rest.as_bytes(), is_end))?;
        // Two slashes may be the start of a host.
        if !target.starts_with('/') || target.starts_with("//") {
            return None;
        }
        let (version, rest) = rest.strip_prefix(" HTTP/")?.split_at_checked(3)?;
        let (status, rest) = rest.strip_prefix("\" ")?.split_at_checked(3)?;
        if !matches!(version, "1.1" | "1.0" | "2.0") {
            return None;
        }
        let rest = after_size(rest.strip_prefix(' ')?)?;
        let rest = rest.strip_prefix('\n').or_else(|| rest.strip_prefix("\r\n"))?;
        let time = outer_time.unwrap_or(time);
        Some((
            CommonRequest { is_head, target, status: value::status(status)?, source, time },
            rest,
        ))
    }

    /// The time that `text` starts with, and what follows its closing bracket.
    #[inline(always)]
    fn time<'a>(&mut self, text: &'a str) -> Option<(LogTime, &'a str)> {
        if !self.last_time.as_ref().is_some_and(|(written, _)| text.starts_with(written)) {
            self.learn_time(text)?;
        }
        let (written, time) = self.last_time.as_ref()?;
        Some((*time, text.get(written.len()..)?))
    }

    fn learn_time(&mut self, text: &str) -> Option<()> {
        let (time, rest) = time::leading(text)?;
        let rest = rest.strip_prefix(']')?;
        self.last_time = Some((text[..text.len() - rest.len()].to_owned(), time));
        Some(())
    }
}

#[inline(always)]
fn after_size(text: &str) -> Option<&str> {
    match length_before(text.as_bytes(), |byte| !byte.is_ascii_digit()) {
        0 => text.strip_prefix('-'),
        digits => text.get(digits..),
    }
}

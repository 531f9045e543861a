//! Reads a run of lines in one format with no user agent, at a fraction of the usual cost.
//!
//! Every GET in such a format could be a check, and no search can pass over any. Only the plainest
//! lines are read here, and each gives just what [`Parser`] would.

mod common;
mod json;

use std::net::IpAddr;
use std::time::Duration;

use crate::time::LogTime;
use crate::{Fingerprint, Parser, text, wrapper};
use json::Layout;

/// Learning a layout costs as much as reading a few lines, so it is tried at one miss in so many.
const MISSES_TO_LEARN: u8 = 64;

/// A GET or HEAD with its status, from a client that is not named and was not relayed.
#[derive(Debug, Default, PartialEq)]
pub struct PlainRequest<'a> {
    /// Its method is HEAD, and otherwise GET.
    pub is_head: bool,
    pub target: &'a str,
    pub status: u16,
    pub source: Option<IpAddr>,
    /// That of the runtime or of `kubectl logs --timestamps`, where the line has one.
    pub time: Option<LogTime>,
    pub duration: Option<Duration>,
    pub id: Option<Fingerprint>,
}

#[derive(Debug, Default)]
pub struct Run {
    last_time: common::LastTime,
    layout: Option<Layout>,
    misses: u8,
}

impl Run {
    /// The request in the first of `lines` if it is plain and of this shape, and the lines after it.
    #[inline(always)]
    pub fn read<'a>(
        &mut self,
        parser: &Parser,
        shape: Fingerprint,
        lines: &'a str,
    ) -> Option<(PlainRequest<'a>, &'a str)> {
        let (outer_time, line) = match wrapper::timestamp(lines) {
            Some((time, rest)) => (
                Some(time),
                rest.strip_prefix("stdout F ")
                    .or_else(|| rest.strip_prefix("stderr F "))
                    .unwrap_or(rest),
            ),
            None => (None, lines),
        };
        let (mut request, rest) = if shape == text::common::shape(0) {
            common::read(line, &mut self.last_time)?
        } else {
            self.read_json(parser, shape, line)?
        };
        if outer_time.is_some() {
            request.time = outer_time;
        }
        Some((request, rest.strip_prefix('\n').or_else(|| rest.strip_prefix("\r\n"))?))
    }

    #[inline(always)]
    fn read_json<'a>(
        &mut self,
        parser: &Parser,
        shape: Fingerprint,
        line: &'a str,
    ) -> Option<(PlainRequest<'a>, &'a str)> {
        if let Some(layout) = self.layout.as_mut().filter(|layout| layout.shape == shape)
            && let Some(found) = layout.read(parser, line)
        {
            return Some(found);
        }
        if self.misses.is_multiple_of(MISSES_TO_LEARN)
            && let Some(layout) = Layout::of(parser, line.lines().next()?)
        {
            self.layout = Some(layout);
        }
        self.misses = self.misses.wrapping_add(1);
        None
    }
}

//! Finds when a log ends, and in which zone.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use probelens_parsers::time::{self, LogTime};
use probelens_parsers::{without_colour, wrapper};

use super::Table;

/// How many of a log's last lines are searched for a time.
const TAIL_LINES: usize = 16;

/// So much of a log's last lines is kept unparsed, since newer ones usually take their place.
const MAX_UNREAD_BYTES: usize = 8 * 1024;

/// The last time on a line of any kind, and how many lines have followed it.
type Tail = Option<(LogTime, usize)>;

#[derive(Debug, Default)]
pub struct EndTime {
    newest_request: Option<LogTime>,
    tail: Tail,
    /// The lines that have followed those of `tail`.
    unread: Vec<u8>,
    /// Set if the lines are rows of CSV.
    pub table: Option<Arc<Table>>,
}

impl EndTime {
    #[inline]
    pub fn see_request(&mut self, time: Option<LogTime>) {
        if time.is_some_and(|time| self.newest_request.is_none_or(|newest| newest.at < time.at)) {
            self.newest_request = time;
        }
    }

    pub fn see_lines(&mut self, mut lines: &[u8]) {
        if let Some(end) = memchr::memrchr_iter(b'\n', lines).nth(TAIL_LINES) {
            lines = &lines[end + 1..];
            self.unread.clear();
        }
        if self.unread.len() + lines.len() <= MAX_UNREAD_BYTES {
            self.unread.extend_from_slice(lines);
        } else {
            self.settle();
            self.tail = self.tail_after(lines);
        }
    }

    /// Parses the lines that were kept, and frees their memory.
    pub fn settle(&mut self) {
        let unread = std::mem::take(&mut self.unread);
        self.tail = self.tail_after(&unread);
    }

    pub fn end(&self) -> Option<LogTime> {
        // A time with no zone may be hours from one that has a zone.
        let is_comparable = |time: &LogTime| {
            self.newest_request.is_none_or(|request| request.has_zone == time.has_zone)
        };
        let tail = self.tail_after(&self.unread).map(|(time, _)| time).filter(is_comparable);
        tail.into_iter().chain(self.newest_request).max_by_key(|time| time.at)
    }

    fn tail_after(&self, lines: &[u8]) -> Tail {
        let mut following = 0;
        for line in lines.rsplit(|&byte| byte == b'\n').skip(1).take(TAIL_LINES) {
            if let Some(time) = time_of(&Table::read(self.table.as_deref(), line)) {
                return Some((time, following));
            }
            following += 1;
        }
        let tail = self.tail.map(|(time, before)| (time, before + following));
        tail.filter(|&(_, following)| following < TAIL_LINES)
    }
}

/// The time of a line of any kind, in any wrapper.
pub fn time_of(line: &[u8]) -> Option<LogTime> {
    let line = without_colour(std::str::from_utf8(line).ok()?);
    let unwrapped = wrapper::unwrap(&line);
    unwrapped.time.or_else(|| time::of_line(&unwrapped.content))
}

/// The zone offset that would make `stated` and `actual` nearly the same moment, or else zero.
pub fn zone_offset(stated: Timestamp, actual: Timestamp) -> SignedDuration {
    const ZONE_STEP: i64 = 30 * 60;
    const TOLERANCE: i64 = 150;
    const WIDEST_ZONE: i64 = 14 * 3600;
    let difference = stated.as_second() - actual.as_second();
    let offset = (difference + ZONE_STEP / 2).div_euclid(ZONE_STEP) * ZONE_STEP;
    let is_zone = (difference - offset).abs() <= TOLERANCE && offset.abs() <= WIDEST_ZONE;
    SignedDuration::from_secs(if is_zone { offset } else { 0 })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_end_is_the_last_time_among_the_last_lines(
            lines in prop::collection::vec((prop::option::weighted(0.08, 10..60), 0..1500usize), 0..90),
            block in 1..40usize,
        ) {
            let text = |&(second, length): &(Option<i32>, usize)| {
                let time = second.map(|second| format!("2025-03-11T08:14:{second}Z "));
                time.unwrap_or_default() + &"x".repeat(length) + "\n"
            };
            let mut end_time = EndTime::default();
            for block in lines.chunks(block) {
                end_time.see_lines(block.iter().map(text).collect::<String>().as_bytes());
            }
            let want = lines.iter().rev().take(TAIL_LINES).find_map(|&(second, _)| second);
            prop_assert_eq!(end_time.end().map(|time| (time.at.as_second() % 60) as i32), want);
        }
    }
}

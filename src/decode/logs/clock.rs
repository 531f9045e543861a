//! Finds when a log ends, and in which zone.

use jiff::{SignedDuration, Timestamp};
use probelens_parsers::time::{self, LogTime};
use probelens_parsers::{without_colour, wrapper};

/// How many of a log's last lines are searched for a time.
const TAIL_LINES: usize = 16;

#[derive(Debug, Default)]
pub struct EndTime {
    newest_request: Option<LogTime>,
    /// The last time on a line of any kind, and how many lines have followed it.
    tail: Option<(LogTime, usize)>,
}

impl EndTime {
    pub fn see_request(&mut self, time: Option<LogTime>) {
        if time.is_some_and(|time| self.newest_request.is_none_or(|newest| newest.at < time.at)) {
            self.newest_request = time;
        }
    }

    pub fn see_lines(&mut self, lines: &[u8]) {
        let mut following = 0;
        for line in lines.rsplit(|&byte| byte == b'\n').skip(1).take(TAIL_LINES) {
            if let Some(time) = time_of(line) {
                self.tail = Some((time, following));
                return;
            }
            following += 1;
        }
        let tail = self.tail.map(|(time, earlier)| (time, earlier + following));
        self.tail = tail.filter(|&(_, following)| following < TAIL_LINES);
    }

    pub fn end(&self) -> Option<LogTime> {
        // A time with no zone may be hours from one that has a zone.
        let is_comparable = |time: &LogTime| {
            self.newest_request.is_none_or(|request| request.has_zone == time.has_zone)
        };
        let tail = self.tail.map(|(time, _)| time).filter(is_comparable);
        tail.into_iter().chain(self.newest_request).max_by_key(|time| time.at)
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

//! Tells by its times whether a log is newest first.

use std::io;

use probelens_parsers::time::second_of_day;

use super::peeked::{Lookahead, Peeked};
use crate::decode::logs::Table;
use crate::decode::logs::clock::time_of;

/// A log whose order has not shown by here is taken to be oldest first.
const MAX_PEEK_BYTES: usize = 512 * 1024;

/// How many more steps one way than the other settle a log's order.
const SURE_STEPS: i32 = 3;

pub fn is_newest_first(
    text: &mut Peeked,
    table: Option<&Table>,
    lookahead: Lookahead,
) -> io::Result<bool> {
    let mut steps = Steps::default();
    let mut seen = 0;
    loop {
        let whole = memchr::memrchr(b'\n', &text.head).map_or(0, |newline| newline + 1);
        steps.see(&Table::read(table, &text.head[seen..whole]));
        seen = whole;
        let wants_more = !steps.is_sure()
            && lookahead == Lookahead::UntilSure
            && text.head.len() < MAX_PEEK_BYTES;
        if !wants_more || text.extend(text.head.len())? == 0 {
            break;
        }
    }
    steps.see(&Table::read(table, &text.head[seen..]));
    // A live pipe must not be held back for one line out of order.
    let steps_to_reverse = if lookahead == Lookahead::OneRead { SURE_STEPS } else { 1 };
    Ok(steps.forward <= -steps_to_reverse)
}

#[derive(Default)]
struct Steps {
    /// How many more times the clock has gone forward than back. Jitter within a second is no step.
    forward: i32,
    /// Times with no zone, with one, and with no date can only be compared among themselves.
    last_seconds: [Option<i64>; 3],
}

impl Steps {
    fn is_sure(&self) -> bool {
        self.forward.abs() >= SURE_STEPS
    }

    fn see(&mut self, lines: &[u8]) {
        let kind_and_second = |line| match time_of(line) {
            Some(time) => Some((usize::from(time.has_zone), time.at.as_second())),
            None => Some((2, second_of_day(line)?)),
        };
        let mut times = lines.split(|&byte| byte == b'\n').filter_map(kind_and_second);
        while !self.is_sure()
            && let Some((kind, second)) = times.next()
        {
            if let Some(last) = self.last_seconds[kind].replace(second) {
                self.forward += second.cmp(&last) as i32;
            }
        }
    }
}

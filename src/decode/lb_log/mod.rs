//! Reads the logs that load balancers keep of their own requests and checks.

mod alb;
mod google;

use super::logs::{LineBuffer, Piece};
use crate::model::lb_log::{Entry, LbLog};

/// How many of a log's first lines decide what it is.
const SAMPLED_LINES: usize = 20;

/// Whether most of these lines are a load balancer's entries. The last may be cut short.
pub fn is_lb_log(head: &[u8]) -> bool {
    let mut lines = Vec::from_iter(lines(head).take(SAMPLED_LINES));
    if lines.len() > 1 && !head.ends_with(b"\n") {
        lines.pop();
    }
    let entries = lines.iter().filter(|line| entry(line).is_some()).count();
    entries > 0 && entries * 2 >= lines.len()
}

#[derive(Debug, Default)]
pub struct LbLogReader {
    buffer: LineBuffer,
    /// The lines that are no entry of a load balancer's.
    pub other_lines: u64,
}

impl LbLogReader {
    pub fn feed(&mut self, bytes: &[u8], log: &mut LbLog) {
        self.buffer.push(bytes, |piece| self.other_lines += add(&piece, log));
    }

    pub fn finish(&mut self, log: &mut LbLog) {
        self.buffer.finish(|piece| self.other_lines += add(&piece, log));
    }
}

/// Gives the number of lines that were not read.
fn add(piece: &Piece<'_>, log: &mut LbLog) -> u64 {
    let text = match *piece {
        Piece::Lines(text) => text,
        Piece::Skipped { ends_line, .. } => return ends_line.into(),
    };
    let mut unread = 0;
    for line in lines(text) {
        match entry(line) {
            Some(entry) => log.add(&entry),
            None => unread += 1,
        }
    }
    unread
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text).chain([text.len()]);
    let lines = ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end]);
    lines.map(<[u8]>::trim_ascii).filter(|line| !line.is_empty())
}

fn entry(line: &[u8]) -> Option<Entry<'_>> {
    if line.starts_with(b"{") { google::entry(line) } else { alb::entry(line) }
}

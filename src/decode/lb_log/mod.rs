//! Reads the logs that load balancers keep of their own requests and checks.

mod alb;
mod google;

use std::sync::Arc;

use super::logs::{LineBuffer, Piece, Table, lines_in};
use crate::model::lb_log::{Entry, LbLog};

/// How many of a log's first lines decide what it is.
const SAMPLED_LINES: usize = 20;

/// Whether most of these lines are a load balancer's entries. The last may be cut short.
pub fn is_lb_log(head: &[u8], table: Option<&Table>) -> bool {
    let mut lines = Vec::from_iter(lines_in(head).take(SAMPLED_LINES));
    if lines.len() > 1 && !head.ends_with(b"\n") {
        lines.pop();
    }
    let entries = lines.iter().filter(|line| entry(&Table::read(table, line)).is_some()).count();
    entries > 0 && entries * 2 >= lines.len()
}

#[derive(Debug)]
pub struct LbLogReader {
    table: Option<Arc<Table>>,
    buffer: LineBuffer,
    /// The lines that are no entry of a load balancer's.
    pub other_lines: u64,
}

impl LbLogReader {
    /// With a table, the lines are its rows.
    pub fn new(table: Option<Arc<Table>>) -> Self {
        Self { table, buffer: LineBuffer::default(), other_lines: 0 }
    }

    pub fn feed(&mut self, bytes: &[u8], log: &mut LbLog) {
        let table = self.table.as_deref();
        self.buffer.push(bytes, |piece| self.other_lines += add(&piece, table, log));
    }

    pub fn finish(&mut self, log: &mut LbLog) {
        let table = self.table.as_deref();
        self.buffer.finish(|piece| self.other_lines += add(&piece, table, log));
    }
}

/// Gives the number of lines that were not read.
fn add(piece: &Piece<'_>, table: Option<&Table>, log: &mut LbLog) -> u64 {
    let text = match *piece {
        Piece::Lines(text) => Table::read(table, text),
        Piece::Skipped { ends_line, .. } => return ends_line.into(),
    };
    let mut unread = 0;
    for line in lines_in(&text) {
        match entry(line) {
            Some(entry) => log.add(&entry),
            None => unread += 1,
        }
    }
    unread
}

fn entry(line: &[u8]) -> Option<Entry<'_>> {
    let line = line.trim_ascii();
    if line.starts_with(b"{") { google::entry(line) } else { alb::entry(line) }
}

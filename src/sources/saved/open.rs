//! Undoes what saving did to an input, to give a packet capture, or lines of UTF-8, oldest first.

use std::cmp::Ordering::{Greater, Less};
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use probelens_parsers::time::second_of_day;

use super::files::SavedFile;
use super::{downloads, reversed};
use crate::decode::logs::clock::time_of;
use crate::decode::packets::start_of_capture;

const PEEK_BYTES: usize = 16 * 1024;

/// A log whose order has not shown by here is taken to be oldest first.
const MAX_PEEK_BYTES: usize = 512 * 1024;

/// How many more steps one way than the other settle a log's order.
const SURE_STEPS: i32 = 3;

const OTHER_ARCHIVES: [(&[u8], &str); 4] = [
    (b"PK\x03\x04", "zip"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"\xfd7zXZ", "xz"),
    (b"BZh91AY", "bzip2"),
];

/// How long to wait for the start of an input, to see what form it is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lookahead {
    UntilSure,
    /// The rest may be a long time coming.
    OneRead,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Lines,
    Packets,
}

/// `done` counts the bytes that are read of the input itself.
pub fn open(
    input: &SavedFile,
    lookahead: Lookahead,
    done: Arc<AtomicU64>,
) -> io::Result<(Content, Box<dyn Read>)> {
    let inner: Box<dyn Read> = match &input.path {
        Some(path) => Box::new(File::open(path)?),
        None => Box::new(io::stdin()),
    };
    let mut lookahead = if input.size.is_some() { Lookahead::UntilSure } else { lookahead };
    let mut text = Peeked::new(Counted { inner, done }, lookahead)?;
    if text.head.starts_with(b"\x1f\x8b") {
        lookahead = Lookahead::UntilSure;
        text = Peeked::new(MultiGzDecoder::new(text.whole()), lookahead)?;
    }
    if let Some((_, kind)) = OTHER_ARCHIVES.iter().find(|(magic, _)| text.head.starts_with(magic)) {
        return Err(io::Error::other(format!("it is a {kind} archive: unpack it first")));
    }
    if let Some(start) = start_of_capture(&text.head).map_err(io::Error::other)? {
        text.head.drain(..start);
        return Ok((Content::Packets, Box::new(text.whole())));
    }
    Ok((Content::Lines, lines_of(text, lookahead)?))
}

fn lines_of(mut text: Peeked, mut lookahead: Lookahead) -> io::Result<Box<dyn Read>> {
    if let Some(mark) = missing_utf16_mark(&text.head) {
        text.head.splice(..0, mark);
    }
    if text.head.starts_with(b"\xff\xfe") || text.head.starts_with(b"\xfe\xff") {
        text =
            Peeked::new(DecodeReaderBytesBuilder::new().build(text.whole()), Lookahead::UntilSure)?;
    }
    if text.head.starts_with(b"\xef\xbb\xbf") {
        text.head.drain(..3);
    }
    if !text.head.contains(&b'\n') && text.head.trim_ascii_end().contains(&b'\r') {
        text = Peeked::new(ReturnsAsNewlines(text.whole()), lookahead)?;
    }
    if let Some(download) = downloads::recognise(&text.head)? {
        lookahead = Lookahead::UntilSure;
        text = Peeked::new(download.into_lines(text.whole())?, lookahead)?;
    }
    let mut steps = steps_forward(&text.head);
    while steps.abs() < SURE_STEPS
        && lookahead == Lookahead::UntilSure
        && text.head.len() < MAX_PEEK_BYTES
    {
        if text.extend(text.head.len())? == 0 {
            break;
        }
        steps = steps_forward(&text.head);
    }
    // A live pipe must not be held back for one line out of order.
    let steps_to_reverse = if lookahead == Lookahead::OneRead { SURE_STEPS } else { 1 };
    if steps <= -steps_to_reverse {
        reversed::lines_of(text.whole())
    } else {
        Ok(Box::new(text.whole()))
    }
}

/// How many more times the clock goes forward than back. Jitter within a second is no step.
fn steps_forward(head: &[u8]) -> i32 {
    // Times with a zone, times without, and times with no date can only be compared among themselves.
    let kind_and_second = |line| match time_of(line) {
        Some(time) => Some((usize::from(time.has_zone), time.at.as_second())),
        None => Some((2, second_of_day(line)?)),
    };
    let mut last = [None; 3];
    let mut steps = 0i32;
    for (kind, second) in head.split(|&byte| byte == b'\n').filter_map(kind_and_second) {
        match last[kind].replace(second).map(|last| second.cmp(&last)) {
            Some(Greater) => steps += 1,
            Some(Less) => steps -= 1,
            _ => {}
        }
        if steps.abs() >= SURE_STEPS {
            break;
        }
    }
    steps
}

fn missing_utf16_mark(head: &[u8]) -> Option<[u8; 2]> {
    match head {
        [1..=127, 0, 1..=127, 0, ..] => Some([0xff, 0xfe]),
        [0, 1..=127, 0, 1..=127, ..] => Some([0xfe, 0xff]),
        _ => None,
    }
}

/// An input whose start can be looked at, and then read again.
struct Peeked {
    head: Vec<u8>,
    rest: Box<dyn Read>,
}

impl Peeked {
    fn new(rest: impl Read + 'static, lookahead: Lookahead) -> io::Result<Self> {
        let mut peeked = Self { head: Vec::new(), rest: Box::new(rest) };
        if lookahead == Lookahead::OneRead {
            peeked.head.resize(PEEK_BYTES, 0);
            let length = peeked.rest.read(&mut peeked.head)?;
            peeked.head.truncate(length);
        } else {
            peeked.extend(PEEK_BYTES)?;
        }
        Ok(peeked)
    }

    /// An error is put off until what came before it has been read.
    fn extend(&mut self, bytes: usize) -> io::Result<usize> {
        match self.rest.by_ref().take(bytes as u64).read_to_end(&mut self.head) {
            Err(error) if !self.head.is_empty() => {
                self.rest = Box::new(Failed(error));
                Ok(0)
            }
            result => result,
        }
    }

    fn whole(self) -> impl Read + 'static {
        Cursor::new(self.head).chain(self.rest)
    }
}

struct Failed(io::Error);

impl Read for Failed {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::new(self.0.kind(), self.0.to_string()))
    }
}

struct Counted {
    inner: Box<dyn Read>,
    done: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.done.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}

struct ReturnsAsNewlines<R>(R);

impl<R: Read> Read for ReturnsAsNewlines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        buffer[..length].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        Ok(length)
    }
}

//! Undoes what saving did to an input, to give a packet capture, or lines of UTF-8, oldest first.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::entries::Cut;
use super::files::SavedFile;
use super::peeked::{Lookahead, Peeked};
use super::{blocks, downloads, order};
use crate::decode::lb_log::is_lb_log;
use crate::decode::logs::Table;
use crate::decode::packets::start_of_capture;

const OTHER_ARCHIVES: [(&[u8], &str); 4] = [
    (b"PK\x03\x04", "zip"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"\xfd7zXZ", "xz"),
    (b"BZh91AY", "bzip2"),
];

/// Lines come with a table if they are rows of CSV.
#[derive(Debug)]
pub enum Content {
    Lines(Option<Arc<Table>>),
    Packets,
    /// A load balancer's own log, in any order.
    LbLog(Option<Arc<Table>>),
    /// An export with no entry.
    EmptyList,
}

/// `done` counts the bytes that are read of the input itself.
pub fn open(
    input: &SavedFile,
    lookahead: Lookahead,
    done: Arc<AtomicU64>,
) -> io::Result<(Content, Box<dyn Read>)> {
    let file = input.path.as_ref().map(File::open).transpose()?;
    let seekable = match &file {
        Some(file) if input.size.is_some() => {
            Some((file.try_clone()?, (&*file).stream_position()?))
        }
        _ => None,
    };
    let inner: Box<dyn Read> = match file {
        Some(file) => Box::new(file),
        None => Box::new(io::stdin()),
    };
    let mut lookahead = if input.size.is_some() { Lookahead::UntilSure } else { lookahead };
    let mut text = Peeked::new(Counted { inner, done: done.clone() }, lookahead)?;
    text.file = seekable;
    if text.head.starts_with(b"\x1f\x8b") {
        lookahead = Lookahead::UntilSure;
        text = Peeked::new(MultiGzDecoder::new(text.whole()), lookahead)?;
    }
    if let Some((_, kind)) = OTHER_ARCHIVES.iter().find(|(magic, _)| text.head.starts_with(magic)) {
        return Err(io::Error::other(format!("it is a {kind} archive: unpack it first")));
    }
    if let Some(start) = start_of_capture(&text.head).map_err(io::Error::other)? {
        text.skip(start);
        return Ok((Content::Packets, Box::new(text.whole())));
    }
    lines_of(text, lookahead, done)
}

fn lines_of(
    mut text: Peeked,
    mut lookahead: Lookahead,
    done: Arc<AtomicU64>,
) -> io::Result<(Content, Box<dyn Read>)> {
    if let Some(mark) = missing_utf16_mark(&text.head) {
        text.head.splice(..0, mark);
    }
    if text.head.starts_with(b"\xff\xfe") || text.head.starts_with(b"\xfe\xff") {
        text =
            Peeked::new(DecodeReaderBytesBuilder::new().build(text.whole()), Lookahead::UntilSure)?;
    }
    if text.head.starts_with(b"\xef\xbb\xbf") {
        text.skip(3);
    }
    if !text.head.contains(&b'\n') && text.head.trim_ascii_end().contains(&b'\r') {
        text = Peeked::new(ReturnsAsNewlines(text.whole()), lookahead)?;
    }
    let (mut cut, mut table) = (Cut::Lines, None);
    if let Some(download) = downloads::recognise(&text.head)? {
        text.skip(download.start);
        (cut, table) = (download.cut(), download.table);
    }
    let file = text.file.take();
    if cut != Cut::Lines {
        lookahead = Lookahead::UntilSure;
        text = Peeked::new(blocks::in_order(text.whole(), cut), lookahead)?;
    }
    if text.head.trim_ascii() == b"[]" && text.extend(1)? == 0 {
        return Ok((Content::EmptyList, Box::new(io::empty())));
    }
    if is_lb_log(&text.head, table.as_deref()) {
        return Ok((Content::LbLog(table), Box::new(text.whole())));
    }
    let is_newest_first = order::is_newest_first(&mut text, table.as_deref(), lookahead)?;
    let lines: Box<dyn Read> = match file {
        _ if !is_newest_first => Box::new(text.whole()),
        Some((mut file, start)) => {
            file.seek(SeekFrom::Start(start))?;
            Box::new(Counted { inner: Box::new(blocks::last_first(file, cut)?), done })
        }
        None => Box::new(blocks::last_first(blocks::spooled(text.whole())?, Cut::Lines)?),
    };
    Ok((Content::Lines(table), lines))
}

fn missing_utf16_mark(head: &[u8]) -> Option<[u8; 2]> {
    match head {
        [1..=127, 0, 1..=127, 0, ..] => Some([0xff, 0xfe]),
        [0, 1..=127, 0, 1..=127, ..] => Some([0xfe, 0xff]),
        _ => None,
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

//! Turns a log that is newest first the right way round, in bounded memory.

use std::io::{self, Cursor, Read, Seek, SeekFrom};

use crate::decode::logs::MAX_LINE_BYTES;

/// A longer log waits in a temporary file.
const MAX_IN_MEMORY: u64 = 1024 * 1024;

pub fn lines_of(mut text: impl Read) -> io::Result<Box<dyn Read>> {
    let mut start = Vec::new();
    let length = text.by_ref().take(MAX_IN_MEMORY).read_to_end(&mut start)? as u64;
    if length < MAX_IN_MEMORY {
        return Ok(Box::new(Reversed::new(Cursor::new(start), length)));
    }
    // Logs hold secrets, so the file has no name.
    let mut file = tempfile::tempfile().map_err(|error| {
        io::Error::other(format!(
            "it is newest first, and no temporary file could be made: {error}"
        ))
    })?;
    let length = io::copy(&mut start.as_slice().chain(text), &mut file)?;
    Ok(Box::new(Reversed::new(file, length)))
}

struct Reversed<R> {
    text: R,
    /// Where the part that is still to be read ends.
    end: u64,
    ready: Cursor<Vec<u8>>,
}

impl<R: Read + Seek> Reversed<R> {
    fn new(text: R, end: u64) -> Self {
        Self { text, end, ready: Cursor::default() }
    }

    fn step_back(&mut self) -> io::Result<()> {
        let start = self.end.saturating_sub(2 * MAX_LINE_BYTES as u64);
        let mut block = vec![0; (self.end - start) as usize];
        self.text.seek(SeekFrom::Start(start))?;
        self.text.read_exact(&mut block)?;
        // A block that is all one line goes whole, to be skipped as too long.
        let first_line =
            if start > 0 { memchr::memchr(b'\n', &block[..block.len() - 1]) } else { None };
        let kept = first_line.map_or(0, |newline| newline + 1);
        self.end = start + kept as u64;
        let lines = block[kept..].split_inclusive(|&byte| byte == b'\n').rev();
        let ended = lines.flat_map(|line| [line, if line.ends_with(b"\n") { b"" } else { b"\n" }]);
        self.ready = Cursor::new(ended.collect::<Vec<_>>().concat());
        Ok(())
    }
}

impl<R: Read + Seek> Read for Reversed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.position() == self.ready.get_ref().len() as u64 && self.end > 0 {
            self.step_back()?;
        }
        self.ready.read(buffer)
    }
}

//! The buffers of a log: one to read bytes into, and one that cuts them into blocks of whole lines.

/// A longer line is skipped, and counted.
pub const MAX_LINE_BYTES: usize = 256 * 1024;

/// Holds the unfinished last line of one file between reads.
#[derive(Debug, Default)]
pub struct LineBuffer {
    unfinished: Vec<u8>,
    is_skipping: bool,
}

/// What [`LineBuffer`] makes of its input.
pub enum Piece<'a> {
    /// One or more lines, each with its newline.
    Lines(&'a [u8]),
    /// Part of an over-long line.
    Skipped { bytes: usize, ends_line: bool },
}

impl LineBuffer {
    /// `bytes` may be at most [`MAX_LINE_BYTES`] long, so that only a line across reads can be too
    /// long.
    pub fn push(&mut self, bytes: &[u8], mut emit: impl FnMut(Piece<'_>)) {
        let whole = memchr::memrchr(b'\n', bytes).map_or(0, |last| last + 1);
        let (mut lines, rest) = bytes.split_at(whole);
        if (self.is_skipping || !self.unfinished.is_empty())
            && let Some(first) = memchr::memchr(b'\n', lines)
        {
            let (end_of_line, others) = lines.split_at(first + 1);
            self.hold(end_of_line, &mut emit);
            self.end_line(&mut emit);
            lines = others;
        }
        if !lines.is_empty() {
            emit(Piece::Lines(lines));
        }
        self.hold(rest, &mut emit);
    }

    /// Ends a last line that has no newline.
    pub fn finish(&mut self, mut emit: impl FnMut(Piece<'_>)) {
        if !self.unfinished.is_empty() {
            self.unfinished.push(b'\n');
        }
        self.end_line(&mut emit);
    }

    fn hold(&mut self, bytes: &[u8], emit: &mut impl FnMut(Piece<'_>)) {
        let held = self.unfinished.len() + bytes.len();
        self.is_skipping |= held > MAX_LINE_BYTES;
        if self.is_skipping {
            self.unfinished = Vec::new();
            emit(Piece::Skipped { bytes: held, ends_line: false });
        } else {
            self.unfinished.extend_from_slice(bytes);
        }
    }

    fn end_line(&mut self, emit: &mut impl FnMut(Piece<'_>)) {
        // Taken, not cleared: one long line must not keep its memory for good.
        let line = std::mem::take(&mut self.unfinished);
        if std::mem::take(&mut self.is_skipping) {
            emit(Piece::Skipped { bytes: 0, ends_line: true });
        } else if !line.is_empty() {
            emit(Piece::Lines(&line));
        }
    }
}

/// The lines that are not blank, without their newlines.
pub fn lines_in(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    let ends = memchr::memchr_iter(b'\n', text).chain([text.len()]);
    let lines = ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end]);
    lines.filter(|line| !line.trim_ascii().is_empty())
}

/// Small enough to stay in the processor's cache between the copy and the search.
const READ_BYTES: usize = 128 * 1024;
const PAGE_BYTES: usize = 4096;

/// The memory that log files are read into.
#[derive(Debug)]
pub struct ReadBuffer(Vec<u8>);

impl Default for ReadBuffer {
    fn default() -> Self {
        Self(vec![0; READ_BYTES + PAGE_BYTES])
    }
}

impl ReadBuffer {
    /// The bytes start on a page boundary. malloc's memory starts 16 bytes into a page, and the
    /// kernel copies to such an address several times more slowly on some AMD processors.
    pub fn bytes(&mut self) -> &mut [u8] {
        let start = self.0.as_ptr().addr().wrapping_neg() % PAGE_BYTES;
        &mut self.0[start..start + READ_BYTES]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_read_buffer_starts_on_a_page() {
        assert_eq!(ReadBuffer::default().bytes().as_ptr().addr() % PAGE_BYTES, 0);
    }
}

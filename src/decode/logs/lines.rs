//! Cuts a stream of bytes into blocks of whole lines.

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
    /// `bytes` may be at most [`MAX_LINE_BYTES`] long, so that only a line across reads can be too long.
    pub(super) fn push(&mut self, bytes: &[u8], mut emit: impl FnMut(Piece<'_>)) {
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
    pub(super) fn finish(&mut self, mut emit: impl FnMut(Piece<'_>)) {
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

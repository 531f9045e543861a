//! Looks at the start of an input, and leaves it to be read again.

use std::fs::File;
use std::io::{self, Cursor, Read};

const PEEK_BYTES: usize = 16 * 1024;

/// How long to wait for the start of an input, to see what form it is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lookahead {
    UntilSure,
    /// The rest may be a long time coming.
    OneRead,
}

/// An input whose start can be looked at, and then read again.
pub struct Peeked {
    pub head: Vec<u8>,
    rest: Box<dyn Read>,
    /// A file that has these very bytes, and where in it `head` starts.
    pub file: Option<(File, u64)>,
}

impl Peeked {
    pub fn new(rest: impl Read + 'static, lookahead: Lookahead) -> io::Result<Self> {
        let mut peeked = Self { head: Vec::new(), rest: Box::new(rest), file: None };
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
    pub fn extend(&mut self, bytes: usize) -> io::Result<usize> {
        match self.rest.by_ref().take(bytes as u64).read_to_end(&mut self.head) {
            Err(error) if !self.head.is_empty() => {
                self.rest = Box::new(Failed(error));
                Ok(0)
            }
            result => result,
        }
    }

    /// Drops some bytes from the start of `head`.
    pub fn skip(&mut self, bytes: usize) {
        self.head.drain(..bytes);
        if let Some((_, start)) = &mut self.file {
            *start += bytes as u64;
        }
    }

    pub fn whole(self) -> impl Read + 'static {
        Cursor::new(self.head).chain(self.rest)
    }
}

struct Failed(io::Error);

impl Read for Failed {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::new(self.0.kind(), self.0.to_string()))
    }
}

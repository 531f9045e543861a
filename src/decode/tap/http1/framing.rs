//! Finds where HTTP/1 messages begin and end, in bytes that arrive in any pieces.

use std::borrow::Cow;

use httparse::Header;

use crate::decode::tap::reader::{Stop, append_bounded, take_up_to};

#[derive(Debug, Default)]
pub struct Framer {
    state: FramerState,
    /// The start of a head or a line whose end has not arrived.
    partial: Vec<u8>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
enum FramerState {
    #[default]
    Head,
    Sized(usize),
    ChunkSize,
    Chunk(usize),
    ChunkEnd,
    Trailers,
    UntilClose,
}

pub enum MessagePart<'a> {
    /// The caller must now call `expect`, or the next part is another head.
    Head(Cow<'a, [u8]>),
    Body(&'a [u8]),
    End,
}

/// How the end of a body is marked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Length {
    Exact(usize),
    Chunked,
    UntilClose,
}

impl Length {
    /// `None` if the headers do not say.
    pub fn of(headers: &[Header]) -> Result<Option<Self>, Stop> {
        let mut length = None;
        for header in headers {
            if header.name.eq_ignore_ascii_case("transfer-encoding") {
                let last = header.value.rsplit(|&byte| byte == b',').next().unwrap_or_default();
                let is_chunked = last.trim_ascii().eq_ignore_ascii_case(b"chunked");
                return Ok(Some(if is_chunked { Self::Chunked } else { Self::UntilClose }));
            }
            if header.name.eq_ignore_ascii_case("content-length") {
                let digits = std::str::from_utf8(header.value).ok();
                let bytes = digits.and_then(|digits| digits.trim().parse().ok());
                length = Some(Self::Exact(bytes.ok_or(Stop::Lost)?));
            }
        }
        Ok(length)
    }
}

impl Framer {
    pub fn expect(&mut self, length: Length) {
        self.state = match length {
            Length::Exact(bytes) => FramerState::Sized(bytes),
            Length::Chunked => FramerState::ChunkSize,
            Length::UntilClose => FramerState::UntilClose,
        };
    }

    pub fn size(&self) -> usize {
        self.partial.capacity()
    }

    /// The whole lines of a head whose end has not arrived, closed as if it had.
    pub fn take_unfinished_head(&mut self) -> Option<Vec<u8>> {
        if self.state != FramerState::Head {
            return None;
        }
        let mut head = std::mem::take(&mut self.partial);
        head.truncate(memchr::memrchr(b'\n', &head)? + 1);
        head.extend(b"\r\n");
        Some(head)
    }

    pub fn is_between_messages(&self) -> bool {
        self.state == FramerState::Head && self.partial.is_empty()
    }

    /// Takes the next part off `input`. `None` once all of it is used up.
    pub fn next<'a>(&mut self, input: &mut &'a [u8]) -> Result<Option<MessagePart<'a>>, Stop> {
        loop {
            match self.state {
                FramerState::Sized(0) => {
                    self.state = FramerState::Head;
                    return Ok(Some(MessagePart::End));
                }
                FramerState::Chunk(0) => self.state = FramerState::ChunkEnd,
                _ if input.is_empty() => return Ok(None),
                FramerState::Head => return Ok(self.head(input)?.map(MessagePart::Head)),
                FramerState::Sized(ref mut left) | FramerState::Chunk(ref mut left) => {
                    let body = take_up_to(input, *left);
                    *left -= body.len();
                    return Ok(Some(MessagePart::Body(body)));
                }
                FramerState::UntilClose => {
                    return Ok(Some(MessagePart::Body(std::mem::take(input))));
                }
                FramerState::ChunkSize | FramerState::ChunkEnd | FramerState::Trailers => {
                    let end = memchr::memchr(b'\n', input).map(|newline| newline + 1);
                    if let Some(line) = self.complete(input, end)? {
                        self.state = self.after_line(line.trim_ascii())?;
                    }
                }
            }
        }
    }

    fn after_line(&self, line: &[u8]) -> Result<FramerState, Stop> {
        match (self.state, line) {
            (FramerState::ChunkEnd, []) => Ok(FramerState::ChunkSize),
            (FramerState::Trailers, []) => Ok(FramerState::Sized(0)),
            (FramerState::Trailers, _) => Ok(FramerState::Trailers),
            (FramerState::ChunkSize, _) => {
                let digits = line.split(|&byte| byte == b';').next().unwrap_or_default();
                let digits = std::str::from_utf8(digits).map_err(|_| Stop::Lost)?;
                match usize::from_str_radix(digits.trim(), 16).map_err(|_| Stop::Lost)? {
                    0 => Ok(FramerState::Trailers),
                    size => Ok(FramerState::Chunk(size)),
                }
            }
            _ => Err(Stop::Lost),
        }
    }

    fn head<'a>(&mut self, input: &mut &'a [u8]) -> Result<Option<Cow<'a, [u8]>>, Stop> {
        if self.partial.is_empty() {
            *input = input.trim_ascii_start();
        }
        let ends_blank_line = |&newline: &usize| {
            let mut before = input[..newline].iter().rev().chain(self.partial.iter().rev());
            matches!((before.next(), before.next()), (Some(b'\n'), _) | (Some(b'\r'), Some(b'\n')))
        };
        let end = memchr::memchr_iter(b'\n', input).find(ends_blank_line);
        self.complete(input, end.map(|newline| newline + 1))
    }

    /// Joins `input` up to `end` to the earlier pieces. With no end, keeps it all for later.
    fn complete<'a>(
        &mut self,
        input: &mut &'a [u8],
        end: Option<usize>,
    ) -> Result<Option<Cow<'a, [u8]>>, Stop> {
        let taken = take_up_to(input, end.unwrap_or(usize::MAX));
        if end.is_some() && self.partial.is_empty() {
            return Ok(Some(Cow::Borrowed(taken)));
        }
        append_bounded(&mut self.partial, taken)?;
        Ok(end.map(|_| Cow::Owned(std::mem::take(&mut self.partial))))
    }
}

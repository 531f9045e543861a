//! Splits one direction of HTTP/2 into what the tap needs: headers, data and resets.

use super::hpack::HpackDecoder;
use crate::decode::tap::reader::{Stop, append_bounded, take_up_to};

const HEADER_BYTES: usize = 9;

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RST_STREAM: u8 = 3;
const PUSH_PROMISE: u8 = 5;
const CONTINUATION: u8 = 9;

const END_STREAM: u8 = 0x01;
const END_HEADERS: u8 = 0x04;
const PADDED: u8 = 0x08;
const PRIORITY: u8 = 0x20;

pub type StreamId = u32;

pub enum FrameEvent<'a> {
    Field(&'a [u8], &'a [u8]),
    /// The fields since the last one of these were this stream's.
    Headers(StreamId),
    /// The fields since the last `Headers` belong to no exchange.
    Promise,
    Data(StreamId, &'a [u8]),
    End(StreamId),
    Reset(StreamId),
}

#[derive(Debug, Default)]
pub struct Frames {
    header: Vec<u8>,
    /// The frame whose payload is arriving.
    frame: Option<Frame>,
    /// The header block so far, and the frame that opened it.
    block: Vec<u8>,
    opener: Frame,
    decoder: HpackDecoder,
}

#[derive(Debug, Default, Clone, Copy)]
struct Frame {
    kind: u8,
    flags: u8,
    stream: StreamId,
    length: usize,
    read: usize,
    padding: usize,
}

impl Frames {
    pub fn size(&self) -> usize {
        self.block.capacity() + self.decoder.size()
    }

    pub fn read(
        &mut self,
        mut input: &[u8],
        emit: &mut impl FnMut(FrameEvent),
    ) -> Result<(), Stop> {
        while let Some(mut frame) = self.frame.take().or_else(|| self.next_frame(&mut input)) {
            let content = frame.content(take_up_to(&mut input, frame.length - frame.read));
            match frame.kind {
                DATA => emit(FrameEvent::Data(frame.stream, content)),
                HEADERS | PUSH_PROMISE | CONTINUATION => append_bounded(&mut self.block, content)?,
                _ => {}
            }
            if frame.read < frame.length {
                self.frame = Some(frame);
                break;
            }
            self.end_frame(frame, emit)?;
        }
        Ok(())
    }

    fn next_frame(&mut self, input: &mut &[u8]) -> Option<Frame> {
        let missing = HEADER_BYTES - self.header.len();
        self.header.extend_from_slice(take_up_to(input, missing));
        let [l0, l1, l2, kind, flags, s0, s1, s2, s3] = *self.header else { return None };
        self.header.clear();
        let length = u32::from_be_bytes([0, l0, l1, l2]) as usize;
        let stream = u32::from_be_bytes([s0 & 0x7f, s1, s2, s3]);
        Some(Frame { kind, flags, stream, length, ..Frame::default() })
    }

    fn end_frame(&mut self, frame: Frame, emit: &mut impl FnMut(FrameEvent)) -> Result<(), Stop> {
        if matches!(frame.kind, HEADERS | PUSH_PROMISE) {
            self.opener = frame;
        }
        match frame.kind {
            DATA if frame.has(END_STREAM) => emit(FrameEvent::End(frame.stream)),
            RST_STREAM => emit(FrameEvent::Reset(frame.stream)),
            HEADERS | PUSH_PROMISE | CONTINUATION if frame.has(END_HEADERS) => {
                // Every block is decoded, because each can change the table that later ones use.
                let block = std::mem::take(&mut self.block);
                let field = |name: &[u8], value: &[u8]| emit(FrameEvent::Field(name, value));
                self.decoder.decode(&block, field).ok_or(Stop::Lost)?;
                if self.opener.kind == PUSH_PROMISE {
                    emit(FrameEvent::Promise);
                    return Ok(());
                }
                emit(FrameEvent::Headers(frame.stream));
                if self.opener.has(END_STREAM) {
                    emit(FrameEvent::End(frame.stream));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Frame {
    fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// Counts the next piece of the payload, and strips it of padding and fixed fields.
    fn content<'a>(&mut self, piece: &'a [u8]) -> &'a [u8] {
        let is_padded = self.has(PADDED) && matches!(self.kind, DATA | HEADERS | PUSH_PROMISE);
        if is_padded && self.read == 0 {
            self.padding = piece.first().map_or(0, |&length| length.into());
        }
        let fixed = match self.kind {
            HEADERS if self.has(PRIORITY) => 5,
            PUSH_PROMISE => 4,
            _ => 0,
        };
        let start = (usize::from(is_padded) + fixed).saturating_sub(self.read);
        let end = self.length.saturating_sub(self.padding + self.read).min(piece.len());
        self.read += piece.len();
        piece.get(start..end).unwrap_or_default()
    }
}

//! Reads the blocks of pcapng.
//!
//! Only the fields that place a packet are decoded. The library's parser refuses a whole file for
//! one odd option, such as a comment that is not UTF-8.

use std::time::Duration;

use super::records::{MAX_RECORD_BYTES, RecordError, RecordResult, SavedPacket, link_of};

const SECTION: u32 = 0x0a0d_0d0a;
const INTERFACE: u32 = 1;
const OBSOLETE_PACKET: u32 = 2;
const SIMPLE_PACKET: u32 = 3;
const ENHANCED_PACKET: u32 = 6;

const BYTE_ORDER_MARK: u32 = 0x1a2b_3c4d;
const TIME_RESOLUTION: u16 = 9;
const TIME_OFFSET: u16 = 14;

/// A block has its type and its length before its body, and its length again after it.
const FRAME_BYTES: usize = 12;
/// Each interface's description is kept, so a file must not declare them without end.
const MAX_INTERFACES: usize = 4096;

/// What the blocks so far have said of the packets that follow.
#[derive(Default)]
pub struct Section {
    is_big_endian: bool,
    interfaces: Vec<Interface>,
}

struct Interface {
    link: u16,
    /// 0 for no limit.
    snapshot_length: u32,
    ticks_per_second: u64,
    offset_seconds: i64,
}

impl Section {
    pub fn read<'a>(&mut self, input: &'a [u8]) -> RecordResult<'a> {
        let start: &[u8; FRAME_BYTES] = input.first_chunk().ok_or(RecordError::Incomplete)?;
        if start.starts_with(&SECTION.to_be_bytes()) {
            let is_big_endian = start.ends_with(&BYTE_ORDER_MARK.to_be_bytes());
            *self = Self { is_big_endian, interfaces: Vec::new() };
        }
        let length = self.u32(start, 4).unwrap_or_default() as usize;
        if !(FRAME_BYTES..=MAX_RECORD_BYTES).contains(&length) || !length.is_multiple_of(4) {
            return Err(RecordError::Damaged);
        }
        let (block, rest) = input.split_at_checked(length).ok_or(RecordError::Incomplete)?;
        if !block.ends_with(&start[4..8]) {
            return Err(RecordError::Damaged);
        }
        let body = &block[8..length - 4];
        let packet = match self.u32(start, 0) {
            Some(ENHANCED_PACKET) => self.u32(body, 0).and_then(|id| self.timed_packet(id, body)),
            Some(OBSOLETE_PACKET) => {
                self.u16(body, 0).and_then(|id| self.timed_packet(id.into(), body))
            }
            Some(SIMPLE_PACKET) => self.simple_packet(body),
            Some(INTERFACE) => {
                let interface = self.interface(body);
                let interface = interface.filter(|_| self.interfaces.len() < MAX_INTERFACES);
                self.interfaces.push(interface.ok_or(RecordError::Damaged)?);
                return Ok((rest, None));
            }
            _ => return Ok((rest, None)),
        };
        Ok((rest, Some(packet.ok_or(RecordError::Damaged)?)))
    }

    fn interface(&self, body: &[u8]) -> Option<Interface> {
        let mut interface = Interface {
            link: self.u16(body, 0)?,
            snapshot_length: self.u32(body, 4)?,
            ticks_per_second: 1_000_000,
            offset_seconds: 0,
        };
        let mut at = 8;
        while let Some((code, length)) = self.u16(body, at).zip(self.u16(body, at + 2))
            && let Some(value) = body.get(at + 4..at + 4 + usize::from(length))
        {
            match (code, value) {
                (TIME_RESOLUTION, &[exponent]) => {
                    let base: u64 = if exponent & 0x80 == 0 { 10 } else { 2 };
                    interface.ticks_per_second = base.checked_pow((exponent & 0x7f).into())?;
                }
                (TIME_OFFSET, _) => {
                    interface.offset_seconds = self.field(value, 0).map_or(0, i64::from_be_bytes);
                }
                _ => {}
            }
            at += 4 + value.len().next_multiple_of(4);
        }
        Some(interface)
    }

    fn timed_packet<'a>(&self, interface: u32, body: &'a [u8]) -> Option<SavedPacket<'a>> {
        let interface = self.interfaces.get(interface as usize)?;
        let ticks = u64::from(self.u32(body, 4)?) << 32 | u64::from(self.u32(body, 8)?);
        Some(SavedPacket {
            link: link_of(interface.link.into()),
            since_epoch: interface.time(ticks),
            frame: body.get(20..)?.get(..self.u32(body, 12)? as usize)?,
            original_length: self.u32(body, 16)?,
        })
    }

    /// It is of the first interface, and has no time.
    fn simple_packet<'a>(&self, body: &'a [u8]) -> Option<SavedPacket<'a>> {
        let interface = self.interfaces.first()?;
        let original_length = self.u32(body, 0)?;
        let saved_length = match interface.snapshot_length {
            0 => original_length,
            limit => original_length.min(limit),
        };
        Some(SavedPacket {
            link: link_of(interface.link.into()),
            since_epoch: None,
            frame: body.get(4..)?.get(..saved_length as usize)?,
            original_length,
        })
    }

    fn u16(&self, bytes: &[u8], at: usize) -> Option<u16> {
        self.field(bytes, at).map(u16::from_be_bytes)
    }

    fn u32(&self, bytes: &[u8], at: usize) -> Option<u32> {
        self.field(bytes, at).map(u32::from_be_bytes)
    }

    /// The bytes of a number, the highest first.
    fn field<const BYTES: usize>(&self, bytes: &[u8], at: usize) -> Option<[u8; BYTES]> {
        let mut field = *bytes.get(at..)?.first_chunk()?;
        if !self.is_big_endian {
            field.reverse();
        }
        Some(field)
    }
}

impl Interface {
    fn time(&self, ticks: u64) -> Option<Duration> {
        let seconds = (ticks / self.ticks_per_second).checked_add_signed(self.offset_seconds)?;
        let fraction = u128::from(ticks % self.ticks_per_second);
        let nanos = fraction * 1_000_000_000 / u128::from(self.ticks_per_second);
        Some(Duration::new(seconds, nanos as u32))
    }
}

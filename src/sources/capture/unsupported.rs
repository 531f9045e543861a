//! Takes the place of the packet socket on systems other than Linux.

use super::filter::Instruction;
use super::{CaptureError, LivePacket};

pub enum PacketSocket {}

impl PacketSocket {
    pub fn open(_: &[Instruction]) -> Result<Self, CaptureError> {
        Err(CaptureError::Unsupported)
    }

    pub fn set_filter(&self, _: &[Instruction]) -> std::io::Result<()> {
        match *self {}
    }

    pub fn receive(&mut self, _: impl FnMut(LivePacket)) -> std::io::Result<()> {
        match *self {}
    }
}

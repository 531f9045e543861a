//! What the reader of each protocol must do, and the limits that all of them keep to.

use super::Side;
use super::recorder::Recorder;
use crate::model::observation::Silence;

/// The most that a tap holds for each direction: one head, or one block of HTTP/2 headers.
pub const MAX_HEAD_BYTES: usize = 32 * 1024;
/// The most requests that it follows at once on a connection.
pub const MAX_PENDING: usize = 128;
/// The most that one of those requests holds: its path, its host and a fixed part.
pub const REQUEST_BYTES: usize = 640;

pub trait ProtocolReader: Send {
    fn client_sent(&mut self, bytes: &[u8], recorder: &mut Recorder) -> Result<(), Stop>;
    fn app_sent(&mut self, bytes: &[u8], recorder: &mut Recorder) -> Result<(), Stop>;
    /// Reports whatever is still waiting for its answer.
    fn abandon(&mut self, silence: Silence, recorder: &mut Recorder);
    /// Whether the connection could close now without cutting anything short.
    fn is_idle(&self) -> bool {
        false
    }
    /// Whether the client has said that its latest request is its last, and no byte will follow it.
    fn has_last_request(&self) -> bool {
        false
    }
    /// Reports what is known already, because some of one side's bytes will never be passed in.
    fn bytes_missed(&mut self, side: Side, recorder: &mut Recorder) -> Result<(), Stop>;
    /// Roughly how much memory it holds.
    fn size(&self) -> usize;
}

/// Why a reader reads no further.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// The rest is opaque by design, as after a WebSocket upgrade.
    Done,
    /// The bytes broke the protocol, or one of the tap's limits.
    Lost,
}

/// Removes up to `count` bytes from the front of `input`, and returns them.
pub fn take_up_to<'a>(input: &mut &'a [u8], count: usize) -> &'a [u8] {
    let (taken, rest) = input.split_at(count.min(input.len()));
    *input = rest;
    taken
}

/// Appends to a buffer that traffic must not grow past `MAX_HEAD_BYTES`.
pub fn append_bounded(partial: &mut Vec<u8>, bytes: &[u8]) -> Result<(), Stop> {
    if partial.len() + bytes.len() > MAX_HEAD_BYTES {
        return Err(Stop::Lost);
    }
    partial.extend_from_slice(bytes);
    Ok(())
}

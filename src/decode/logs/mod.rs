//! Turns the bytes of a log into observations.
//!
//! `lines` cuts the bytes, `scan` picks the lines worth parsing, and each container's `stream`
//! parses them. What they say of a request is put together by `join`, and counted once by `twins`.

pub mod clock;
mod join;
mod lines;
mod read_buffer;
mod reader;
mod scan;
mod settings;
mod shapes;
mod sighting;
mod stream;
#[cfg(test)]
mod tests;
mod twins;

pub use clock::zone_offset;
pub use lines::{LineBuffer, MAX_LINE_BYTES};
pub use read_buffer::ReadBuffer;
pub use reader::{LogProfile, LogReader, ReadCounts, Sink};
pub use settings::LogSettings;

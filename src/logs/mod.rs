//! Turns the bytes of a log into observations.

mod lines;
mod reader;
pub mod saved;

pub use lines::{LineBuffer, MAX_LINE_BYTES};
pub use reader::{LogProfile, LogReader, LogSettings, ReadCounts, Sink};

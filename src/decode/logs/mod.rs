//! Turns the bytes of a log into observations.
//!
//! It does no I/O, and gives the same observations wherever its input was cut. `lines` cuts the
//! bytes into lines, and `scan` picks those worth parsing by their `marks`. `named` keeps apart the
//! containers of a merged log, and `container` parses each one's lines. `join` puts together a
//! request that spans several lines, and `dedup` counts once a request that is logged in two
//! formats. Which of these requests are checks is for `verdict/` to decide.

pub mod clock;
mod container;
mod dedup;
mod join;
mod lines;
mod marks;
mod named;
mod profile;
mod reader;
mod request;
mod scan;
mod settings;
mod shapes;
mod table;
#[cfg(test)]
mod tests;

pub use clock::zone_offset;
pub use lines::{LineBuffer, MAX_LINE_BYTES, Piece, ReadBuffer, lines_in};
pub use profile::{LogProfile, ReadCounts};
pub use reader::{LogReader, Sink};
pub use settings::LogSettings;
pub use table::{Table, cell_length};

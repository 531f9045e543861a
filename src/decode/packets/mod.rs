//! Turns captured packets into observations of health checks.
//!
//! `file` reads the `records` of a saved capture and strips each packet's `link` header, and
//! `segment` finds the TCP in it, also inside a `tunnel`. `table` sorts segments into connections,
//! and merges the copies that a node shows on each interface and on each side of NAT. A `flow` feeds
//! its connection's bytes to the same tap that the proxy uses, and `decoder` turns the tap's events
//! into observations for each server address.
//!
//! Any packet may be missing. A check is therefore reported as failed only where TCP's own sequence
//! numbers prove that nothing was missed. Where they do not, the result is `Outcome::Unread`. Time
//! passes only with the packets' timestamps, so a file gives the same result as a live capture.

mod decoder;
mod file;
mod flow;
mod format;
mod link;
mod pcapng;
mod records;
mod segment;
mod skipped;
mod table;
mod targets;
#[cfg(test)]
mod tests;
mod tunnel;

pub use decoder::{PacketCounts, PacketDecoder, PacketSink};
pub use file::CaptureFile;
pub use format::start_of_capture;
pub use segment::Segment;
pub use table::Interest;

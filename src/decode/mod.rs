//! Turns bytes into observations: log lines, the two directions of a connection, and packets.
//!
//! The bytes are untrusted. No input causes a panic, every buffer has a bound, and nothing of a user's
//! request is kept. There is no I/O here, so each reader can be fuzzed and fed in any pieces.

pub mod answer;
pub mod lb_log;
pub mod logs;
pub mod packets;
pub mod port_classifier;
mod rate_limit;
pub mod request;
pub mod tap;

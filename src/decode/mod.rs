//! Bytes to observations.

pub mod answer;
pub mod logs;
pub mod packets;
pub mod request;
pub mod tap;
pub mod witness;

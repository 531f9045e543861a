//! Bytes to observations.

pub mod answer;
pub mod logs;
pub mod packets;
pub mod port_classifier;
pub mod request;
pub mod tap;

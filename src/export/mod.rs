//! The ways out of a running monitor.

pub mod metrics;
pub mod server;

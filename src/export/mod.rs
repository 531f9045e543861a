//! The ways out of a running monitor.

pub mod events;
pub mod metrics;
pub mod otlp;
mod page;
pub mod server;

//! Tests against a real API server.

pub mod apiserver;
mod harness;
pub mod node;

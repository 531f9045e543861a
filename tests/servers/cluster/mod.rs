//! Tests against a real API server.

pub mod apiserver;
mod check;
mod harness;
pub mod node;
#[path = "../../cli/check/scenarios.rs"]
mod scenarios;
#[path = "../../cli/check/setup.rs"]
mod setup;

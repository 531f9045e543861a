//! Tests against a real API server.

mod access;
pub mod apiserver;
pub mod check;
mod clouds;
mod harness;
pub mod node;
mod pod_watch;
mod recent_log;

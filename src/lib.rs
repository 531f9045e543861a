//! The probelens program. Its interface is the command line; see `ARCHITECTURE.md` for the design.

mod analysis;
mod catalog;
mod cli;
mod cluster;
mod demo;
mod export;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod gke;
mod inject;
mod logs;
mod manifests;
mod monitor;
mod node;
mod observation;
mod report;
mod tail;
mod text;
mod tls;
mod verdict;
mod wire;

pub use cli::main;

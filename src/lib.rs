//! The probelens program. Its interface is the command line; see `ARCHITECTURE.md` for the design.

mod check;
mod cli;
mod clients;
mod clouds;
mod daemon;
mod decode;
mod demo;
mod export;
mod findings;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
#[doc(hidden)]
pub mod in_process;
mod inject;
mod k8s;
mod lb;
mod model;
mod render;
mod sources;
mod verdict;
mod yaml;

pub use cli::main;

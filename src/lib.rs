//! The probelens program. Its interface is the command line; see `ARCHITECTURE.md` for the design.

#![allow(dead_code)]

mod catalog;
mod cli;
mod cluster;
mod logs;
mod manifests;
mod observation;
mod text;
mod verdict;
mod wire;

pub use cli::main;

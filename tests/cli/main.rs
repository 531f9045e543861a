//! The real binary, with nothing but Rust.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::print_stderr)]

#[path = "../support/mod.rs"]
mod support;

mod analyze;
mod capture;
mod check;
mod clouds;
mod commands;
mod faults;
mod inject;
mod interface;
mod layers;
#[cfg(target_os = "linux")]
mod layout;
mod logs;
mod manual;
mod node;
mod otlp;
mod probe;
mod pull_request;
mod repository;
mod run;
mod simulation;
mod watch;
mod wire;

//! The real binary, with nothing but Rust.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::print_stderr)]

#[path = "../support/mod.rs"]
mod support;

mod check;
mod logs;
mod node;
mod wire;

//! The real binary against real servers. `.ci/install` installs them.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::print_stderr)]

#[path = "../support/mod.rs"]
mod support;

mod alerts;
mod browser;
mod capture;
mod cluster;
mod dashboard;
mod etcd;
mod formats;
mod kubernetes;
mod nginx;
mod page;
mod probing;
mod prometheus;
mod pull_request;
mod release;
mod watch;
mod wire;

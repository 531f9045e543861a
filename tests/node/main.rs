//! The real binary on a real node: a kubelet and containerd in an emulated guest, with HAProxy in
//! front and users' requests as the judge. `.ci/install` installs what it needs.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::print_stderr)]

#[path = "../support/mod.rs"]
mod support;

mod backends;
mod chart;
mod debug;
mod inject;
mod kubelet;
mod manual;
mod rig;
mod seen;
mod walkthrough;

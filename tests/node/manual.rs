//! The manual's own commands, so that a test runs what a reader would paste.

use crate::rig::api;
use crate::support::command::{Finished, finish};
use crate::support::repository_file;

/// The first shell block of a page that has this text in it.
#[track_caller]
pub fn command(page: &str, text: &str) -> String {
    let page = std::fs::read_to_string(repository_file(page)).unwrap();
    let mut blocks = page.split("```").filter_map(|block| block.strip_prefix("sh\n"));
    blocks.find(|block| block.contains(text)).expect("no such command").trim().to_owned()
}

pub fn run(command: &str) -> Finished {
    finish(api::as_admin("bash").args(["-c", command]), "")
}

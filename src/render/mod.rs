//! Lays reports out for people and programs.
//!
//! The folders above give data and each finding's own words. Nothing here decides what is wrong.
//! Text has colour codes, which the output drops unless it is a terminal. Text from logs, traffic
//! and manifests is made printable on its way out.

pub mod check;
pub mod cloud;
mod finding;
pub mod fix;
pub mod lb_log;
pub mod requests;
pub mod runbook;
pub mod style;
pub mod traffic;
pub mod watch;

pub use finding::{Block, FindingText, FixText};

use crate::model::observation::RequestPath;
use crate::model::phrases::joined;

/// Readiness paths as JSON and metrics give them, alike for `watch` and the agents.
fn paths_label<'a>(paths: impl IntoIterator<Item = &'a RequestPath>) -> Option<String> {
    Some(joined(paths, ",")).filter(|label| !label.is_empty())
}

//! The state that the long-running commands keep, and the tasks that keep it current.
//!
//! For `run`, sources send updates to the [`Monitor`], which holds a tracker for each pod. The
//! [`Supervisor`] owns the sources' tasks, and marks a source as down if its task ends early.
//! Exports only ever read a [`Snapshot`], which is plain data. Nothing here ends the process,
//! since a sidecar that exits makes its pod unready. The state of `watch` is in [`watch`].

mod clock;
mod counters;
mod monitor;
mod queue;
mod source_status;
mod supervisor;
#[cfg(test)]
mod tests;
mod tracked_pod;
pub mod watch;

pub use monitor::{Monitor, Snapshot};
pub use queue::UpdateQueue;
pub use source_status::SourceStatus;
pub use supervisor::Supervisor;

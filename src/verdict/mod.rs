//! Decides what the requests that reached one pod mean.
//!
//! This folder is pure: it does no I/O, and time is an argument. It names no vendor, since what
//! differs between checkers is data on `Prober`. It writes no words: an [`Assessment`] is plain
//! data, which `render/traffic/` explains.
//!
//! A [`Tracker`] takes each request through the stages in turn. `classify` decides whether it is
//! a check, `evidence` remembers the checks in bounded memory, `judge` has `signs` measure the
//! present ones and the rules name them, and `history` notes what began and ended. `analysis` keeps
//! a tracker for each pod of a saved log, and `rollout` compares those pods with each other.
//!
//! Green needs proof, and so does red: what lies between is `unknown`, with its reason.

pub mod analysis;
mod asked;
mod assessment;
mod caveats;
mod classify;
mod config;
mod evidence;
mod history;
mod judge;
mod judgement;
mod recurrence;
mod rollout;
mod signs;
mod situation;
mod source_state;
#[cfg(test)]
mod tests;
mod tracker;

pub use assessment::{Assessment, CheckRow, PodFinding, ProberRow, Resolved};
pub use caveats::Caveat;
pub use classify::Reason;
pub use config::{PodFacts, Readiness, VerdictConfig};
pub use evidence::{CodeCounts, DURATION_BUCKETS};
pub use history::FindingChange;
pub use judgement::{Divergence, UnknownReason, Verdict};
pub use source_state::SourceState;
pub use tracker::{LINE_ORDER_STEP, MAX_PODS, Tracker};

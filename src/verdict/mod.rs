//! Decides what the observations of one pod mean. Pure: no I/O, and time is an argument.
//!
//! `inference` says which requests are checks, `evidence` remembers them, `judge` looks for
//! `findings`, `history` notes what changed, and `words` explains it. [`Tracker`] holds them together.

pub mod analysis;
mod assessment;
mod evidence;
mod findings;
mod history;
mod inference;
mod judge;
mod judgement;
mod rules;
#[cfg(test)]
mod tests;
mod tracker;
mod words;

pub use assessment::{Assessment, CheckRow, Diagnosis, ProberRow, Resolved};
pub use evidence::{CodeCounts, DURATION_BUCKETS};
pub use history::Change;
pub use judgement::{Divergence, UnknownReason, Verdict};
pub use rules::{PodFacts, Readiness, SourceState, VerdictConfig};
pub use tracker::{LINE_ORDER_STEP, MAX_PODS, Tracker};

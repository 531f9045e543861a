//! Judges every backend in a store.
//!
//! [`evaluate`] is pure, and its [`Report`] owns all that it holds, so a daemon can keep one while
//! the store changes. A caller evaluates once to learn which backends there are, gathers evidence
//! for them, and evaluates again.
//!
//! For each backend, `stages` says what the facts show, the rules say what is wrong, and `verdict`
//! puts the two together. `trial` judges the objects once more with the fixes applied.

mod accepted;
pub mod asking;
mod baseline;
pub mod cloud;
mod evaluate;
mod file_edits;
mod live_edit;
mod options;
mod plan;
mod report;
mod repository;
mod stages;
mod stopped;
#[cfg(test)]
mod tests;
mod trial;
mod verdict;

use std::collections::BTreeMap;

use crate::lb::BackendId;
use crate::lb::evidence::Evidence;

pub use accepted::UnknownCode;
pub use baseline::{Baseline, FORMAT_VERSION};
pub use evaluate::evaluate;
pub use file_edits::{FileDraft, Unwritten, file_edits};
pub use options::{HOST, Options};
pub use plan::{Draft, Plan};
pub use report::{BackendReport, FrontendReport, PodReport, ProbeSummary, Report, Unclaimed};
pub use repository::{ManifestSet, Skipped, separate};
pub use stages::StageReport;
pub use verdict::{
    AWAITING_LOAD_BALANCER, BackendVerdict, Inconclusive, Judgement, NOT_JUDGED, SYNC_ERROR,
    is_fix_verified,
};

/// What has been observed of each backend, beyond its Kubernetes objects.
pub type AllEvidence = BTreeMap<BackendId, Evidence>;

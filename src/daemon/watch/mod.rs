//! The state of `watch`: `check`, repeated whenever the cluster changes.
//!
//! Three things go on side by side, and meet in the `Knowledge`. Watches keep its `cache` current,
//! and mark the namespaces that change. `asking` sends what `answers` and `agents` say is due.
//! `judging` evaluates the marked namespaces, and publishes the result to the [`ClusterMonitor`],
//! from which exports read a [`ClusterSnapshot`]. While the API server is out of reach, nothing is
//! evaluated or asked, and the last verdicts stand.

mod agents;
mod answers;
mod asking;
mod cache;
mod engine;
mod jitter;
mod judge;
mod judging;
mod knowledge;
mod monitor;
mod snapshot;
mod status;

pub use cache::EarlierEvent;
pub use engine::{WatchConfig, watch_cluster};
use knowledge::{Knowledge, News};
pub use monitor::ClusterMonitor;
pub use snapshot::{BackendStatus, ClusterSnapshot, ObjectRef};

pub use crate::check::{BackendVerdict, PodReport, StageReport};
pub use crate::render::check::checkers::CheckerView;

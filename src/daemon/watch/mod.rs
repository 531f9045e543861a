//! The state of `watch`: `check`, repeated whenever the cluster changes.
//!
//! Watches keep a `ClusterCache` current, and mark the namespaces that change. The `engine`
//! evaluates those with `check::evaluate`, and asks their pods and agents.
//! It publishes the result to the [`ClusterMonitor`], from which exports read a
//! [`ClusterSnapshot`]. While the API server is out of reach, nothing is evaluated or asked, and
//! the last verdicts stand.

mod agents;
mod answers;
mod cache;
mod engine;
mod evidence;
mod monitor;
mod schedule;
mod snapshot;
mod status;

pub use cache::EarlierEvent;
pub use engine::{WatchConfig, watch_cluster};
pub use monitor::ClusterMonitor;
pub use snapshot::{BackendStatus, ClusterSnapshot, ObjectRef};

pub use crate::check::BackendVerdict;
pub use crate::render::check::checkers::CheckerView;

//! The state of `watch`.

mod snapshot;

pub use snapshot::{BackendStatus, ClusterSnapshot, ObjectRef};

pub use crate::check::BackendVerdict;
pub use crate::render::watch::CheckerView;

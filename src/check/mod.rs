//! Judges every backend in a store.
//!
//! [`evaluate`] is pure, and its [`Report`] owns all that it holds, so a daemon can keep one while
//! the store changes. A caller evaluates once to learn which backends there are, gathers
//! [`Evidence`] for them, and evaluates again.

mod accepted;
mod evaluate;
mod report;

use std::collections::BTreeMap;

pub use accepted::UnknownCode;
pub use evaluate::{backends_with_check_named, evaluate};
pub use report::{
    BackendReport, BackendVerdict, FrontendReport, PodCounts, ProbeSummary, Report, Unclaimed,
};

use crate::k8s::Object;
use crate::lb::{BackendId, Observed};
use crate::model::findings::Kind;

/// What has been observed of each backend, beyond its Kubernetes objects.
pub type Evidence = BTreeMap<BackendId, Observed>;

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Judge only the frontends and Services of this namespace, at the cost of only those.
    pub namespace: Option<String>,
    /// The kinds and names of the only frontends to judge, if there are any such.
    pub frontends: Vec<(&'static str, String)>,
    /// The findings that the user accepts.
    pub ignored: Vec<&'static Kind>,
}

impl Options {
    pub fn wants(&self, frontend: &Object) -> bool {
        let is_named =
            |(kind, name): &(&str, String)| frontend.kind == *kind && frontend.name.name == *name;
        self.frontends.is_empty() || self.frontends.iter().any(is_named)
    }
}

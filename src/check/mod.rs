//! Judges every backend in a store.
//!
//! [`evaluate`] is pure, and its [`Report`] owns all that it holds, so a daemon can keep one while
//! the store changes. A caller evaluates once to learn which backends there are, gathers
//! [`Evidence`] for them, and evaluates again.

mod accepted;
mod baseline;
pub mod cloud;
mod evaluate;
mod follow_up;
mod outcome;
pub mod probing;
mod report;
mod repository;
mod stopped;

use std::collections::BTreeMap;

pub use accepted::UnknownCode;
pub use baseline::{Baseline, FORMAT_VERSION};
pub use evaluate::{backends_with_check_named, evaluate};
pub use outcome::Inconclusive;
pub use report::{
    BackendReport, BackendVerdict, FrontendReport, PodCounts, ProbeSummary, Report, Unclaimed,
};
pub use repository::{ManifestSet, Skipped, separate};

use crate::k8s::{Object, Owner};
use crate::lb::{Backend, BackendId, Observed};
use crate::model::findings::Kind;
use crate::model::probers::Provider;

/// What has been observed of each backend, beyond its Kubernetes objects.
pub type Evidence = BTreeMap<BackendId, Observed>;

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Judge only the frontends and Services of this namespace, at the cost of only those.
    pub namespace: Option<String>,
    /// The kinds and names of the only frontends to judge, if there are any such.
    pub frontends: Vec<(&'static str, String)>,
    /// The same for Services, workloads and pods: the backends that lead there are judged.
    pub destinations: Vec<(&'static str, String)>,
    /// The cloud, where the objects do not tell.
    pub provider: Option<Provider>,
    /// The findings that the user accepts.
    pub ignored: Vec<&'static Kind>,
}

impl Options {
    /// Whether it names what to judge, and so leaves the rest out.
    pub fn has_targets(&self) -> bool {
        !self.frontends.is_empty() || !self.destinations.is_empty()
    }

    /// Whether the frontend's objects must be read. Any frontend may lead to a destination.
    pub fn wants(&self, frontend: &Object) -> bool {
        !self.destinations.is_empty() || self.takes_whole(frontend)
    }

    /// Whether the backend is to be judged.
    fn takes(&self, backend: &Backend<'_>) -> bool {
        let leads_to = |(kind, name): &(&str, String)| match *kind {
            "Service" => backend.id.service.name == *name,
            "Pod" => {
                backend.pods().iter().any(|pod| !pod.is_template() && pod.object.name.name == *name)
            }
            _ => backend
                .pods()
                .iter()
                .any(|pod| is_named_by(&pod.owner, kind) && pod.owner.name == *name),
        };
        backend.frontends().any(|frontend| self.takes_whole(&frontend.object))
            || self.destinations.iter().any(leads_to)
    }

    fn takes_whole(&self, frontend: &Object) -> bool {
        let is_named =
            |(kind, name): &(&str, String)| frontend.kind == *kind && frontend.name.name == *name;
        !self.has_targets() || self.frontends.iter().any(is_named)
    }
}

/// Alerts and pages know a workload by its name alone, and print `deploy/NAME` for any kind.
fn is_named_by(owner: &Owner, kind: &str) -> bool {
    kind == "Deployment" || owner.kind == kind
}

//! Reads backends' live state from the Compute Engine API.
//!
//! It only reads. The token comes from the user's own gcloud, goes only to Google's API host, and
//! appears in no error. Links in answers are taken apart and never followed. A call that fails
//! leaves a gap in the result, and the others go on.

mod compute;
mod firewall;
mod link;
mod project;
mod services;
mod token;
mod transport;

use std::cell::RefCell;

use futures_util::future::join_all;

pub use compute::BaseUrl;
use compute::Compute;
pub use project::find_project;

use crate::clouds::gke::compute::{CloudError, CloudGap, CloudPart, CloudState, Instance};

/// Each node pool costs up to four calls.
const MAX_POOLS: usize = 30;

/// Reads the backend services that have one of these names, or a group of that name.
pub async fn read(base: BaseUrl, project: &str, names: &[String]) -> CloudState {
    let compute = match token::from_gcloud().await.and_then(|token| Compute::new(base, token)) {
        Ok(compute) => compute,
        Err(error) => return unread(error),
    };
    let reader = CloudReader { compute, gaps: RefCell::default() };
    let (services, is_list_complete) = reader.backend_services(project, names).await;

    let mut nodes: Vec<&Instance> = Vec::new();
    let endpoints = services.iter().flat_map(|service| service.endpoints.iter().flatten());
    for instance in endpoints.filter_map(|endpoint| endpoint.instance.as_ref()) {
        if !nodes.iter().any(|node| node.is_in_pool_of(instance)) {
            nodes.push(instance);
        }
    }
    if nodes.len() > MAX_POOLS {
        reader.note(CloudPart::Firewall, CloudError::TooMany(format!("{MAX_POOLS} node pools")));
    }
    let has_proxies = services.iter().any(|service| service.has_own_proxies);
    let firewalls = nodes.iter().take(MAX_POOLS).map(|node| reader.firewall(node, has_proxies));
    let firewalls = join_all(firewalls).await;
    let firewalls = firewalls.into_iter().flatten().collect();
    CloudState { services, firewalls, gaps: reader.gaps.into_inner(), is_list_complete }
}

/// The state of a cloud of which nothing could be read.
pub fn unread(error: CloudError) -> CloudState {
    CloudState {
        gaps: vec![CloudGap { subject: CloudPart::Everything, error }],
        ..CloudState::default()
    }
}

struct CloudReader {
    compute: Compute,
    gaps: RefCell<Vec<CloudGap>>,
}

impl CloudReader {
    fn note(&self, subject: CloudPart, error: CloudError) {
        let gap = CloudGap { subject, error };
        let mut gaps = self.gaps.borrow_mut();
        if !gaps.contains(&gap) {
            gaps.push(gap);
        }
    }

    /// Gives the value, or notes the error as a gap.
    fn or_gap<T>(&self, subject: CloudPart, result: Result<T, CloudError>) -> Option<T> {
        result.map_err(|error| self.note(subject, error)).ok()
    }
}

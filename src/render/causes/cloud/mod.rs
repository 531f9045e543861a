//! Words for what Google Cloud showed, and for what it did not.

mod firewall;

pub use firewall::{advice, words};

use crate::lb::BackendId;
use crate::model::cloud::{BackendService, CloudGap, CloudPart, CloudState};
use crate::model::phrases::{count_of, listed};

/// Further backends with no backend service are only counted.
const MAX_MISSING_NAMED: usize = 3;

/// `missing` are the backends for which no backend service was found.
pub fn notes(state: &CloudState, missing: &[BackendId]) -> Vec<String> {
    let mut notes: Vec<_> = state.gaps.iter().map(gap).collect();
    if state.is_list_complete && !missing.is_empty() {
        notes.push(format!(
            "Google has no backend service for {}. It may not have been made yet.",
            listed(missing.iter(), MAX_MISSING_NAMED)
        ));
    }
    notes
}

fn gap(CloudGap { subject, error }: &CloudGap) -> String {
    let what = match subject {
        CloudPart::Everything => "Nothing was read from Google Cloud",
        CloudPart::BackendServices => "Not every backend service could be listed",
        CloudPart::LiveCheck => {
            "A live check could not be read, so its firewall is not judged either"
        }
        CloudPart::EndpointHealth => {
            "The health of some endpoints is unknown, and so is their firewall"
        }
        CloudPart::Firewall => "The firewall could not be read in full",
    };
    format!("{what}: {}.", error.to_string().trim_end_matches('.'))
}

/// A backend counts as passing with one healthy endpoint, so the others need a word.
pub fn partly_healthy(backend: &BackendId, service: &BackendService) -> Option<String> {
    let counts =
        endpoints(service).filter(|_| service.count(true) > 0 && service.count(false) > 0)?;
    Some(format!("{backend} has only {counts}. That is normal while pods start."))
}

/// "1 of 3 endpoints HEALTHY, in NAME".
pub fn endpoints(service: &BackendService) -> Option<String> {
    let all = count_of(service.endpoints.as_ref()?.len() as u64, "endpoint");
    Some(format!("{} of {all} HEALTHY, in {}", service.count(true), service.name))
}

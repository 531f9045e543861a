//! Words for what Google Cloud did not show.

use crate::clouds::gke::compute::{CloudGap, CloudPart, CloudState};
use crate::lb::BackendId;
use crate::model::phrases::listed;

/// Further backends with no backend service are only counted.
const MAX_MISSING_NAMED: usize = 3;

/// `missing` are the backends for which no backend service was found.
pub fn notes(state: &CloudState, missing: &[BackendId]) -> Vec<String> {
    let mut notes = Vec::from_iter(state.gaps.iter().map(gap));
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

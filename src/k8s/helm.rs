//! The marks by which Helm knows the objects of a release.

use serde_json::{Value as Json, json};

use super::Object;

pub const HELM_RELEASE: &str = "meta.helm.sh/release-name";
const HELM_NAMESPACE: &str = "meta.helm.sh/release-namespace";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// Marks a new object so that the Helm release of `beside` can adopt it. Helm refuses to upgrade to
/// a chart with an object that exists without these.
pub fn mark_for_adoption(metadata: &mut Json, beside: &Object) {
    let of_release = |key| beside.annotations()[key].as_str();
    if let Some((release, namespace)) = of_release(HELM_RELEASE).zip(of_release(HELM_NAMESPACE)) {
        metadata["labels"] = json!({MANAGED_BY: "Helm"});
        metadata["annotations"] = json!({HELM_RELEASE: release, HELM_NAMESPACE: namespace});
    }
}

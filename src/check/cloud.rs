//! Matches backends with the backend services that Google Cloud has for them.

use super::{AllEvidence, BackendReport, Report};
use crate::clouds::gke::compute::{BackendService, CloudState};
use crate::lb::BackendId;

const NEG_STATUS: &str = "cloud.google.com/neg-status";

/// The names of NEGs and backend services by which the report's backends can be found.
pub fn names(report: &Report) -> Vec<String> {
    on_google(report)
        .flat_map(|backend| neg_of(backend).into_iter().chain(backend.reported.name.clone()))
        .collect()
}

/// Adds each backend's live state to the evidence, and gives the backends that have none.
pub fn attach(report: &Report, state: &CloudState, evidence: &mut AllEvidence) -> Vec<BackendId> {
    let mut missing = Vec::new();
    for backend in on_google(report) {
        let Some(service) = service_of(backend, state) else {
            missing.push(backend.id.clone());
            continue;
        };
        let observed = evidence.entry(backend.id.clone()).or_default();
        observed.cloud = Some(state.live_state(service));
        if service.check.is_some() {
            observed.live_check.clone_from(&service.check);
        }
    }
    missing
}

/// A check that nodes answer says nothing of the backend's pods, so it is left out.
fn on_google(report: &Report) -> impl Iterator<Item = &BackendReport> {
    report
        .backends
        .iter()
        .filter(|backend| backend.controller.has_live_state && backend.checked_port.is_some())
}

fn neg_of(backend: &BackendReport) -> Option<String> {
    let status = backend.service.as_ref()?.annotations()[NEG_STATUS].text();
    let status: serde_json::Value = serde_json::from_str(&status).ok()?;
    status["network_endpoint_groups"][backend.id.port.to_string()].as_str().map(str::to_owned)
}

/// One NEG can serve an Ingress, a Gateway and a load balancer made by hand. An Ingress names its
/// backend service after the NEG, and the others do not. Among several, the least healthy counts.
fn service_of<'a>(backend: &BackendReport, state: &'a CloudState) -> Option<&'a BackendService> {
    let services = state.services.iter();
    if let Some(named) =
        services.clone().find(|it| Some(&it.name) == backend.reported.name.as_ref())
    {
        return Some(named);
    }
    let neg = neg_of(backend)?;
    let is_behind =
        |kind: &str| backend.frontends.iter().any(|frontend| frontend.kind.ends_with(kind));
    let fits = |service: &&BackendService| {
        service.groups.contains(&neg)
            && (service.name == neg) == is_behind("Ingress")
            && (!is_behind("Route") || service.name.starts_with("gke"))
    };
    services.filter(fits).max_by_key(|service| service.count(false))
}

//! The words for one backend in the page, the log and the JSON of `watch`.

use std::fmt::Display;

use crate::check::{BackendReport, FrontendReport, Report};
use crate::k8s::Object;
use crate::model::phrases::{count_of, joined};
use crate::model::text::printable;

/// The `reason` of the Event that says that a backend's findings are over.
pub const RECOVERY_REASON: &str = "BackendHealthy";
/// Of what an agent or a controller says, this much is shown.
const MAX_QUOTED_CHARS: usize = 300;

/// Such as `ingress/web`.
pub fn kubectl_name(object: &Object) -> String {
    format!("{}/{}", object.kind.to_lowercase(), object.name.name)
}

/// As in the agents' metrics: sorted, and joined by commas.
pub fn probe_path(backend: &BackendReport) -> Option<String> {
    Some(joined(&backend.readiness_paths, ",")).filter(|paths| !paths.is_empty())
}

/// A pod that could not be asked, and the controller's own warnings.
pub fn notes(backend: &BackendReport, report: &Report) -> Vec<String> {
    let unasked = backend.evidence.answers.iter().find_map(|asked| {
        Some(format!("Could not ask pod {}: {}.", asked.pod.name, asked.obstacle()?))
    });
    let objects = || backend.frontends.iter().chain(&backend.service);
    let events = report.events.iter().filter(|event| {
        objects().any(|object| object.kind == event.kind && object.name == event.name)
    });
    let events = events.map(|event| {
        format!(
            "{} {} has the Event {}: {}",
            event.kind,
            event.name,
            quote(&event.reason),
            quote(&event.message)
        )
    });
    unasked.into_iter().chain(events).collect()
}

/// What is wrong with a frontend, and has no backend's row to stand in.
pub fn frontend_gaps(frontend: &FrontendReport) -> Vec<String> {
    let object = &frontend.object;
    let faults =
        frontend.findings.iter().filter(|finding| finding.is_fault() && !frontend.has_backend);
    let mut gaps =
        Vec::from_iter(faults.map(|fault| format!("{object}: {}.", quote(&fault.message))));
    if frontend.has_failing_default_backend() {
        gaps.push(format!(
            "{object}: {}'s own default backend is UNHEALTHY.",
            frontend.controller.builder
        ));
    }
    gaps
}

pub fn unclaimed(count: usize) -> Option<String> {
    let frontends = count_of(count as u64, "frontend");
    (count > 0)
        .then(|| format!("Not judged: {frontends} of a controller that probelens does not model."))
}

pub fn agent_failed(pod: &str, cause: impl Display) -> String {
    format!("The agent of pod {pod} was not read: {cause}.")
}

pub fn agent_reports(pod: &str, code: &str, message: &str) -> String {
    format!("The agent of pod {pod} reports {}: {}.", quote(code), quote(message))
}

fn quote(text: &str) -> String {
    format!("{:.MAX_QUOTED_CHARS$}", printable(text))
}

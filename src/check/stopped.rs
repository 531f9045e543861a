//! One error stops a whole Ingress, so its other backends are told of it.

use foldhash::HashMap;

use super::{Options, Report};
use crate::findings::invalid_ingress;
use crate::k8s::Name;
use crate::lb::Finding;
use crate::model::stages::Severity;

pub fn note(report: &mut Report, options: &Options) {
    if options.ignored.contains(&&invalid_ingress::RULE) {
        return;
    }
    let mut errors: HashMap<(&str, &Name), &Finding> = HashMap::default();
    for frontend in report.frontends.iter().filter(|one| one.controller.stops_on_error) {
        errors.extend(first_error(&frontend.findings).map(|error| (frontend.object.key(), error)));
    }
    for backend in report.backends.iter().filter(|one| one.controller.stops_on_error) {
        let Some(error) = first_error(&backend.findings) else { continue };
        // A wrong name or port is the mistake of only the frontend that has it.
        let is_in_frontend = backend.frontends.iter().any(|one| one.key() == error.at.object.key());
        for frontend in &backend.frontends {
            if !is_in_frontend || frontend.key() == error.at.object.key() {
                errors.entry(frontend.key()).or_insert(error);
            }
        }
    }

    let notes = report.backends.iter().map(|backend| {
        // Backends are shared, so one Ingress that syncs is enough.
        let is_stopped = backend.frontends.iter().all(|one| errors.contains_key(&one.key()));
        if !is_stopped || first_error(&backend.findings).is_some() {
            return None;
        }
        let frontend = backend.frontends.first()?;
        let error = errors.get(&frontend.key())?;
        Some(invalid_ingress::stopped(backend.controller, frontend, error))
    });
    let notes: Vec<_> = notes.collect();
    for (backend, note) in report.backends.iter_mut().zip(notes) {
        backend.findings.extend(note);
    }
}

fn first_error(findings: &[Finding]) -> Option<&Finding> {
    findings.iter().find(|one| one.severity == Severity::Critical && one.stops_sync)
}

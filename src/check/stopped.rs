//! One error stops a whole Ingress, so its other backends are told of it.

use foldhash::HashMap;

use super::{Options, Report};
use crate::k8s::Name;
use crate::lb::Problem;
use crate::lb::cause::Shared;
use crate::model::findings::{Severity, config};

pub fn note(report: &mut Report, options: &Options) {
    if options.ignored.contains(&&config::INVALID_INGRESS) {
        return;
    }
    let mut errors: HashMap<(&str, &Name), &Problem> = HashMap::default();
    for frontend in report.frontends.iter().filter(|one| one.controller.stops_on_error) {
        errors.extend(first_error(&frontend.problems).map(|error| (frontend.object.key(), error)));
    }
    for backend in report.backends.iter().filter(|one| one.controller.stops_on_error) {
        let Some(error) = first_error(&backend.problems) else { continue };
        // A wrong name or port is the mistake of only the frontend that has it.
        let is_in_frontend = backend.frontends.iter().any(|one| one.key() == error.object.key());
        for frontend in &backend.frontends {
            if !is_in_frontend || frontend.key() == error.object.key() {
                errors.entry(frontend.key()).or_insert(error);
            }
        }
    }

    let notes = report.backends.iter().map(|backend| {
        // Backends are shared, so one Ingress that syncs is enough.
        let is_stopped = backend.frontends.iter().all(|one| errors.contains_key(&one.key()));
        if !is_stopped || first_error(&backend.problems).is_some() {
            return None;
        }
        let frontend = backend.frontends.first()?;
        let error = errors.get(&frontend.key())?;
        let cause = Shared::Stopped {
            frontend: frontend.to_string(),
            error: error.kind(),
            culprit: error.object.to_string(),
        };
        Some(Problem::new(cause, frontend, 0).severity(Severity::Info))
    });
    let notes: Vec<_> = notes.collect();
    for (backend, note) in report.backends.iter_mut().zip(notes) {
        backend.problems.extend(note);
    }
}

fn first_error(problems: &[Problem]) -> Option<&Problem> {
    problems.iter().find(|one| one.severity == Severity::Critical && one.cause.stops_sync())
}

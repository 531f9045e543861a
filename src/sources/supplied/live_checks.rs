//! Finds the backend that each supplied health check belongs to.

use std::collections::BTreeMap;

use super::{ForService, SuppliedError};
use crate::check::{AllEvidence, BackendReport, Report};
use crate::clouds::gke::live_check;
use crate::clouds::{self, aws};
use crate::k8s::Store;
use crate::lb::evidence::LiveCheck;
use crate::sources::manifests::read_file;
use crate::yaml::parse::parse;

/// Matches checks to backends by name, unless the user says whose they are. Gives notes on those
/// that could not be used.
pub fn attach_live_checks(
    store: &Store,
    report: &Report,
    given: &[ForService],
    evidence: &mut AllEvidence,
) -> Result<Vec<String>, SuppliedError> {
    let mut matcher = CheckMatcher { store, evidence, notes: Vec::new() };
    let all: Vec<_> = report.backends.iter().collect();
    let among_manifests = live_check::all_in(store);
    if !among_manifests.is_empty() && !matcher.attach_by_name(&all, &among_manifests) {
        let note = "No health check in the input has a backend's name. Give it as --health-check \
                    SERVICE=FILE.";
        matcher.notes.push(note.to_owned());
    }

    for file in given {
        let checks = read(file)?;
        let is_assigned = file.service.is_some();
        if !is_assigned && matcher.attach_by_name(&all, &checks) {
            continue;
        }
        let chosen = file.choose(&report.backends, "--health-check")?;
        match (&checks[..], &chosen[..]) {
            ([check], [backend]) if is_assigned || !live_check::names_a_service(check) => {
                matcher.attach(backend, check)
            }
            _ if is_assigned && matcher.attach_by_name(&chosen, &checks) => {}
            _ => return Err(SuppliedError::NoCheckFits(file.path.clone())),
        }
    }
    Ok(matcher.notes)
}

fn read(file: &ForService) -> Result<Vec<LiveCheck>, SuppliedError> {
    let input = read_file(&file.path, None);
    if let Some(error) = input.errors.into_iter().next() {
        return Err(error.into());
    }
    let mut checks: Vec<_> = input.objects.iter().filter_map(live_check::read).collect();
    if checks.is_empty() {
        checks = live_check::excerpts_in(&input.text);
        checks.extend(
            parse(&input.text).into_iter().flatten().flat_map(|it| aws::live_checks_in(&it)),
        );
    }
    if checks.is_empty() {
        return Err(SuppliedError::NotAHealthCheck(file.path.clone()));
    }
    Ok(checks)
}

struct CheckMatcher<'a> {
    store: &'a Store,
    evidence: &'a mut AllEvidence,
    notes: Vec<String>,
}

impl CheckMatcher<'_> {
    /// True if any name fits. Where several fit one backend, none is used.
    fn attach_by_name(&mut self, backends: &[&BackendReport], checks: &[LiveCheck]) -> bool {
        let wanted = BTreeMap::from_iter(backends.iter().map(|&backend| (&backend.id, backend)));
        let topology = clouds::topology(self.store, None);
        let mut does_any_fit = false;
        for (backend, modelled) in topology.model() {
            let Some(report) = wanted.get(&backend.id) else { continue };
            let fits = |check: &&LiveCheck| {
                backend.controller.names_check(backend, &modelled.reported, &check.name)
            };
            match Vec::from_iter(checks.iter().filter(fits))[..] {
                [] => continue,
                [only] => self.attach(report, only),
                [one, other, ..] => self.notes.push(format!(
                    "Both {} and {} could be the check of {}, so neither is compared. Give only \
                     this cluster's.",
                    one.name, other.name, backend.id
                )),
            }
            does_any_fit = true;
        }
        does_any_fit
    }

    fn attach(&mut self, backend: &BackendReport, check: &LiveCheck) {
        self.evidence.entry(backend.id.clone()).or_default().live_check = Some(check.clone());
    }
}

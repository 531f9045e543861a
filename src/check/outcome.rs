//! What a report comes to, and whether it may say that all is well.
//!
//! "No problem" is said only of the backends that were judged, and never beside a sign of failure.

use std::sync::Arc;

use super::{BackendReport, Report};
use crate::lb::{Health, Problem};
use crate::model::findings::config::NO_READINESS_PROBE;

/// Why a report with no findings is no all-clear.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Inconclusive {
    /// The load balancer, a gate or an Event shows a failure that no finding accounts for.
    SignOfFailure,
    /// Every sign of failure is of a backend whose settings have just been changed.
    JustFixed,
    NothingJudged,
    /// The cluster refused something that a backend's check depends on.
    Refused,
}

impl Report {
    pub fn inconclusive(&self) -> Option<Inconclusive> {
        let is_just_fixed =
            |backend: &BackendReport| backend.problems.iter().any(Problem::follows_fix);
        let mut failing = self.backends.iter().filter(|backend| backend.shows_failure());
        if self.has_failing_frontend() || !failing.clone().all(is_just_fixed) {
            Some(Inconclusive::SignOfFailure)
        } else if failing.next().is_some() {
            Some(Inconclusive::JustFixed)
        } else if self.in_baseline + self.accepted == 0
            && !self.backends.iter().any(BackendReport::is_judged)
        {
            Some(Inconclusive::NothingJudged)
        } else if self.backends.iter().any(|backend| self.is_hidden(backend))
            || (self.lacks_ingresses() && self.frontends.is_empty())
        {
            Some(Inconclusive::Refused)
        } else {
            None
        }
    }

    /// Whether the backend's check is unknown since the cluster refused something.
    pub fn is_hidden(&self, backend: &BackendReport) -> bool {
        let namespace = &backend.id.service.namespace;
        backend.is_check_unknown() && self.gaps.iter().any(|gap| gap.covers(namespace))
    }

    pub fn is_inconclusive(&self) -> bool {
        self.inconclusive().is_some()
    }

    /// Joins the reports on the sets of a repository, each with the name of its folder.
    pub fn join(reports: impl IntoIterator<Item = (Option<Arc<str>>, Self)>) -> Self {
        let mut all = Self::default();
        for (folder, mut report) in reports {
            report.frontends.iter_mut().for_each(|one| one.folder.clone_from(&folder));
            report.backends.iter_mut().for_each(|one| one.folder.clone_from(&folder));
            all.frontends.extend(report.frontends);
            all.backends.extend(report.backends);
            all.unclaimed.extend(report.unclaimed);
            all.events.extend(report.events);
            all.gaps.extend(report.gaps);
            all.accepted += report.accepted;
            all.unknown_codes.extend(report.unknown_codes);
        }
        all
    }

    fn has_failing_frontend(&self) -> bool {
        // An entry that is matched with a backend has been weighed there, against newer evidence.
        let mut entries = self.frontends.iter().flat_map(|frontend| &frontend.status.entries);
        self.frontends.iter().any(|frontend| frontend.has_sync_error)
            || entries.any(|entry| {
                entry.health == Health::Unhealthy
                    && (entry.backend.is_none() || entry.is_default_backend)
            })
    }
}

impl BackendReport {
    /// Whether its check is known, or is known to pass.
    pub fn is_judged(&self) -> bool {
        self.passes == Some(true) || (self.check.is_some() && !self.is_check_unknown())
    }

    fn shows_failure(&self) -> bool {
        self.passes == Some(false)
            || self.has_unhealthy_endpoints()
            || self.problems.iter().any(Problem::is_unsettled)
    }

    /// The finding that says so, if all depends on an answer of the app that nothing here shows.
    pub fn open_question(&self) -> Option<&Problem> {
        if self.passes.is_some() || !self.observed.probes.is_empty() || self.has_fault() {
            return None;
        }
        // With no HTTP probe, there is no path that is known to answer.
        self.problems.iter().find(|problem| {
            *problem.kind() == NO_READINESS_PROBE || problem.remedy.has_placeholder()
        })
    }
}

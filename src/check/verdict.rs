//! The one place that turns stages and findings into a verdict, for `check` and `watch` alike.

use serde::Serialize;

use super::{BackendReport, FrontendReport, Report, StageReport};
use crate::k8s::{Gap, Refusal, Resource};
use crate::lb::{Basis, Finding, StatusEntry};
use crate::model::check::Origin;
use crate::model::observation::RequestPath;
use crate::model::stages::{Severity, Stage, State};

/// The reasons of a verdict that is unknown.
pub const AWAITING_LOAD_BALANCER: &str = "awaiting-load-balancer";
pub const SYNC_ERROR: &str = "sync-error";
pub const NOT_JUDGED: &str = "not-judged";

/// The worse is the greater.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&'static str")]
pub enum BackendVerdict {
    Ok,
    #[default]
    Unknown,
    AtRisk,
    Failing,
}

/// What a backend comes to.
#[derive(Debug, Clone)]
pub struct Judgement {
    pub verdict: BackendVerdict,
    /// The code of the cause, or why the verdict is unknown. Empty if it is ok.
    pub reason: &'static str,
    /// The cause, or what was shown. It starts in lower case, and has no full stop.
    pub summary: String,
    pub stages: Vec<StageReport>,
}

/// Why a report with no findings is no all-clear.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Inconclusive {
    /// A stage of some backend is unknown.
    Backend,
    /// A frontend shows a failure that belongs to none of the backends.
    Frontend,
    NothingJudged,
    /// The API server failed to give a kind of object, which may hold more backends or a fault.
    Unread(&'static Resource),
    /// A log that the user gave shows too little.
    BlankLog,
}

impl BackendReport {
    pub fn judge(&self) -> Judgement {
        let stages = self.stages_with_findings();
        let first_in = |state| stages.iter().find(|stage| stage.state == state);
        let (verdict, reason, summary) = if let Some(cause) = self.faults().next() {
            let verdict = if first_in(State::Failing).is_some() {
                BackendVerdict::Failing
            } else {
                BackendVerdict::AtRisk
            };
            (verdict, cause.rule.code, cause.headline().0.to_owned())
        } else if let Some(stage) = first_in(State::Unknown) {
            let reason = match stage.stage {
                _ if self.awaits_report => AWAITING_LOAD_BALANCER,
                Stage::Config if self.has_sync_error => SYNC_ERROR,
                _ => NOT_JUDGED,
            };
            (
                BackendVerdict::Unknown,
                reason,
                self.unexplained().map_or(&*stage.summary, |it| it.headline().0).to_owned(),
            )
        } else if !self.is_judged() {
            let why = self
                .findings
                .iter()
                .find(|finding| finding.stage <= Stage::Pods)
                .map(|it| it.headline().0);
            (
                BackendVerdict::Unknown,
                NOT_JUDGED,
                why.unwrap_or("its check is not known").to_owned(),
            )
        } else {
            let mut shown = what_was_shown(&stages, self.is_from_cluster);
            if !self.is_from_cluster
                && let Some((path, _)) = self.unproven_default()
            {
                shown += &format!(", but they cannot show whether {path} passes the check");
            }
            (BackendVerdict::Ok, "", shown)
        };
        Judgement { verdict, reason, summary, stages }
    }

    /// The default path, where nobody chose it for the check and nothing shows what it gives, with
    /// the finding that says so.
    pub fn unproven_default(&self) -> Option<(&RequestPath, &Finding)> {
        let check = self.check.as_ref()?;
        let probed = self.readiness_probe.as_ref().and_then(|probe| probe.path.as_ref());
        if self.passes.is_some() || check.origin != Origin::Default || probed == check.path.as_ref()
        {
            return None;
        }
        let is_about_path = |it: &&Finding| {
            it.stage == Stage::HealthCheck && !it.is_fault() && it.fix.has_placeholder
        };
        Some((check.path.as_ref()?, self.findings.iter().find(is_about_path)?))
    }

    /// The `info` finding that says what was seen and not explained.
    fn unexplained(&self) -> Option<&Finding> {
        self.findings.iter().find(|it| {
            !it.is_fault() && it.basis != Basis::Objects && it.stage <= Stage::HealthCheck
        })
    }

    /// Whether its check is known, or is known to pass.
    pub fn is_judged(&self) -> bool {
        self.passes == Some(true)
            || self.check.as_ref().is_some_and(|check| check.origin != Origin::Unknown)
    }

    fn stages_with_findings(&self) -> Vec<StageReport> {
        // While the check fails, even a warning on the way to it is why.
        let first_faulty = self.faults().map(|fault| fault.stage).min();
        let down_at =
            first_faulty.filter(|&stage| stage <= Stage::HealthCheck && self.passes == Some(false));
        let all_pass =
            self.passes == Some(true) && self.pods.iter().all(|pod| pod.passing != Some(false));

        let is_cut_off = self.faults().any(|it| matches!(it.stage, Stage::Pods | Stage::Network));
        let mut stages = self.stages.clone();
        for report in &mut stages {
            let stage = report.stage;
            let Some(fault) = self.faults().find(|fault| fault.stage == stage) else {
                if stage == Stage::Config && self.has_sync_error {
                    report.state = State::Unknown;
                    report.summary =
                        "its controller has reported an error, so the live check may differ from \
                         this one"
                            .into();
                }
                // probelens's own request may pass by whatever keeps users from the pods.
                if stage == Stage::Traffic && report.state == State::Ok && is_cut_off {
                    report.state = State::NotChecked;
                    report.summary += ", but not by way of the load balancer";
                }
                continue;
            };
            // A load balancer that exists goes on serving, whatever is wrong with its next update.
            let is_latent = all_pass
                && self.reported.passes() == Some(true)
                && matches!(stage, Stage::Config | Stage::HealthCheck);
            let fails =
                (fault.severity == Severity::Critical && !is_latent) || down_at == Some(stage);
            report.state = if fails { State::Failing } else { State::AtRisk };
            report.summary = fault.headline().0.to_owned().into();
        }
        stages
    }
}

/// Whether the one fix of a Service's ports is shown to end the outage of each that has one.
pub fn is_fix_verified(ports: &[BackendReport]) -> bool {
    let is_verified =
        |port: &BackendReport| port.faults().filter_map(|it| it.verified).min() == Some(true);
    let with_outage =
        ports.iter().filter(|port| port.faults().any(|it| it.stage <= Stage::Traffic));
    with_outage.map(is_verified).min() == Some(true)
}

fn what_was_shown(stages: &[StageReport], is_from_cluster: bool) -> String {
    match stages.iter().find(|it| it.stage == Stage::HealthCheck) {
        Some(StageReport { state: State::Ok, summary, .. }) => summary.to_string(),
        Some(StageReport { summary, .. }) if is_from_cluster => {
            format!("no mistake in its objects; as for the check, {summary}")
        }
        _ => "no mistake in these manifests".to_owned(),
    }
}

impl Report {
    pub fn inconclusive(&self) -> Option<Inconclusive> {
        let is_open = |backend: &BackendReport| {
            backend.has_sync_error || backend.stages.iter().any(|it| it.state == State::Unknown)
        };
        let has_failed = |gap: &&Gap| matches!(gap.refusal, Refusal::Failed { .. });
        let has_set_aside = self.in_baseline + self.accepted > 0;
        if self.backends.iter().any(is_open) {
            Some(Inconclusive::Backend)
        } else if self.frontends.iter().any(FrontendReport::shows_failure) {
            Some(Inconclusive::Frontend)
        } else if !has_set_aside && !self.backends.iter().any(BackendReport::is_judged) {
            Some(Inconclusive::NothingJudged)
        } else if let Some(gap) = self.gaps.iter().find(has_failed) {
            Some(Inconclusive::Unread(gap.resource))
        } else {
            self.has_blank_log.then_some(Inconclusive::BlankLog)
        }
    }
}

impl FrontendReport {
    /// An entry that is matched with a backend has been weighed there, against newer evidence.
    fn shows_failure(&self) -> bool {
        self.has_sync_error || self.status.entries.iter().any(StatusEntry::is_unmatched_failure)
    }
}

impl From<BackendVerdict> for &'static str {
    fn from(verdict: BackendVerdict) -> Self {
        match verdict {
            BackendVerdict::Ok => "ok",
            BackendVerdict::Unknown => "unknown",
            BackendVerdict::AtRisk => "at-risk",
            BackendVerdict::Failing => "failing",
        }
    }
}

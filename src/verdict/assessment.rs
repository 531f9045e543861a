//! The verdict on one pod with its evidence: what every report and export is made from.

use std::sync::Arc;

use jiff::Timestamp;

use super::evidence::{CodeCounts, Durations, ProberSeries, Series};
use super::history::Period;
use super::judgement::{Divergence, Fault, Identity, UnknownReason, Verdict};
use super::situation::Situation;
use super::{Caveat, SourceState};
use crate::lb::evidence::{PodTraffic, SeenCheck};
use crate::lb::{Description, Rule};
use crate::model::observation::{Outcome, PodName, Recognition, RequestPath};
use crate::model::probers::{Prober, Role};
use crate::model::stages::Severity;
use crate::model::symptom::Symptom;

/// Its times are `None` where the evidence has only an order.
#[derive(Debug, Clone)]
pub struct Assessment {
    pub name: PodName,
    pub workload: Option<Arc<str>>,
    pub verdict: Verdict,
    /// Set if the verdict is unknown.
    pub reason: Option<UnknownReason>,
    /// Sorted. They are the kubelet's current paths if `paths_are_assumed`.
    pub readiness_paths: Vec<RequestPath>,
    pub paths_are_assumed: bool,
    pub source: SourceState,
    pub caveats: Vec<Caveat>,
    pub checks: Vec<CheckRow>,
    /// The worst first.
    pub findings: Vec<PodFinding>,
    pub resolved: Vec<Resolved>,
    pub probers: Vec<ProberRow>,
    pub timeline: Vec<Period>,
    /// The moment that was judged.
    pub at: Option<Timestamp>,
}

#[derive(Debug, Clone)]
pub struct CheckRow {
    pub prober: &'static Prober,
    pub path: Option<RequestPath>,
    pub status: Option<u16>,
    pub passing: Option<bool>,
    pub count: u64,
    pub container: Option<Arc<str>>,
    pub port: Option<u16>,
    pub evidence: Recognition,
    /// Whether the verdict rests on it.
    pub current: bool,
    pub last_seen: Option<Timestamp>,
    pub method: Option<http::Method>,
    pub outcome: Outcome,
    /// `None` while it is counted under the path `other`.
    pub codes: Option<CodeCounts>,
}

/// What is counted for a checker as a whole.
#[derive(Debug, Clone)]
pub struct ProberRow {
    pub prober: &'static Prober,
    pub other_paths: CodeCounts,
    pub dropped_series: u64,
    pub durations: Durations,
}

/// A finding, and the check that it is about.
#[derive(Debug, Clone, PartialEq)]
pub struct PodFinding {
    pub rule: &'static Rule,
    pub severity: Severity,
    pub symptom: Symptom,
    pub since: Option<Timestamp>,
}

impl PodFinding {
    pub(super) fn new(fault: &Fault<'_>, situation: &Situation<'_>) -> Self {
        let symptom = Symptom {
            criteria: situation.config.criteria_of(fault.prober),
            path: fault.lb_path().cloned(),
            port: fault.check.and_then(|check| check.endpoint.port),
            readiness_paths: situation.readiness_paths.iter().copied().cloned().collect(),
            sign: fault.sign.clone(),
        };
        Self { rule: fault.rule, severity: fault.severity, symptom, since: None }
    }

    pub fn describe(&self) -> Description {
        self.rule.describe(&self.symptom).unwrap_or_default()
    }

    /// Set if it makes the verdict `diverge`.
    pub fn divergence(&self) -> Option<Divergence> {
        Divergence::of(self.rule)
    }

    /// Whether both are the same fault of the same check, whatever their details.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }

    pub(super) fn is_of(&self, fault: &Fault<'_>) -> bool {
        self.identity() == fault.identity()
    }

    pub(super) fn identity(&self) -> Identity<'_> {
        (self.rule, self.symptom.checker(), self.symptom.path.as_ref())
    }
}

#[derive(Debug, Clone)]
pub struct Resolved {
    pub finding: PodFinding,
    pub last_seen: Option<Timestamp>,
    /// `None` too if the checks only stopped, so that nothing shows a fix.
    pub resolved_at: Option<Timestamp>,
}

impl Assessment {
    /// Sorts the worst first.
    pub fn urgency(&self) -> impl Ord + use<> {
        let severity = self.findings.first().map(|finding| finding.severity);
        std::cmp::Reverse((severity.filter(|&severity| severity > Severity::Info), self.verdict))
    }

    /// Whether its checks have ended because a rollout replaced it, so that it leaves no doubt.
    pub fn is_replaced(&self) -> bool {
        self.caveats.contains(&Caveat::Replaced)
    }

    /// What it adds to the evidence on a backend.
    pub fn traffic(&self) -> PodTraffic {
        let seen = |row: &CheckRow| SeenCheck {
            prober: row.prober,
            path: row.path.clone(),
            outcome: row.outcome,
            passing: row.passing,
            last_seen: row.last_seen,
        };
        PodTraffic {
            pod: self.name.clone(),
            checks: self.checks.iter().filter(|row| row.current).map(seen).collect(),
            symptoms: self.findings.iter().map(|finding| finding.symptom.clone()).collect(),
        }
    }

    /// Drops times that only stood for the order of the lines.
    pub fn forget_times(&mut self) {
        self.at = None;
        self.timeline.clear();
        self.checks.iter_mut().for_each(|check| check.last_seen = None);
        self.findings.iter_mut().for_each(|finding| finding.since = None);
        for resolved in &mut self.resolved {
            resolved.finding.since = None;
            resolved.last_seen = None;
            resolved.resolved_at = None;
        }
    }
}

/// The rows of every check: load balancers first, and the current before the rest.
pub(super) fn check_rows<'a>(situation: &Situation<'a>) -> Vec<CheckRow> {
    let groups = situation.series.groups().iter();
    let present = || situation.lb.iter().chain(&situation.kubelet);
    let row = |series: &'a Series| CheckRow {
        prober: series.prober,
        path: series.path.clone(),
        status: series.outcome.status(),
        passing: situation.end_of(series).passing(),
        count: series.count,
        container: series.endpoint.container.clone(),
        port: series.endpoint.port,
        evidence: series.evidence,
        current: present().any(|&other| std::ptr::eq(other, series)),
        last_seen: Some(series.last_seen),
        method: series.method.clone(),
        outcome: series.outcome,
        codes: series.codes.clone(),
    };
    let mut rows: Vec<_> =
        groups.flat_map(|group| group.distinct(situation.config.window)).map(row).collect();
    rows.sort_by_cached_key(|row| {
        let place = (row.path.clone(), row.container.clone(), row.port);
        (!row.current, row.prober.role == Role::Kubelet, row.prober.name, place)
    });
    rows
}

pub(super) fn prober_rows(situation: &Situation<'_>) -> Vec<ProberRow> {
    let row = |group: &ProberSeries| ProberRow {
        prober: group.prober,
        other_paths: group.other.clone(),
        dropped_series: group.dropped,
        durations: group.durations,
    };
    situation.series.groups().iter().map(row).collect()
}

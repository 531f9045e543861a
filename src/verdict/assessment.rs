//! The verdict on one pod with its evidence: what every report and export is made from.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::evidence::{CodeCounts, Durations, Lane, Series};
use super::history::Period;
use super::judge::Situation;
use super::judgement::{Divergence, Fault, UnknownReason, Verdict};
use crate::model::findings::{Finding, Severity};
use crate::model::observation::{Evidence, Outcome, PodName, RequestPath};
use crate::model::probers::{Prober, Role};

/// Its times are `None` where the evidence has only an order.
#[derive(Debug, Clone, Serialize)]
pub struct Assessment {
    #[serde(serialize_with = "as_text")]
    pub name: PodName,
    pub workload: Option<Arc<str>>,
    pub verdict: Verdict,
    #[serde(rename = "reason")]
    pub doubt: Option<UnknownReason>,
    /// The verdict in one sentence.
    pub summary: String,
    /// What was assumed, and what to try next.
    pub notes: Vec<String>,
    pub checks: Vec<CheckRow>,
    /// The worst first.
    pub findings: Vec<Diagnosis>,
    pub resolved: Vec<Resolved>,
    #[serde(skip)]
    pub probers: Vec<ProberRow>,
    #[serde(skip)]
    pub timeline: Vec<Period>,
    /// The moment that was judged.
    #[serde(skip)]
    pub at: Option<Timestamp>,
}

#[derive(Debug, Clone, Serialize)]
pub struct CheckRow {
    #[serde(serialize_with = "by_name")]
    pub prober: &'static Prober,
    pub path: Option<RequestPath>,
    pub status: Option<u16>,
    pub passing: Option<bool>,
    pub count: u64,
    pub container: Option<Arc<str>>,
    pub port: Option<u16>,
    pub evidence: Evidence,
    /// Whether the verdict rests on it.
    pub current: bool,
    pub last_seen: Option<Timestamp>,
    #[serde(skip)]
    pub method: Option<http::Method>,
    #[serde(skip)]
    pub outcome: Outcome,
    /// `None` while it is counted under the path `other`.
    #[serde(skip)]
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
#[derive(Debug, Clone, Serialize)]
pub struct Diagnosis {
    #[serde(flatten)]
    pub finding: Finding,
    #[serde(skip)]
    pub divergence: Option<Divergence>,
    #[serde(serialize_with = "by_name")]
    pub prober: &'static Prober,
    pub lb_path: Option<RequestPath>,
    /// The readiness paths, sorted and joined by commas.
    pub probe_path: Option<String>,
    pub since: Option<Timestamp>,
}

impl Diagnosis {
    /// Whether both are the same fault of the same check, whatever their wording.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        (self.finding.kind, self.prober, &self.lb_path)
            == (other.finding.kind, other.prober, &other.lb_path)
    }

    pub(super) fn is_of(&self, fault: &Fault<'_>) -> bool {
        (self.finding.kind, self.prober, self.lb_path.as_ref())
            == (fault.kind, fault.prober, fault.lb_path())
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Resolved {
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
    pub last_seen: Option<Timestamp>,
    /// `None` too if the checks only stopped, so that nothing shows a fix.
    pub resolved_at: Option<Timestamp>,
}

impl Assessment {
    /// Sorts the worst first.
    pub fn urgency(&self) -> impl Ord + use<> {
        let severity = self.findings.first().map(|diagnosis| diagnosis.finding.severity);
        std::cmp::Reverse((severity.filter(|&severity| severity > Severity::Info), self.verdict))
    }

    /// Drops times that only stood for the order of the lines.
    pub fn forget_times(&mut self) {
        self.at = None;
        self.timeline.clear();
        self.checks.iter_mut().for_each(|check| check.last_seen = None);
        self.findings.iter_mut().for_each(|diagnosis| diagnosis.since = None);
        for resolved in &mut self.resolved {
            (resolved.diagnosis.since, resolved.last_seen, resolved.resolved_at) =
                (None, None, None);
        }
    }
}

/// The rows of every check: load balancers first, and the current before the rest.
pub(super) fn check_rows(situation: &Situation<'_>) -> Vec<CheckRow> {
    let lanes = situation.sightings.lanes().iter();
    let present = || situation.lb.iter().chain(&situation.kubelet);
    let row = |series: &Series| CheckRow {
        prober: series.prober,
        path: series.path.clone(),
        status: series.outcome.status(),
        passing: series.passing(),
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
        lanes.flat_map(|lane| lane.distinct(situation.rules.window)).map(row).collect();
    rows.sort_by_cached_key(|row| {
        let place = (row.path.clone(), row.container.clone(), row.port);
        (!row.current, row.prober.role == Role::Kubelet, row.prober.name, place)
    });
    rows
}

pub(super) fn prober_rows(situation: &Situation<'_>) -> Vec<ProberRow> {
    let row = |lane: &Lane| ProberRow {
        prober: lane.prober,
        other_paths: lane.other.clone(),
        dropped_series: lane.dropped,
        durations: lane.durations,
    };
    situation.sightings.lanes().iter().map(row).collect()
}

fn by_name<S: Serializer>(prober: &Prober, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(prober.name)
}

fn as_text<S: Serializer>(name: &PodName, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(name)
}

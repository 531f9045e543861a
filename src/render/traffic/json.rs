//! The JSON form of an assessment, as `--format json` and `/status` give it.

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::{finding_text, notes, probe_path, summary};
use crate::model::observation::{Recognition, RequestPath};
use crate::model::symptom::Symptom;
use crate::render::FindingText;
use crate::render::lb_log::LoggedBackend;
use crate::verdict::{Assessment, CheckRow, PodFinding, Resolved, UnknownReason, Verdict};

#[derive(Debug, Serialize)]
pub struct Json<'a> {
    pub targets: &'a [Assessment],
    /// Those of a load balancer's own log.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub backends: &'a [LoggedBackend],
}

/// The words are written only when someone asks for them.
impl Serialize for Assessment {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let target = TargetJson {
            name: self.name.to_string(),
            workload: self.workload.as_deref(),
            verdict: self.verdict,
            reason: self.reason,
            summary: summary(self),
            notes: notes(self),
            checks: self.checks.iter().map(CheckJson::new).collect(),
            findings: self.findings.iter().map(|one| FindingJson::new(self, one)).collect(),
            resolved: self.resolved.iter().map(|one| ResolvedJson::new(self, one)).collect(),
        };
        target.serialize(serializer)
    }
}

#[derive(Serialize)]
struct TargetJson<'a> {
    name: String,
    workload: Option<&'a str>,
    verdict: Verdict,
    reason: Option<UnknownReason>,
    summary: String,
    notes: Vec<String>,
    checks: Vec<CheckJson<'a>>,
    findings: Vec<FindingJson<'a>>,
    resolved: Vec<ResolvedJson<'a>>,
}

#[derive(Serialize)]
struct CheckJson<'a> {
    prober: &'static str,
    path: Option<&'a RequestPath>,
    status: Option<u16>,
    passing: Option<bool>,
    count: u64,
    container: Option<&'a str>,
    port: Option<u16>,
    evidence: Recognition,
    current: bool,
    last_seen: Option<Timestamp>,
}

impl<'a> CheckJson<'a> {
    fn new(row: &'a CheckRow) -> Self {
        Self {
            prober: row.prober.name,
            path: row.path.as_ref(),
            status: row.status,
            passing: row.passing,
            count: row.count,
            container: row.container.as_deref(),
            port: row.port,
            evidence: row.evidence,
            current: row.current,
            last_seen: row.last_seen,
        }
    }
}

#[derive(Serialize)]
struct FindingJson<'a> {
    #[serde(flatten)]
    finding: FindingText,
    symptom: &'a Symptom,
    prober: &'static str,
    lb_path: Option<&'a RequestPath>,
    probe_path: Option<String>,
    since: Option<Timestamp>,
}

impl<'a> FindingJson<'a> {
    fn new(pod: &Assessment, finding: &'a PodFinding) -> Self {
        Self {
            finding: finding_text(pod, finding),
            symptom: &finding.symptom,
            prober: finding.symptom.checker().name,
            lb_path: finding.symptom.path.as_ref(),
            probe_path: probe_path(finding),
            since: finding.since,
        }
    }
}

#[derive(Serialize)]
struct ResolvedJson<'a> {
    #[serde(flatten)]
    finding: FindingJson<'a>,
    last_seen: Option<Timestamp>,
    resolved_at: Option<Timestamp>,
}

impl<'a> ResolvedJson<'a> {
    fn new(pod: &Assessment, resolved: &'a Resolved) -> Self {
        Self {
            finding: FindingJson::new(pod, &resolved.finding),
            last_seen: resolved.last_seen,
            resolved_at: resolved.resolved_at,
        }
    }
}

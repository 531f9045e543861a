//! What an agent says of one pod, as evidence on its backend.

use serde::{Deserialize, Deserializer};

use crate::lb::evidence::{PodTraffic, SeenCheck};
use crate::model::observation::{Outcome, PassCriteria, PodName, RequestPath};
use crate::model::probers;
use crate::model::stages::Severity;
use crate::model::symptom::{Sign, Symptom};

/// Of one pod's checks and findings, only this many are read.
const MAX_ROWS: usize = 32;

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct AgentReport {
    pub(super) name: String,
    checks: Vec<AgentCheck>,
    findings: Vec<AgentFinding>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
struct AgentCheck {
    prober: String,
    path: Option<RequestPath>,
    status: Option<u16>,
    passing: Option<bool>,
    current: bool,
}

/// Its text is untrusted.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct AgentFinding {
    pub code: String,
    severity: Severity,
    pub message: String,
    /// An agent of another version may send none, or one that this version cannot read.
    #[serde(default, deserialize_with = "if_readable")]
    symptom: Option<Symptom>,
}

fn if_readable<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Symptom>, D::Error> {
    Ok(serde_json::from_value(serde_json::Value::deserialize(source)?).ok())
}

impl AgentReport {
    /// An agent knows only a checker's default. `criteria` are those of the backend's own check.
    pub fn traffic(&self, pod: PodName, criteria: &PassCriteria) -> PodTraffic {
        let is_accepted =
            |prober, outcome| prober == criteria.prober && criteria.passes(outcome) == Some(true);
        let symptoms =
            self.findings.iter().filter_map(|finding| finding.symptom.clone()).take(MAX_ROWS);
        let symptoms = Vec::from_iter(symptoms.filter(|it| !matches!(&it.sign, Sign::BadAnswer(bad) if is_accepted(it.checker(), bad.outcome))));

        let seen = |check: &AgentCheck| {
            let prober = probers::named(&check.prober)?;
            let mut on_path =
                symptoms.iter().filter(|it| it.checker() == prober && it.path == check.path);
            let outcome = check
                .status
                .map(Outcome::Status)
                .or_else(|| on_path.find_map(|it| it.sign.outcome()))?;
            let is_regraded = prober.passes(outcome) == Some(false) && is_accepted(prober, outcome);
            let passing = if is_regraded { Some(true) } else { check.passing };
            Some(SeenCheck { prober, path: check.path.clone(), outcome, passing, last_seen: None })
        };
        let checks = self
            .checks
            .iter()
            .filter(|check| check.current)
            .take(MAX_ROWS)
            .filter_map(seen)
            .collect();
        PodTraffic { pod, checks, symptoms }
    }

    /// The faults that come only as prose, and so can only be quoted.
    pub fn unread_faults(&self) -> impl Iterator<Item = &AgentFinding> {
        self.findings
            .iter()
            .filter(|it| it.severity > Severity::Info && it.symptom.is_none())
            .take(MAX_ROWS)
    }
}

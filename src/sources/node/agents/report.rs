//! What an agent says of one pod, as evidence on its backend.

use serde::{Deserialize, Deserializer};

use crate::lb::evidence::{PodTraffic, SeenCheck};
use crate::model::observation::{Outcome, PassCriteria, PodName, RequestPath};
use crate::model::probers;
use crate::model::stages::Severity;
use crate::model::symptom::{Sign, Symptom};

/// Of one pod's checks and findings, only this many are kept. The worst findings come first.
const MAX_CHECKS: usize = 16;
const MAX_FINDINGS: usize = 6;
const MAX_TEXT_BYTES: usize = 320;
/// As JSON. A real one takes a few hundred.
const MAX_SYMPTOM_BYTES: usize = 2048;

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
    let json = serde_json::Value::deserialize(source)?;
    let is_small = json.to_string().len() <= MAX_SYMPTOM_BYTES;
    Ok(is_small.then(|| serde_json::from_value(json).ok()).flatten())
}

fn cut(text: &mut String) {
    text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
    text.shrink_to_fit();
}

impl AgentReport {
    /// Only what is read of it, at a size that its sender cannot choose.
    pub(super) fn pared(mut self) -> Self {
        cut(&mut self.name);
        self.checks.retain(|check| check.current && probers::named(&check.prober).is_some());
        self.checks.truncate(MAX_CHECKS);
        self.checks.shrink_to_fit();
        self.findings.truncate(MAX_FINDINGS);
        self.findings.shrink_to_fit();
        for finding in &mut self.findings {
            if finding.symptom.is_some() {
                finding.message.clear();
            }
            cut(&mut finding.code);
            cut(&mut finding.message);
        }
        self
    }

    pub fn has_findings(&self) -> bool {
        !self.findings.is_empty()
    }

    /// An agent knows only a checker's default. `criteria` are those of the backend's own check.
    pub fn traffic(&self, pod: PodName, criteria: &PassCriteria) -> PodTraffic {
        let is_accepted =
            |prober, outcome| prober == criteria.prober && criteria.passes(outcome) == Some(true);
        let symptoms = self.findings.iter().filter_map(|finding| finding.symptom.clone());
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
        let checks = self.checks.iter().filter_map(seen).collect();
        PodTraffic { pod, checks, symptoms }
    }

    /// The faults that come only as prose, and so can only be quoted.
    pub fn unread_faults(&self) -> impl Iterator<Item = &AgentFinding> {
        self.findings.iter().filter(|it| it.severity > Severity::Info && it.symptom.is_none())
    }
}

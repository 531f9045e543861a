//! What an agent says of one pod, turned back into an assessment.
//!
//! `/status` has each check's latest answer, but gives causes only as prose. So the checks are
//! judged again here, and only the findings that the agent also reports are kept.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use crate::model::observation::{
    Endpoint, Observation, Outcome, PodName, Recognition, RequestPath, Sender, Vantage,
};
use crate::model::probers::Probers;
use crate::verdict::{Assessment, PodFacts, Tracker, VerdictConfig};

const MAX_CHECKS: usize = 32;

/// Each check's latest answer is judged as if it had come this often, this far apart. Whether it
/// has really lasted is for the agent to say, by its findings.
const REPEATS: i32 = 12;
const REPEAT_INTERVAL: SignedDuration = SignedDuration::from_secs(10);

#[derive(Debug, Clone, Deserialize)]
pub struct AgentReport {
    pub(super) name: String,
    checks: Vec<AgentCheck>,
    pub findings: Vec<AgentFinding>,
}

#[derive(Debug, Clone, Deserialize)]
struct AgentCheck {
    prober: String,
    path: Option<String>,
    status: Option<u16>,
    passing: Option<bool>,
    container: Option<Arc<str>>,
    port: Option<u16>,
    evidence: String,
    current: bool,
}

/// Its text is untrusted.
#[derive(Debug, Clone, Deserialize)]
pub struct AgentFinding {
    pub code: String,
    pub severity: String,
    pub message: String,
}

impl AgentReport {
    /// `None` if the agent has seen no check with a status.
    pub fn assess(&self, pod: PodName, facts: PodFacts, now: Timestamp) -> Option<Assessment> {
        let probers = Probers::new(&[]);
        let current = self.checks.iter().filter(|check| check.current).take(MAX_CHECKS);
        let checks: Vec<_> =
            current.filter_map(|check| self.observation(check, &probers)).collect();
        if checks.is_empty() {
            return None;
        }
        let mut tracker = Tracker::new(pod, Arc::new(VerdictConfig::default()));
        tracker.pod = facts;
        for age in (0..REPEATS).rev() {
            let at = now.checked_sub(REPEAT_INTERVAL * age).ok();
            for (sender, observation) in &checks {
                tracker.record(*sender, observation.clone(), at);
            }
        }
        let mut assessment = tracker.conclude(None);
        assessment.forget_times();
        assessment.findings.retain(|diagnosis| {
            self.findings.iter().any(|finding| {
                finding.code == diagnosis.kind.code
                    && finding.severity == diagnosis.severity.to_string()
            })
        });
        Some(assessment)
    }

    fn observation(&self, check: &AgentCheck, probers: &Probers) -> Option<(Sender, Observation)> {
        // Without a finding, the failure has not lasted, and must not be repeated as if it had.
        let is_lone_failure = check.passing == Some(false) && self.findings.is_empty();
        if is_lone_failure {
            return None;
        }
        let prober = probers.iter().find(|prober| prober.name == check.prober)?;
        let evidence = match check.evidence.as_str() {
            "user-agent" => Recognition::UserAgent,
            "address" => Recognition::Address,
            "readiness-path" => Recognition::ReadinessPath,
            _ => Recognition::Rhythm,
        };
        let observation = Observation {
            path: check.path.as_deref().map(RequestPath::new),
            endpoint: Endpoint { container: check.container.clone(), port: check.port },
            ..Observation::new(Vantage::Log, Outcome::Status(check.status?))
        };
        Some((Sender { prober, evidence }, observation))
    }
}

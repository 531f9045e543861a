//! Reads what the agent or sidecar beside a pod has seen of its checks, from its `/status`.
//!
//! That JSON is a released interface, so an agent of another version can be read too. It has each
//! check's latest answer, but gives causes only as prose. So the checks are judged again here, and
//! only the findings that the agent also reports are kept.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use crate::k8s::Pod;
use crate::k8s::conventions::OWN_CONTAINER;
use crate::model::observation::{
    Endpoint, Observation, Outcome, PodName, Recognition, RequestPath, Sender, Vantage,
};
use crate::model::probers::Probers;
use crate::verdict::{Assessment, PodFacts, Tracker, VerdictConfig};

const TIMEOUT: Duration = Duration::from_secs(3);
/// A full node in trouble takes about half a mebibyte.
const MAX_STATUS_BYTES: usize = 4 * 1024 * 1024;
const MAX_CHECKS: usize = 32;

/// Each check's latest answer is judged as if it had come this often, this far apart. Whether it
/// has really lasted is for the agent to say, by its findings.
const REPEATS: i32 = 12;
const REPEAT_INTERVAL: SignedDuration = SignedDuration::from_secs(10);

#[derive(Debug, Clone, thiserror::Error)]
pub enum AgentError {
    #[error("it does not answer")]
    Unreachable,
    #[error("its answer is not the /status of probelens")]
    Unreadable,
}

#[derive(Debug, Deserialize)]
pub struct AgentStatus {
    targets: Vec<AgentReport>,
}

/// What an agent says of one pod.
#[derive(Debug, Clone, Deserialize)]
pub struct AgentReport {
    name: String,
    checks: Vec<Check>,
    pub findings: Vec<AgentFinding>,
}

#[derive(Debug, Clone, Deserialize)]
struct Check {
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

/// Where a pod of the DaemonSet, or a pod with a sidecar, serves its `/status`.
pub fn status_address(pod: &Pod) -> Option<SocketAddr> {
    let own = pod.spec.containers.iter().filter(|container| container.is_probelens);
    let port =
        own.flat_map(|container| &container.ports).find(|port| port.name == OWN_CONTAINER)?;
    Some(SocketAddr::new(*pod.status.addresses.first()?, port.number))
}

pub async fn read_status(address: SocketAddr) -> Result<AgentStatus, AgentError> {
    let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
    let body = async {
        let response = client.get(format!("http://{address}/status").parse().ok()?).await.ok()?;
        Limited::new(response.into_body(), MAX_STATUS_BYTES).collect().await.ok()
    };
    let body = tokio::time::timeout(TIMEOUT, body).await.ok().flatten();
    let body = body.ok_or(AgentError::Unreachable)?.to_bytes();
    serde_json::from_slice(&body).map_err(|_| AgentError::Unreadable)
}

impl AgentStatus {
    /// A sidecar may not know its own namespace.
    pub fn of_pod(&self, pod: &PodName) -> Option<&AgentReport> {
        let full_name = pod.to_string();
        self.targets.iter().find(|target| target.name == full_name || target.name == pod.pod())
    }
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

    fn observation(&self, check: &Check, probers: &Probers) -> Option<(Sender, Observation)> {
        // A failure that the agent makes nothing of was a lone one.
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

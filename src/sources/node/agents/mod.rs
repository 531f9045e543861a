//! Reads what the agent or sidecar beside a pod has seen of its checks, from its `/status`.
//!
//! That JSON is a released interface, so an agent of another version can be read too.

mod report;

use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty, LengthLimitError, Limited};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde::Deserialize;

pub use report::AgentReport;

use crate::k8s::Pod;
use crate::k8s::conventions::OWN_CONTAINER;
use crate::model::observation::PodName;

const TIMEOUT: Duration = Duration::from_secs(3);
/// A full node in trouble takes about half a mebibyte.
const MAX_NODE_BYTES: usize = 4 * 1024 * 1024;
/// A sidecar tells of one pod. Any tenant can put a server of their own in its place.
const MAX_SIDECAR_BYTES: usize = 128 * 1024;

/// A pod of the DaemonSet, or a sidecar.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Agent {
    pub address: SocketAddr,
    pub is_sidecar: bool,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum AgentError {
    #[error("it does not answer")]
    Unreachable,
    #[error("its answer is not the /status of probelens")]
    Unreadable,
    #[error("its /status is too large")]
    TooLarge,
}

#[derive(Debug, Deserialize)]
pub struct AgentStatus {
    /// In order of name, once it has been read.
    targets: Vec<AgentReport>,
}

/// Where a pod of the DaemonSet, or a pod with a sidecar, serves its `/status`.
pub fn status_address(pod: &Pod) -> Option<SocketAddr> {
    let own = pod.spec.containers.iter().filter(|container| container.is_probelens);
    let port =
        own.flat_map(|container| &container.ports).find(|port| port.name == OWN_CONTAINER)?;
    Some(SocketAddr::new(*pod.status.addresses.first()?, port.number))
}

pub async fn read_status(Agent { address, is_sidecar }: Agent) -> Result<AgentStatus, AgentError> {
    let client = Client::builder(TokioExecutor::new()).build_http::<Empty<Bytes>>();
    let limit = if is_sidecar { MAX_SIDECAR_BYTES } else { MAX_NODE_BYTES };
    let body = async {
        let response = client.get(format!("http://{address}/status").parse().ok()?).await.ok()?;
        Some(Limited::new(response.into_body(), limit).collect().await)
    };
    let body = match tokio::time::timeout(TIMEOUT, body).await.ok().flatten() {
        Some(Ok(body)) => body.to_bytes(),
        Some(Err(error)) if error.is::<LengthLimitError>() => return Err(AgentError::TooLarge),
        Some(Err(_)) | None => return Err(AgentError::Unreachable),
    };
    let status: AgentStatus = serde_json::from_slice(&body).map_err(|_| AgentError::Unreadable)?;
    let most = if is_sidecar { 1 } else { usize::MAX };
    let mut targets = Vec::from_iter(status.targets.into_iter().take(most).map(AgentReport::pared));
    targets.sort_by(|one, other| one.name.cmp(&other.name));
    targets.shrink_to_fit();
    Ok(AgentStatus { targets })
}

impl AgentStatus {
    /// A sidecar may not know its own namespace.
    pub fn of_pod(&self, pod: &PodName) -> Option<&AgentReport> {
        let named =
            |name: &str| self.targets.binary_search_by(|it| it.name.as_str().cmp(name)).ok();
        Some(&self.targets[named(&pod.to_string()).or_else(|| named(pod.pod()))?])
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &AgentReport> {
        let is_in = move |name: &str| name.split_once('/').is_none_or(|(own, _)| own == namespace);
        self.targets.iter().filter(move |target| is_in(&target.name))
    }
}

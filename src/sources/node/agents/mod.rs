//! Reads what the agent or sidecar beside a pod has seen of its checks, from its `/status`.
//!
//! That JSON is a released interface, so an agent of another version can be read too.

mod report;

use std::net::SocketAddr;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde::Deserialize;

pub use report::AgentReport;

use crate::k8s::Pod;
use crate::k8s::conventions::OWN_CONTAINER;
use crate::model::observation::PodName;

const TIMEOUT: Duration = Duration::from_secs(3);
/// A full node in trouble takes about half a mebibyte.
const MAX_STATUS_BYTES: usize = 4 * 1024 * 1024;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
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

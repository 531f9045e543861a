//! What one pod is to be asked.

use std::net::IpAddr;
use std::time::Duration;

use super::{Question, Variation};
use crate::model::protocol::Protocol;

/// Under a shorter wait, a slow answer could not be told from none.
const MIN_WAIT: Duration = Duration::from_secs(4);
const MAX_WAIT: Duration = Duration::from_secs(30);

/// All that is known of one pod's checks before it is asked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Inquiry {
    /// The caller's name for the backend that the pod serves.
    pub backend: String,
    pub namespace: String,
    pub pod: String,
    pub address: IpAddr,
    /// Whether the kubelet says that the pod's containers pass their probes.
    pub is_ready: bool,
    /// Whether the pod's readiness gate shows that it once passed this very check.
    pub has_passed_gate: bool,
    /// What the load balancer is predicted to ask.
    pub check: Question,
    /// What the kubelet asks, if the readiness probe is a request.
    pub probe: Option<Question>,
    /// What the check would ask after the fix that the objects alone suggest.
    pub proposal: Option<Question>,
    /// What the check that exists asks, where the cloud has told.
    pub live_check: Option<Question>,
    /// The pod's other ports that are known to serve HTTP.
    pub other_ports: Vec<u16>,
    /// The names under which users reach the backend.
    pub host_names: Vec<String>,
    /// Whether an older check may still ask for `/`.
    pub may_be_stale: bool,
    /// Whether a manifest can give the check a `Host`.
    pub can_set_host: bool,
    /// Whether a manifest can make it a gRPC check.
    pub can_use_grpc: bool,
    /// The check and the probe are awaited for their timeout, but within these two bounds.
    pub min_wait: Duration,
    pub max_wait: Duration,
}

impl Inquiry {
    pub fn new(address: IpAddr, check: Question) -> Self {
        Self {
            backend: String::new(),
            namespace: String::new(),
            pod: String::new(),
            address,
            is_ready: false,
            has_passed_gate: false,
            check,
            probe: None,
            proposal: None,
            live_check: None,
            other_ports: Vec::new(),
            host_names: Vec::new(),
            may_be_stale: false,
            can_set_host: false,
            can_use_grpc: false,
            min_wait: MIN_WAIT,
            max_wait: MAX_WAIT,
        }
    }

    /// Whether a manifest can make this change to the check.
    pub fn can_make(&self, change: &Variation) -> bool {
        match change {
            Variation::Header(_) => false,
            Variation::Host(_) => self.can_set_host,
            Variation::Protocol(Protocol::Grpc) => self.can_use_grpc,
            _ => true,
        }
    }
}

//! What the pods of a backend are to be asked.

use std::net::IpAddr;
use std::time::Duration;

use super::Variation;
use crate::model::protocol::Protocol;
use crate::model::requests::Request;

/// Under a shorter wait, a slow answer could not be told from none.
const MIN_WAIT: Duration = Duration::from_secs(4);
const MAX_WAIT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AskedPod {
    pub namespace: String,
    pub name: String,
    pub address: IpAddr,
    /// Whether the kubelet says that the pod's containers pass their probes.
    pub is_ready: bool,
}

/// All that is known of the checks before a pod is asked. Replicas share one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RequestPlan {
    /// What the load balancer is predicted to ask.
    pub check: Request,
    /// What the kubelet asks, if the readiness probe is a request.
    pub probe: Option<Request>,
    /// What the load balancer passes on for a user.
    pub traffic: Option<Request>,
    /// What the check that exists asks, where the cloud has told.
    pub live_check: Option<Request>,
    /// The pod's other ports that are known to serve HTTP.
    pub other_ports: Vec<u16>,
    /// The ports that nothing else shows to be open at the pod's own address.
    pub unproven_ports: Vec<u16>,
    /// The names under which users reach the backend.
    pub host_names: Vec<String>,
    /// The path under which a route sends requests here, unless that is `/`. It ends in no slash.
    pub prefix: Option<String>,
    /// Whether an older check may still ask for `/`.
    pub may_be_stale: bool,
    pub abilities: Abilities,
    /// The check and the probe are awaited for their timeout, but within these two bounds.
    pub min_wait: Duration,
    pub max_wait: Duration,
}

/// What a manifest can make a load balancer's check do, beyond its path, port and timing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Abilities {
    pub host: bool,
    pub grpc: bool,
    pub tcp: bool,
    /// Whether it can be told which statuses pass.
    pub statuses: bool,
}

impl RequestPlan {
    pub fn new(check: Request) -> Self {
        Self {
            check,
            probe: None,
            traffic: None,
            live_check: None,
            other_ports: Vec::new(),
            unproven_ports: Vec::new(),
            host_names: Vec::new(),
            prefix: None,
            may_be_stale: false,
            abilities: Abilities::default(),
            min_wait: MIN_WAIT,
            max_wait: MAX_WAIT,
        }
    }

    /// Whether a manifest can make this change to the check.
    pub fn can_make(&self, change: &Variation) -> bool {
        match change {
            Variation::Header(_) => false,
            Variation::Host(_) => self.abilities.host,
            Variation::Protocol(Protocol::Grpc) => self.abilities.grpc,
            Variation::Protocol(Protocol::Tcp) => self.abilities.tcp,
            Variation::Accept(_) => self.abilities.statuses,
            _ => true,
        }
    }

    /// How long to wait for a checker that has this timeout.
    pub(super) fn wait_for(&self, timeout: Duration) -> Duration {
        timeout.max(self.min_wait).min(self.max_wait)
    }
}

impl Abilities {
    pub const NONE: Self = Self { host: false, grpc: false, tcp: false, statuses: false };
}

impl AskedPod {
    /// An app that is known only by its address.
    pub fn at(address: IpAddr) -> Self {
        Self { namespace: String::new(), name: String::new(), address, is_ready: false }
    }
}

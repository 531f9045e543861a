//! What Google Cloud says of a backend: its live check, its endpoints' health, and the firewall.
//!
//! `clients::google` fills these types in, and `check` judges them. Whatever could not be read is
//! a [`CloudGap`], so that a narrower answer can name what it lacks.

pub mod firewall;
mod obstruction;

use std::net::IpAddr;

use crate::lb::evidence::{LiveCheck, LiveEndpoint, LiveState};
use firewall::Firewall;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CloudState {
    pub services: Vec<BackendService>,
    /// One for each node pool that has an endpoint.
    pub firewalls: Vec<Firewall>,
    pub gaps: Vec<CloudGap>,
    /// Whether every backend service was listed, so that one that is absent does not exist.
    pub is_list_complete: bool,
}

impl CloudState {
    /// What the rules read of one backend service, in the form that every cloud shares.
    pub fn live_state(&self, service: &BackendService) -> LiveState {
        let endpoint =
            |it: &BackendEndpoint| LiveEndpoint { address: it.address, is_healthy: it.is_healthy };
        LiveState {
            name: service.name.clone(),
            is_regional: service.region.is_some(),
            endpoints: service
                .endpoints
                .as_ref()
                .map(|endpoints| endpoints.iter().map(endpoint).collect()),
            obstructions: obstruction::all(service, &self.firewalls),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BackendService {
    pub name: String,
    pub project: String,
    /// `None` if it is global.
    pub region: Option<String>,
    /// Users' requests come from its region's proxy-only subnet.
    pub has_own_proxies: bool,
    /// The names of its network endpoint groups or instance groups.
    pub groups: Vec<String>,
    pub check: Option<LiveCheck>,
    /// `None` if the health of some group could not be read.
    pub endpoints: Option<Vec<BackendEndpoint>>,
}

impl BackendService {
    /// How many endpoints are known to be healthy, or with `false` known to be unhealthy.
    pub fn count(&self, is_healthy: bool) -> usize {
        let endpoints = self.endpoints.iter().flatten();
        endpoints.filter(|endpoint| endpoint.is_healthy == Some(is_healthy)).count()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BackendEndpoint {
    pub address: Option<IpAddr>,
    /// The serving port, which is not always the checked one.
    pub port: Option<u16>,
    pub instance: Option<Instance>,
    /// `None` for any state but HEALTHY and UNHEALTHY.
    pub is_healthy: Option<bool>,
}

/// A node's virtual machine.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Instance {
    pub project: String,
    pub zone: String,
    pub name: String,
}

impl Instance {
    /// The nodes of one pool in one zone differ only in the last part of their names.
    pub fn is_in_pool_of(&self, other: &Self) -> bool {
        (&self.project, &self.zone, self.pool()) == (&other.project, &other.zone, other.pool())
    }

    /// The names of GKE's nodes start with `gke-`, or on Autopilot with `gk3-`. Any other machine
    /// counts as a pool of its own.
    fn pool(&self) -> &str {
        match self.name.rsplit_once('-') {
            Some((pool, _)) if self.name.starts_with("gk") => pool,
            _ => &self.name,
        }
    }
}

/// Something that could not be read.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CloudGap {
    pub subject: CloudPart,
    pub error: CloudError,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CloudPart {
    Everything,
    BackendServices,
    LiveCheck,
    EndpointHealth,
    Firewall,
}

/// No variant holds the token.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CloudError {
    #[error("gcloud gave no access token: {0}")]
    NoToken(String),
    #[error("the project is not known, because no Node or ServiceNetworkEndpointGroup names it")]
    NoProject,
    #[error("Google does not accept gcloud's token. Run `gcloud auth login`")]
    Unauthenticated,
    #[error(
        "your account lacks the permission {permission} in project {project}. \
         roles/compute.viewer has it"
    )]
    MissingPermission { permission: String, project: String },
    #[error(
        "the network is a Shared VPC, and your account lacks the permission {permission} in its \
         host project {project}"
    )]
    SharedVpc { permission: String, project: String },
    #[error("the Compute Engine API is disabled in project {project}")]
    ApiDisabled { project: String },
    #[error("project {project} has reached the API's rate limit. Try again in a minute")]
    RateLimited { project: String },
    #[error("Google could not reach {0}")]
    PartlyListed(String),
    #[error("there are more than {0}, and the rest were left out")]
    TooMany(String),
    #[error("{message} (status {status})")]
    Refused { status: u16, message: String },
    #[error("Google's API cannot be reached: {0}")]
    Unreachable(String),
    #[error("Google's answer cannot be read: {0}")]
    Unreadable(String),
}

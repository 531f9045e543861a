//! The stages that a request passes on its way to a backend, and how each can stand.

use std::fmt;

use serde::Serialize;

/// In the order in which a request depends on them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    /// Will the controller build it?
    Config,
    /// Does the Service lead to Ready pods, at a port where they listen?
    Pods,
    /// May both the checker and users' requests reach them?
    Network,
    /// Does each pod pass the check that is really sent?
    HealthCheck,
    /// Does the serving port answer in the load balancer's protocol, for the route's host?
    Traffic,
    /// Do the keep-alive and the timeouts fit?
    Connections,
    /// Do pods outlast the load balancer's use of them?
    Rollout,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    /// Evidence shows that it holds.
    Ok,
    AtRisk,
    Failing,
    /// It is needed, and the evidence could not be had or conflicts.
    Unknown,
    /// This kind of input cannot show it, as files cannot show what a path answers.
    NotChecked,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

impl Stage {
    pub fn label(self) -> &'static str {
        match self {
            Self::Config => "config",
            Self::Pods => "pods",
            Self::Network => "network",
            Self::HealthCheck => "health check",
            Self::Traffic => "traffic",
            Self::Connections => "connections",
            Self::Rollout => "rollout",
        }
    }
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

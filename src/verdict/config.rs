//! What the verdict is told, beside the traffic.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::lb::Rule;
use crate::model::observation::{PassCriteria, RequestPath};
use crate::model::probers::{Prober, Provider};

/// The user's settings, the same for every pod.
#[derive(Debug, Clone)]
pub struct VerdictConfig {
    /// Overrides the pod's spec. Empty if not given.
    pub readiness_paths: Vec<RequestPath>,
    pub expect_lb: bool,
    /// The user's cloud, if it is known.
    pub provider: Option<Provider>,
    /// The rules of the checks whose settings are known. Any other has its checker's default.
    pub criteria: Vec<PassCriteria>,
    /// How long a path stays current while its rhythm is unknown.
    pub window: SignedDuration,
    /// How long the kubelet must be seen alone before a check that never came is missed.
    pub first_check_within: SignedDuration,
    pub ignored: Vec<&'static Rule>,
}

impl Default for VerdictConfig {
    fn default() -> Self {
        Self {
            readiness_paths: Vec::new(),
            expect_lb: false,
            provider: None,
            criteria: Vec::new(),
            window: SignedDuration::from_mins(5),
            first_check_within: SignedDuration::from_secs(90),
            ignored: Vec::new(),
        }
    }
}

impl VerdictConfig {
    pub fn criteria_of(&self, prober: &'static Prober) -> PassCriteria {
        let configured = self.criteria.iter().find(|rule| rule.prober == prober);
        configured.cloned().unwrap_or_else(|| PassCriteria::default_of(prober))
    }
}

/// What is known of a pod from Kubernetes. The default is to know nothing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct PodFacts {
    pub workload: Option<Arc<str>>,
    /// The paths of its HTTP readiness probes. Empty if its spec is known and has none.
    pub readiness_paths: Option<Vec<RequestPath>>,
    pub readiness: Option<Readiness>,
    pub started: Option<Timestamp>,
    pub is_terminating: bool,
    /// A load balancer should be checking it.
    pub expects_lb: bool,
    /// The checker of that load balancer, where it is known. No other's check will do then.
    pub expected_prober: Option<&'static Prober>,
    /// The findings that its annotation accepts.
    pub ignored: Vec<&'static Rule>,
}

impl PodFacts {
    /// The load balancer to speak of where traffic names none.
    pub(super) fn load_balancer(&self, config: &VerdictConfig) -> &'static Prober {
        self.expected_prober.unwrap_or_else(|| config.provider.unwrap_or_default().prober())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Readiness {
    pub is_ready: bool,
    pub since: Timestamp,
}

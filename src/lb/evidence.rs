//! What is known of a backend from outside its Kubernetes objects. Sources fill it in.

use std::net::IpAddr;
use std::sync::Arc;

use jiff::Timestamp;

use super::Fix;
use crate::model::check::CheckFields;
use crate::model::lb_log::BackendLog;
use crate::model::observation::{Outcome, PodName, RequestPath};
use crate::model::probers::Prober;
use crate::model::requests::Transcript;
use crate::model::symptom::Symptom;

#[derive(Debug, Clone, Default)]
pub struct Evidence {
    /// The checks that really arrive, from logs, captures and agents.
    pub traffic: Vec<PodTraffic>,
    /// What its pods answered when probelens asked them.
    pub answers: Vec<Arc<Transcript>>,
    /// What the load balancer's own log says of it.
    pub lb_log: Option<Arc<BackendLog>>,
    pub live_check: Option<LiveCheck>,
    pub cloud: Option<LiveState>,
    /// When `watch` saw the check change, or the first pod become ready.
    pub changed_at: Option<Timestamp>,
    /// While fixed objects are judged, the path that the check had before.
    pub path_before_fix: Option<RequestPath>,
}

#[derive(Debug, Clone)]
pub struct PodTraffic {
    pub pod: PodName,
    /// Only those that are current, the kubelet's included.
    pub checks: Vec<SeenCheck>,
    pub symptoms: Vec<Symptom>,
}

/// One checker asking one pod for one path.
#[derive(Debug, Clone)]
pub struct SeenCheck {
    pub prober: &'static Prober,
    pub path: Option<RequestPath>,
    /// The latest.
    pub outcome: Outcome,
    pub passing: Option<bool>,
    pub last_seen: Option<Timestamp>,
}

/// A check as the cloud describes it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LiveCheck {
    pub name: String,
    pub fields: CheckFields,
}

/// What any cloud's API says of a backend now.
#[derive(Debug, Clone)]
pub struct LiveState {
    /// The cloud's name for the backend.
    pub name: String,
    pub is_regional: bool,
    /// `None` if their health could not be read.
    pub endpoints: Option<Vec<LiveEndpoint>>,
    /// Each way in which the firewall keeps checks out, or may.
    pub obstructions: Vec<Obstruction>,
}

#[derive(Debug, Clone)]
pub struct LiveEndpoint {
    pub address: Option<IpAddr>,
    /// `None` for any state but healthy and unhealthy.
    pub is_healthy: Option<bool>,
}

/// Only its own cloud can name a firewall rule, so it comes in words.
#[derive(Debug, Clone)]
pub struct Obstruction {
    /// False where a rule that could decide cannot be judged.
    pub is_certain: bool,
    pub message: String,
    pub fix: Fix,
}

impl Evidence {
    /// The checks by one checker that the traffic shows at present.
    pub fn checks_by(&self, prober: &'static Prober) -> impl Iterator<Item = &SeenCheck> {
        self.traffic.iter().flat_map(|pod| &pod.checks).filter(move |row| row.prober == prober)
    }
}

impl LiveState {
    /// How many endpoints are known to be healthy, or with `false` known to be unhealthy.
    pub fn count(&self, is_healthy: bool) -> usize {
        let endpoints = self.endpoints.iter().flatten();
        endpoints.filter(|endpoint| endpoint.is_healthy == Some(is_healthy)).count()
    }
}

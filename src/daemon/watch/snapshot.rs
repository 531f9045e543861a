//! What `watch` exports: plain data, with its words already written.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::{BackendVerdict, CheckerView};
use crate::check::{PodReport, StageReport};
use crate::daemon::SourceStatus;
use crate::k8s::{Name, Resource};
use crate::model::stages::Stage;
use crate::render::check::LbCheck;
use crate::render::{FindingText, FixText};

/// Everything that is exported, at one moment. This is the JSON of `/status`.
#[derive(Debug, Clone, Default, Serialize)]
pub struct ClusterSnapshot {
    /// The worst first.
    pub backends: Vec<Arc<BackendStatus>>,
    /// What could not be read or judged, as sentences.
    pub gaps: Vec<String>,
    pub sources: Vec<SourceStatus>,
    /// The cluster has not been read yet, so that there are no backends means nothing.
    pub is_loading: bool,
    /// While the API server is out of reach, the last contact with it. The verdicts are from then.
    pub stale_since: Option<Timestamp>,
}

/// One port of a Service behind one kind of load balancer.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct BackendStatus {
    pub namespace: String,
    pub service: String,
    pub port: String,
    pub controller: &'static str,
    pub workloads: Vec<String>,
    /// In kubectl's form, such as `ingress/web`.
    pub frontends: Vec<String>,
    pub verdict: BackendVerdict,
    /// The worst finding's code, or why the verdict is unknown. Empty if it is ok.
    pub reason: &'static str,
    /// The stage of the cause, or the first that is unknown.
    #[serde(skip)]
    pub stage: Option<Stage>,
    /// When `watch` first saw this verdict with this reason.
    pub since: Timestamp,
    /// The verdict in one sentence.
    pub summary: String,
    pub stages: Vec<StageReport>,
    pub lb_path: Option<String>,
    pub probe_path: Option<String>,
    pub lb_check: Option<LbCheck>,
    pub pods: Vec<PodReport>,
    #[serde(skip)]
    pub load_balancer: Vec<CheckerView>,
    #[serde(skip)]
    pub kubelet: Option<CheckerView>,
    /// What a user's request got, where the traffic stage has a fault.
    #[serde(skip)]
    pub user_request: Option<String>,
    /// The worst first, with those of its frontends.
    pub findings: Vec<FindingText>,
    /// The fixes of all its faults together, so that each object is changed once. For a verdict
    /// that is unknown, what would settle it.
    #[serde(skip)]
    pub fix: FixText,
    /// The fix has a part that only the user can fill in.
    #[serde(skip)]
    pub fix_has_placeholder: bool,
    #[serde(skip)]
    pub fix_is_verified: bool,
    pub notes: Vec<String>,
    /// Its frontends and its Service, which get its Events.
    #[serde(skip)]
    pub objects: Vec<ObjectRef>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ObjectRef {
    pub resource: &'static Resource,
    pub name: Name,
    pub uid: String,
}

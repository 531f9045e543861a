//! The result of judging a store, as data.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::UnknownCode;
use crate::k8s::{Event, Gap, Name, Object, Owner};
use crate::lb::{
    BackendId, Check, ControllerInfo, FrontendStatus, Health, Observed, Origin, Problem, Reported,
    TargetMode,
};
use crate::model::findings::traffic::LB_SILENT;
use crate::model::observation::RequestPath;
use crate::model::protocol::Protocol;
use crate::verdict::CheckRow;

#[derive(Debug, Clone, Default)]
pub struct Report {
    pub frontends: Vec<FrontendReport>,
    /// In order of Service and port.
    pub backends: Vec<BackendReport>,
    pub unclaimed: Vec<Unclaimed>,
    /// Recent warnings about the objects that were judged, the newest first.
    pub events: Vec<Event>,
    /// What the cluster did not let be read.
    pub gaps: Vec<Gap>,
    /// How many findings a flag or an annotation accepted.
    pub accepted: usize,
    /// How many findings a baseline set aside.
    pub in_baseline: usize,
    pub unknown_codes: BTreeSet<UnknownCode>,
}

#[derive(Debug, Clone)]
pub struct FrontendReport {
    /// Set where the input holds several sets of manifests that are deployed apart.
    pub folder: Option<Arc<str>>,
    pub object: Object,
    pub controller: &'static ControllerInfo,
    /// About the frontend as a whole, the worst first.
    pub problems: Vec<Problem>,
    pub status: FrontendStatus,
    /// Its controller has said in an Event that it cannot apply it.
    pub has_sync_error: bool,
    /// Its Gateways that were not seen, and are taken to be this controller's.
    pub assumed_gateways: Vec<Name>,
}

/// A frontend of a controller that is not modelled.
#[derive(Debug, Clone)]
pub struct Unclaimed {
    pub object: Object,
    /// Its own class, or for a route that of its Gateway. `None` if it has none.
    pub class: Option<String>,
}

#[derive(Debug, Clone)]
pub struct BackendReport {
    pub id: BackendId,
    /// Set where the input holds several sets of manifests that are deployed apart.
    pub folder: Option<Arc<str>>,
    pub controller: &'static ControllerInfo,
    /// Each once, in order of name.
    pub frontends: Vec<Object>,
    /// `None` if the Service is not there.
    pub service: Option<Object>,
    /// `None` if the controller would create none.
    pub check: Option<Check>,
    /// `None` if the Service or its port is not there.
    pub mode: Option<TargetMode>,
    /// The pod's port that checks arrive on, where it is known.
    pub checked_port: Option<u16>,
    pub readiness_probe: Option<ProbeSummary>,
    /// The paths of all of its pods' readiness probes.
    pub readiness_paths: BTreeSet<RequestPath>,
    /// What its pods belong to.
    pub workloads: BTreeSet<Owner>,
    /// The pods that get its traffic, oldest first.
    pub endpoints: Vec<Name>,
    pub pods: PodCounts,
    pub reported: Reported,
    pub observed: Observed,
    /// Whether the check passes, where that is known.
    pub passes: Option<bool>,
    /// Whether the checks must show in a log that shows the kubelet's probes.
    pub expects_checks_in_log: bool,
    /// The worst first.
    pub problems: Vec<Problem>,
}

#[derive(Debug, Clone)]
pub struct ProbeSummary {
    /// `httpGet`, `tcpSocket`, `grpc` or `exec`.
    pub action: &'static str,
    pub protocol: Option<Protocol>,
    pub path: Option<RequestPath>,
    pub port: Option<u16>,
    pub owner: Owner,
}

/// Of the pods that have run and are not gone.
#[derive(Debug, Clone, Default)]
pub struct PodCounts {
    pub running: usize,
    pub ready: usize,
    /// By the reason on the controller's readiness gate.
    pub at_gate: BTreeMap<String, usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&'static str")]
pub enum BackendVerdict {
    Ok,
    Unknown,
    AtRisk,
    Failing,
}

impl Report {
    /// The findings above `info` with their controllers, in the order in which their fixes apply.
    pub fn faults(&self) -> impl Iterator<Item = (&Problem, &'static ControllerInfo)> {
        let of_backends = self.backends.iter().map(|one| (&one.problems, one.controller));
        let of_frontends = self.frontends.iter().map(|one| (&one.problems, one.controller));
        of_backends.chain(of_frontends).flat_map(|(problems, controller)| {
            problems
                .iter()
                .filter(|problem| problem.is_fault())
                .map(move |problem| (problem, controller))
        })
    }

    pub fn has_faults(&self) -> bool {
        self.faults().next().is_some()
    }

    /// Whether the cluster refused to list Ingresses.
    pub fn lacks_ingresses(&self) -> bool {
        self.gaps.iter().any(|gap| gap.resource.kind == "Ingress")
    }
}

impl FrontendReport {
    pub fn has_fault(&self) -> bool {
        self.problems.iter().any(Problem::is_fault)
    }

    pub fn has_failing_default_backend(&self) -> bool {
        self.status
            .entries
            .iter()
            .any(|one| one.is_default_backend && one.health == Health::Unhealthy)
    }
}

impl BackendReport {
    pub fn verdict(&self) -> BackendVerdict {
        if self.passes == Some(false) || self.is_silent() {
            BackendVerdict::Failing
        } else if self.has_fault() {
            BackendVerdict::AtRisk
        } else if self.check.is_none()
            || self.is_check_unknown()
            || self.problems.iter().any(Problem::is_unsettled)
        {
            BackendVerdict::Unknown
        } else {
            BackendVerdict::Ok
        }
    }

    /// The names of its Service, its pods or its workloads, for that kind.
    pub fn destinations(&self, kind: &str) -> Vec<String> {
        match kind {
            "Service" => vec![self.id.service.name.clone()],
            "Pod" => self.endpoints.iter().map(|pod| pod.name.clone()).collect(),
            _ => self
                .workloads
                .iter()
                .filter(|owner| super::is_named_by(owner, kind))
                .map(|it| it.name.clone())
                .collect(),
        }
    }

    /// Whether the cloud calls any of its endpoints unhealthy.
    pub fn has_unhealthy_endpoints(&self) -> bool {
        self.observed.cloud.as_ref().is_some_and(|cloud| cloud.service.count(false) > 0)
    }

    pub fn has_fault(&self) -> bool {
        self.problems.iter().any(Problem::is_fault)
    }

    /// Whether its traffic shows that no check arrives.
    pub fn is_silent(&self) -> bool {
        self.problems.iter().any(|problem| *problem.kind() == LB_SILENT)
    }

    pub fn is_check_unknown(&self) -> bool {
        self.check.as_ref().is_some_and(|check| check.origin == Origin::Unknown)
    }

    pub fn seen_checks(&self) -> impl Iterator<Item = &CheckRow> {
        self.observed.checks_by(self.controller.prober)
    }
}

impl From<BackendVerdict> for &'static str {
    fn from(verdict: BackendVerdict) -> Self {
        match verdict {
            BackendVerdict::Ok => "ok",
            BackendVerdict::Unknown => "unknown",
            BackendVerdict::AtRisk => "at-risk",
            BackendVerdict::Failing => "failing",
        }
    }
}

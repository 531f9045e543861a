//! The result of judging a store, as data.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Serialize;

use super::{StageReport, UnknownCode};
use crate::k8s::{Event, Gap, Name, Object, Owner};
use crate::lb::RequestLog;
use crate::lb::evidence::{Evidence, SeenCheck};
use crate::lb::{
    BackendId, CheckResult, ControllerInfo, Finding, FrontendStatus, Health, Reported, Rule,
    TargetMode,
};
use crate::model::check::Check;
use crate::model::observation::RequestPath;
use crate::model::protocol::Protocol;
use crate::model::requests::{AskedPod, Request, RequestPlan};
use crate::model::stages::Stage;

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
    /// A log that the user gave shows too little to judge by.
    pub has_blank_log: bool,
}

#[derive(Debug, Clone)]
pub struct FrontendReport {
    /// Set where the input holds several sets of manifests that are deployed apart.
    pub folder: Option<Arc<str>>,
    pub object: Object,
    pub controller: &'static ControllerInfo,
    /// About the frontend as a whole, the worst first.
    pub findings: Vec<Finding>,
    pub status: FrontendStatus,
    /// Its controller has said in an Event that it cannot apply it.
    pub has_sync_error: bool,
    /// Its findings are told with those of a backend.
    pub has_backend: bool,
    /// Its Gateways that were not seen, and are taken to be this controller's.
    pub assumed_gateways: Vec<Name>,
}

/// A frontend of a controller that is not modelled.
#[derive(Debug, Clone)]
pub struct Unclaimed {
    pub object: Object,
    /// Its own class, or for a route that of its Gateway. `None` if it has none.
    pub class: Option<String>,
    /// Where the frontend itself is judged, the backends that are not.
    pub backends: Vec<String>,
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
    /// Those of them that have run, and any that only a log names.
    pub pods: Vec<PodReport>,
    pub reported: Reported,
    pub evidence: Evidence,
    /// What the evidence alone shows. [`Self::judge`] lays the findings over it.
    pub(super) stages: Vec<StageReport>,
    pub(super) is_from_cluster: bool,
    /// Its settings have changed since the load balancer last reported.
    pub(super) awaits_report: bool,
    /// The controller of one of its frontends has said in an Event that it cannot apply it.
    pub(super) has_sync_error: bool,
    /// What to ask its pods, those that matter most first. Empty once they have answered.
    pub(super) to_ask: Vec<(AskedPod, Arc<RequestPlan>)>,
    /// What the check would ask once the fixes are applied.
    pub(super) proposals: Vec<Request>,
    pub(super) traffic_protocol: Option<Protocol>,
    /// Its keep-alive matters, and no answer has shown it.
    pub(super) needs_idle_connection: bool,
    /// Set for a backend of a cluster, until that log has been given.
    pub request_log: Option<RequestLog>,
    /// The findings of the frontends whose first backend this is, so that one fault is one alert.
    pub frontend_findings: Vec<Finding>,
    /// Whether the check passes, where that is known.
    pub passes: Option<bool>,
    /// Whether the checks must show in a log that shows the kubelet's probes.
    pub expects_checks_in_log: bool,
    /// The worst first.
    pub findings: Vec<Finding>,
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

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct PodReport {
    pub name: String,
    pub node: Option<String>,
    pub zone: Option<String>,
    /// `None` where nothing shows whether it passes the check.
    pub passing: Option<bool>,
    /// `None` for a pod that only a log names.
    #[serde(skip)]
    pub is_ready: Option<bool>,
    #[serde(skip)]
    pub workload: Option<Arc<Owner>>,
    #[serde(skip)]
    pub results: Vec<CheckResult>,
}

impl Report {
    /// The findings above `info`, in the order in which their fixes apply.
    pub fn faults(&self) -> impl Iterator<Item = &Finding> {
        let of_backends = self.backends.iter().flat_map(|one| &one.findings);
        let of_frontends = self.frontends.iter().flat_map(|one| &one.findings);
        of_backends.chain(of_frontends).filter(|finding| finding.is_fault())
    }

    /// Joins the reports on the sets of a repository, each with the name of its folder.
    pub fn join(reports: impl IntoIterator<Item = (Option<Arc<str>>, Self)>) -> Self {
        let mut all = Self::default();
        for (folder, mut report) in reports {
            report.frontends.iter_mut().for_each(|one| one.folder.clone_from(&folder));
            report.backends.iter_mut().for_each(|one| one.folder.clone_from(&folder));
            all.frontends.extend(report.frontends);
            all.backends.extend(report.backends);
            all.unclaimed.extend(report.unclaimed);
            all.events.extend(report.events);
            all.gaps.extend(report.gaps);
            all.accepted += report.accepted;
            all.unknown_codes.extend(report.unknown_codes);
        }
        all
    }

    /// Tells each backend of its frontends' errors, and the first of them of their findings.
    pub(super) fn share_frontend_findings(&mut self) {
        let frontends = self
            .frontends
            .iter_mut()
            .map(|one| ((one.folder.clone(), one.object.to_string()), one));
        let mut frontends: HashMap<_, _> =
            frontends.filter(|(_, one)| one.has_sync_error || !one.findings.is_empty()).collect();
        frontends.values_mut().for_each(|frontend| frontend.has_backend = false);
        for backend in &mut self.backends {
            backend.frontend_findings.clear();
            for object in &backend.frontends {
                let Some(frontend) =
                    frontends.get_mut(&(backend.folder.clone(), object.to_string()))
                else {
                    continue;
                };
                backend.has_sync_error |= frontend.has_sync_error;
                if !std::mem::replace(&mut frontend.has_backend, true) {
                    backend.frontend_findings.extend_from_slice(&frontend.findings);
                }
            }
        }
    }

    /// The frontends whose faults no backend tells.
    pub fn lone_faulty_frontends(&self) -> impl Iterator<Item = &FrontendReport> {
        self.frontends.iter().filter(|frontend| frontend.has_fault() && !frontend.has_backend)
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
        self.findings.iter().any(Finding::is_fault)
    }

    pub fn has_failing_default_backend(&self) -> bool {
        self.status
            .entries
            .iter()
            .any(|one| one.is_default_backend && one.health == Health::Unhealthy)
    }
}

impl BackendReport {
    /// Its own findings and those that it carries for its frontends: the worst first, and then by
    /// stage.
    pub fn all_findings(&self) -> impl Iterator<Item = &Finding> {
        let mut findings = Vec::from_iter(self.frontend_findings.iter().chain(&self.findings));
        findings.sort_by_key(|finding| (Reverse(finding.severity), finding.stage));
        findings.into_iter()
    }

    /// Those above `info`. The first is the cause.
    pub fn faults(&self) -> impl Iterator<Item = &Finding> {
        self.all_findings().filter(|finding| finding.is_fault())
    }

    pub fn has_fault(&self) -> bool {
        self.frontend_findings.iter().chain(&self.findings).any(Finding::is_fault)
    }

    pub fn has(&self, rule: &Rule) -> bool {
        self.findings.iter().any(|finding| finding.rule == rule)
    }

    /// What the evidence alone shows of a stage.
    pub fn shown(&self, stage: Stage) -> Option<&StageReport> {
        self.stages.iter().find(|report| report.stage == stage)
    }

    pub fn running_pods(&self) -> usize {
        self.pods.iter().filter(|pod| pod.is_ready.is_some()).count()
    }

    pub fn ready_pods(&self) -> usize {
        self.pods.iter().filter(|pod| pod.is_ready == Some(true)).count()
    }

    pub fn seen_checks(&self) -> impl Iterator<Item = &SeenCheck> {
        self.evidence.checks_by(self.controller.prober)
    }
}

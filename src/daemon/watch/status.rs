//! Turns the report on a namespace into its backends' statuses, with what only time can show.
//!
//! `check` sees one moment. `watch` also sees a check change, which it gives to the rules as
//! evidence.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::judge::Remarks;
use super::{BackendStatus, ObjectRef};
use crate::check::{AllEvidence, BackendReport, BackendVerdict, Judgement, PodReport, Report};
use crate::k8s::Object;
use crate::k8s::resource::{FRONTENDS, SERVICES};
use crate::lb::{BackendId, CheckResult, ProbeUse};
use crate::model::check::{Check, Origin};
use crate::model::observation::{Outcome, PassCriteria};
use crate::model::stages::State;
use crate::model::text::printable;
use crate::render::check::{LbCheck, checkers};
use crate::render::watch as words;

/// Time alone can change a verdict, as when no pod has been ready for minutes. So a namespace in
/// which anything is unsettled is judged again this often.
const UNSETTLED_LIFETIME: SignedDuration = SignedDuration::from_secs(30);

#[derive(Debug)]
struct Tracked {
    status: Arc<BackendStatus>,
    check: Option<Check>,
    has_ready_pod: bool,
    /// When a backend in trouble last got a new check, or its first ready pod.
    changed_at: Option<Timestamp>,
}

#[derive(Debug, Default)]
pub struct NamespaceStatus {
    backends: BTreeMap<BackendId, Tracked>,
    judged_at: Timestamp,
    /// What is wrong with a frontend, and belongs to none of these backends.
    pub gaps: Vec<String>,
    /// How many of its frontends belong to a controller that is not modelled.
    pub unclaimed: usize,
}

impl NamespaceStatus {
    pub fn backends(&self) -> impl Iterator<Item = Arc<BackendStatus>> {
        self.backends.values().map(|tracked| tracked.status.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.backends.is_empty() && self.gaps.is_empty() && self.unclaimed == 0
    }

    /// Whether the passing of time alone may have changed a verdict.
    pub fn has_expired(&self, now: Timestamp) -> bool {
        let is_unsettled = |Tracked { status, .. }: &Tracked| {
            status.verdict != BackendVerdict::Ok
                || status.pods.iter().any(|pod| pod.is_ready == Some(false))
        };
        now.duration_since(self.judged_at) >= UNSETTLED_LIFETIME
            && self.backends.values().any(is_unsettled)
    }

    /// Tells the evidence when each backend was last seen to change.
    pub fn note_changes(&self, report: &Report, evidence: &mut AllEvidence, now: Timestamp) {
        for backend in &report.backends {
            let Some(earlier) = self.backends.get(&backend.id) else { continue };
            let has_first_ready_pod = !earlier.has_ready_pod && backend.ready_pods() > 0;
            let is_fixed = earlier.status.verdict != BackendVerdict::Ok
                && (has_first_ready_pod || earlier.changes_live_check(backend));
            if let Some(changed_at) = if is_fixed { Some(now) } else { earlier.changed_at } {
                evidence.entry(backend.id.clone()).or_default().changed_at = Some(changed_at);
            }
        }
    }

    /// Each backend's report is dropped as its status is made, which lowers the peak of memory.
    pub fn updated(&self, mut report: Report, remarks: &Remarks, now: Timestamp) -> Self {
        let backends = std::mem::take(&mut report.backends);
        let track = |backend: BackendReport| {
            let earlier = self.backends.get(&backend.id).map(|tracked| tracked.status.clone());
            let mut status = status_of(&backend, &report, now);
            status.notes.extend(remarks.notes.get(&backend.id).into_iter().flatten().cloned());
            let tracked = Tracked {
                status: follow(earlier, status, remarks.unanswered.contains(&backend.id)),
                check: backend.check.clone(),
                has_ready_pod: backend.ready_pods() > 0,
                changed_at: backend.evidence.changed_at,
            };
            (backend.id, tracked)
        };
        Self {
            backends: backends.into_iter().map(track).collect(),
            judged_at: now,
            gaps: report.frontends.iter().flat_map(words::frontend_gaps).collect(),
            unclaimed: report.unclaimed.len(),
        }
    }
}

impl Tracked {
    /// A controller that copies the readiness probe does so only once, so a new probe changes
    /// nothing.
    fn changes_live_check(&self, backend: &BackendReport) -> bool {
        let (Some(old), Some(new)) = (&self.check, &backend.check) else {
            return self.check != backend.check;
        };
        let is_applied = backend.controller.probe_use != ProbeUse::CopiedOnce
            || new.origin == Origin::Settings
            || new.protocol != old.protocol;
        old != new && is_applied
    }
}

/// Carries over what a new status takes from the one before it, and logs a change.
fn follow(
    earlier: Option<Arc<BackendStatus>>,
    mut status: BackendStatus,
    is_unanswered: bool,
) -> Arc<BackendStatus> {
    match earlier {
        // A fix that does not work must not read as success while its pods are being asked.
        Some(earlier) if is_unanswered && earlier.verdict == BackendVerdict::Failing => {
            return earlier;
        }
        Some(earlier) if is_unanswered && status.verdict == BackendVerdict::Unknown => {
            return earlier;
        }
        Some(earlier) if earlier.verdict == status.verdict && earlier.reason == status.reason => {
            status.since = earlier.since;
            if *earlier == status {
                return earlier;
            }
        }
        None if status.verdict == BackendVerdict::Ok
            || (is_unanswered && status.verdict == BackendVerdict::Unknown) => {}
        _ => log(&status),
    }
    Arc::new(status)
}

fn log(status: &BackendStatus) {
    let BackendStatus { namespace, service, port, reason, summary, .. } = status;
    let name = format!("{namespace}/{service}:{port}");
    match status.verdict {
        BackendVerdict::Failing => tracing::error!("{name}: failing[{reason}]: {summary}"),
        BackendVerdict::AtRisk => tracing::warn!("{name}: at-risk[{reason}]: {summary}"),
        BackendVerdict::Unknown => tracing::info!("{name}: unknown[{reason}]: {summary}"),
        BackendVerdict::Ok => tracing::info!("{name}: ok"),
    }
}

fn status_of(backend: &BackendReport, report: &Report, now: Timestamp) -> BackendStatus {
    let Judgement { verdict, reason, summary, stages } = backend.judge();
    let in_doubt = stages.iter().find(|stage| stage.state == State::Unknown);
    let to_act_on = words::findings_to_act_on(backend, verdict);
    let mut workloads = Vec::from_iter(backend.workloads.iter().map(|owner| owner.name.clone()));
    workloads.dedup();
    BackendStatus {
        namespace: backend.id.service.namespace.clone(),
        service: backend.id.service.name.clone(),
        port: backend.id.port.to_string(),
        controller: backend.controller.name,
        workloads,
        frontends: backend.frontends.iter().map(words::kubectl_name).collect(),
        verdict,
        reason,
        stage: backend.faults().next().map(|cause| cause.stage).or(in_doubt.map(|it| it.stage)),
        since: now,
        summary: printable(&summary).into_owned(),
        stages,
        lb_path: backend.check.as_ref().and_then(|check| Some(check.path.as_ref()?.to_string())),
        probe_path: words::probe_path(backend),
        lb_check: LbCheck::of(backend),
        pods: backend.pods.iter().map(|pod| with_only_its_failure(pod, backend)).collect(),
        load_balancer: words::load_balancer(backend),
        kubelet: checkers::kubelet(backend),
        user_request: words::user_request(backend),
        findings: backend.all_findings().map(|finding| words::finding(backend, finding)).collect(),
        fix: words::fix(backend, &to_act_on),
        fix_has_placeholder: to_act_on.iter().any(|finding| finding.fix.has_placeholder),
        fix_is_verified: to_act_on.iter().filter_map(|it| it.verified).min() == Some(true),
        notes: words::notes(backend, report),
        objects: backend.frontends.iter().chain(&backend.service).filter_map(reference).collect(),
    }
}

/// Its time is left out too, so that the same failure is the same status. So is a good answer that
/// only came too late, which would read as the cause.
fn with_only_its_failure(pod: &PodReport, backend: &BackendReport) -> PodReport {
    let is_bad = |outcome: &Outcome| {
        let accepted = backend.check.iter().flat_map(|check| check.accepted_statuses.clone());
        let criteria =
            PassCriteria::configured(backend.controller.prober, accepted.collect(), None);
        criteria.passes(*outcome) != Some(true)
    };
    let failure = pod.results.iter().filter(|result| !result.passes).min_by_key(|it| it.source);
    let results = Vec::from_iter(failure.map(|it| CheckResult {
        at: None,
        outcome: it.outcome.filter(is_bad),
        ..it.clone()
    }));
    PodReport { results, ..pod.clone() }
}

fn reference(object: &Object) -> Option<ObjectRef> {
    let resource = FRONTENDS.into_iter().chain([&SERVICES]).find(|one| one.kind == object.kind)?;
    Some(ObjectRef {
        resource,
        name: object.name.clone(),
        uid: object.tree["metadata"]["uid"].text(),
    })
}

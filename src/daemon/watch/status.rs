//! Turns the report on a namespace into its backends' statuses, with what only time can show.
//!
//! `check` sees one moment. `watch` also knows what has just changed, and so knows when the load
//! balancer's word is older than the fix.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::evidence::Gathered;
use super::{BackendStatus, ObjectRef};
use crate::check::{BackendReport, BackendVerdict, FrontendReport, Report};
use crate::k8s::resource::{FRONTENDS, SERVICES};
use crate::k8s::{Name, Object};
use crate::lb::{BackendId, Check, Health, Origin, Problem, REPORTED_HEALTH_LAG, asked};
use crate::model::findings::Finding;
use crate::model::findings::config::STALE_CHECK;
use crate::render::fix::{Kubectl, finding, of_problems};
use crate::render::watch::{self as words, Unknown};

#[derive(Debug)]
struct Tracked {
    status: Arc<BackendStatus>,
    check: Option<Check>,
    /// Until when a report of failure may be about how things were before the last change.
    report_is_old_until: Option<Timestamp>,
}

#[derive(Debug, Default)]
pub struct NamespaceStatus {
    backends: BTreeMap<BackendId, Tracked>,
    /// What is wrong with a frontend, and belongs to none of these backends.
    pub gaps: Vec<String>,
    /// How many of its frontends belong to a controller that is not modelled.
    pub unclaimed: usize,
}

/// A report's frontends by kind and name, each with the first of its backends.
type Frontends<'a> = BTreeMap<(&'a str, &'a Name), (&'a FrontendReport, Option<&'a BackendId>)>;

impl NamespaceStatus {
    pub fn backends(&self) -> impl Iterator<Item = Arc<BackendStatus>> {
        self.backends.values().map(|tracked| tracked.status.clone())
    }

    pub fn is_empty(&self) -> bool {
        self.backends.is_empty() && self.gaps.is_empty() && self.unclaimed == 0
    }

    /// Whether the passing of time alone has changed a verdict.
    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.backends.values().any(|one| one.report_is_old_until.is_some_and(|until| until <= now))
    }

    pub fn updated(mut self, report: &Report, gathered: &Gathered, now: Timestamp) -> Self {
        let frontends = frontends_of(report);
        let track = |backend: &BackendReport| {
            let earlier = self.backends.remove(&backend.id);
            let old_until = earlier.as_ref().and_then(|one| one.report_is_old_until(backend, now));
            let mut status = status_of(backend, report, &frontends, old_until.is_some(), now);
            status.notes.extend(gathered.notes.get(&backend.id).into_iter().flatten().cloned());
            let is_unanswered = gathered.unanswered.contains(&asked::key_of(&backend.id));
            let status = follow(earlier.map(|one| one.status), status, is_unanswered);
            let tracked =
                Tracked { status, check: backend.check.clone(), report_is_old_until: old_until };
            (backend.id.clone(), tracked)
        };
        let backends = report.backends.iter().map(track).collect();
        let gaps = frontends.values().flat_map(|(frontend, first_backend)| {
            words::frontend_gaps(frontend, first_backend.is_some())
        });
        Self { backends, gaps: gaps.collect(), unclaimed: report.unclaimed.len() }
    }
}

impl Tracked {
    fn report_is_old_until(&self, backend: &BackendReport, now: Timestamp) -> Option<Timestamp> {
        if backend.passes != Some(false) {
            return None;
        }
        let has_first_ready_pod = self.status.ready_pods == 0 && backend.pods.ready > 0;
        let was_in_trouble = self.status.verdict != BackendVerdict::Ok;
        let has_changed = has_first_ready_pod || self.changes_live_check(backend);
        // A readiness gate that has timed out is never written again, so it stays old.
        let is_only_gate = backend.reported.health != Some(Health::Unhealthy);
        if (was_in_trouble && has_changed) || (is_only_gate && self.report_is_old_until.is_some()) {
            return now.checked_add(REPORTED_HEALTH_LAG).ok();
        }
        self.report_is_old_until.filter(|&until| now < until)
    }

    /// A controller that copies the readiness probe does so only once, so a new probe changes nothing.
    fn changes_live_check(&self, backend: &BackendReport) -> bool {
        let (Some(old), Some(new)) = (&self.check, &backend.check) else {
            return self.check != backend.check;
        };
        let is_applied = !backend.controller.copies_probe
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
        Some(earlier)
            if is_unanswered
                && earlier.verdict == BackendVerdict::Failing
                && status.verdict != BackendVerdict::Ok =>
        {
            return earlier;
        }
        Some(earlier) if earlier.verdict == status.verdict && earlier.reason == status.reason => {
            status.since = earlier.since;
            if *earlier == status {
                return earlier;
            }
        }
        None if status.verdict == BackendVerdict::Ok => {}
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

fn frontends_of(report: &Report) -> Frontends<'_> {
    let mut frontends: Frontends<'_> =
        report.frontends.iter().map(|one| (one.object.key(), (one, None))).collect();
    for backend in &report.backends {
        for object in &backend.frontends {
            if let Some((_, first_backend)) = frontends.get_mut(&object.key()) {
                first_backend.get_or_insert(&backend.id);
            }
        }
    }
    frontends
}

fn status_of(
    backend: &BackendReport,
    report: &Report,
    frontends: &Frontends<'_>,
    may_report_be_old: bool,
    now: Timestamp,
) -> BackendStatus {
    let in_front = || backend.frontends.iter().filter_map(|object| frontends.get(&object.key()));
    // A fault of a frontend as a whole counts for its first backend only, so that it is one alert.
    let led = in_front().filter(|(_, first_backend)| *first_backend == Some(&backend.id));
    let mut problems: Vec<_> = backend.problems.iter().collect();
    problems.extend(led.flat_map(|(frontend, _)| &frontend.problems));

    let mut verdict = backend.verdict();

    let mut unknown =
        if report.is_hidden(backend) { Unknown::Unreadable } else { Unknown::NotJudged };
    if may_report_be_old && verdict == BackendVerdict::Failing && rests_on_report(backend) {
        problems.retain(|problem| !is_guess_from_report(problem));
        verdict = BackendVerdict::Unknown;
        unknown = Unknown::AwaitingLoadBalancer;
    }
    if problems.iter().any(|problem| problem.is_fault()) {
        verdict = verdict.max(BackendVerdict::AtRisk);
    } else if verdict == BackendVerdict::Ok && in_front().any(|(one, _)| one.has_sync_error) {
        verdict = BackendVerdict::Unknown;
        unknown = Unknown::SyncError;
    }

    problems.sort_by_key(|problem| std::cmp::Reverse(problem.severity));
    let kubectl = Kubectl::default();
    let faults = problems.iter().filter(|problem| problem.is_fault());
    let faults: Vec<_> = faults.map(|&problem| (problem, backend.controller)).collect();
    let word = |problem| finding(problem, backend.controller, &kubectl);
    let findings: Vec<Finding> = problems.into_iter().map(word).collect();
    let (reason, summary) = words::reason_and_summary(verdict, findings.first(), unknown);
    let mut workloads: Vec<_> = backend.workloads.iter().map(|owner| owner.name.clone()).collect();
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
        since: now,
        summary,
        lb_path: backend.check.as_ref().and_then(|check| Some(check.path.as_ref()?.to_string())),
        probe_path: words::probe_path(backend),
        pods: backend.pods.running,
        ready_pods: backend.pods.ready,
        load_balancer: words::load_balancer(backend),
        kubelet: words::kubelet(backend),
        findings,
        fix: of_problems(&faults, &kubectl),
        fix_has_placeholder: faults.iter().any(|(problem, _)| problem.remedy.has_placeholder()),
        notes: words::notes(backend, report),
        objects: backend.frontends.iter().chain(&backend.service).filter_map(reference).collect(),
    }
}

/// Whether nothing but the load balancer's word says that the backend fails.
fn rests_on_report(backend: &BackendReport) -> bool {
    backend.seen_checks().all(|check| check.passing != Some(false))
        && backend.observed.probes.iter().all(|transcript| transcript.failure().is_none())
        && backend.problems.iter().filter(|problem| problem.is_fault()).all(is_guess_from_report)
}

fn is_guess_from_report(problem: &Problem) -> bool {
    problem.is_unsettled() || *problem.kind() == STALE_CHECK
}

fn reference(object: &Object) -> Option<ObjectRef> {
    let resource = FRONTENDS.into_iter().chain([&SERVICES]).find(|one| one.kind == object.kind)?;
    let uid = object.tree["metadata"]["uid"].text();
    Some(ObjectRef { resource, name: object.name.clone(), uid })
}

//! What the report assumed, left out, or cannot know.

use std::collections::HashSet;

use super::{View, unjudged};
use crate::check::{BackendReport, FrontendReport, Report, UnknownCode};
use crate::findings::{by_code, lb_silent, protocol_mismatch};
use crate::k8s::conventions::IGNORE_ANNOTATION;
use crate::k8s::{Gap, Object, Refusal};
use crate::lb::ProbeUse;
use crate::model::check::Origin;
use crate::model::phrases::count_of;
use crate::model::stages::Stage;

/// Further frontends of other controllers are only counted.
const MAX_UNCLAIMED_NAMED: usize = 3;

impl View<'_> {
    /// What could not be read, and so is missing from any form of the report.
    pub fn gap_notes(&self) -> Vec<String> {
        self.report.gaps.iter().map(gap).chain(self.notes.iter().cloned()).collect()
    }

    pub(super) fn all_notes(&self) -> Vec<String> {
        let report = self.report;
        let mut notes = self.gap_notes();
        notes.extend(report.unknown_codes.iter().map(unknown_code));
        notes.extend(report.unclaimed.iter().take(MAX_UNCLAIMED_NAMED).map(unjudged::note));
        if let Some(more @ 1..) = report.unclaimed.len().checked_sub(MAX_UNCLAIMED_NAMED) {
            notes.push(format!("The same goes for {more} more."));
        }
        notes.extend(report.backends.iter().find_map(unasked_pods));
        notes.extend(report.backends.iter().find_map(other_clouds_checker));
        notes.extend(aws_fails_open(report).map(str::to_owned));
        notes.extend(assumed_gateway(report));
        notes.extend(default_backend(report).map(str::to_owned));
        if let Some(frontend) = report.frontends.iter().find(|frontend| frontend.has_sync_error) {
            notes.push(format!(
                "While {} cannot sync, the live checks may differ from these. An event also \
                 outlasts its cause, so look at its time.",
                frontend.controller.builder
            ));
        }
        if report.backends.iter().any(rests_on_probe) {
            let note = "GKE copies a probe only when it creates the check, so an older check may \
                        still ask for /. Compare with --cloud, --logs or --health-check.";
            notes.push(note.to_owned());
        }
        if report.accepted > 0 {
            let findings = count_of(report.accepted as u64, "finding");
            notes.push(format!("{findings} accepted, by --ignore or an annotation."));
        }
        notes
    }
}

/// "RBAC does not let you list pods in shop, so the probes are unknown."
pub fn gap(gap: &Gap) -> String {
    let plural = gap.resource.plural;
    let trouble = match &gap.refusal {
        Refusal::Forbidden { verb } => format!("RBAC does not let you {verb} {plural}"),
        Refusal::Skipped => format!("Skipped files that may hold {plural}"),
        Refusal::Failed { verb, error } => format!("Could not {verb} {plural} ({error})"),
        Refusal::Unreadable { cause } => format!("Could not understand {cause}"),
    };
    let places = gap.namespaces.iter().map(|scope| scope.as_deref().unwrap_or("all namespaces"));
    format!("{trouble} in {}, so {}.", Vec::from_iter(places).join(", "), gap.resource.loss)
}

fn unknown_code(UnknownCode { object, code }: &UnknownCode) -> String {
    let why = by_code(code).err().unwrap_or_default();
    format!("{object} accepts `{code}` in {IGNORE_ANNOTATION}: {why}.")
}

/// With no fault, the stage that is unknown says this.
pub fn unasked_pods(backend: &BackendReport) -> Option<String> {
    if !backend.has_fault() {
        return None;
    }
    backend.evidence.answers.iter().find_map(|asked| {
        let (pod, obstacle) = (&asked.pod.name, asked.obstacle()?);
        Some(format!("Pod {pod} could not be asked, so no fix is verified: {obstacle}."))
    })
}

/// A log from another cluster shows no checks by this load balancer, which would pass for a fault.
fn other_clouds_checker(backend: &BackendReport) -> Option<String> {
    let own = backend.controller.prober;
    let seen = backend.evidence.traffic.iter().flat_map(|pod| &pod.checks).map(|row| row.prober);
    let mut others =
        seen.filter(|prober| prober.provider.is_some() && prober.provider != own.provider);
    let other = others.find(|_| backend.has(&lb_silent::RULE))?;
    Some(format!(
        "The log for {} shows {}, but its manifests are for {}. Before you change a firewall, make \
         sure that this is the right log and the right cloud.",
        backend.id, other.label, own.label
    ))
}

/// What a failing check leads to there is not what GKE's users know.
fn aws_fails_open(report: &Report) -> Option<&'static str> {
    let is_at_risk_on_aws = |backend: &BackendReport| {
        backend.controller.fails_open
            && backend
                .faults()
                .any(|fault| (Stage::Network..=Stage::HealthCheck).contains(&fault.stage))
    };
    report.backends.iter().any(is_at_risk_on_aws).then_some(
        "When every target fails its check, AWS sends traffic to all of them, so users \
            may notice nothing. But a broken pod then stays in, and with a readiness gate a \
            rollout never ends.",
    )
}

fn frontends_of(
    report: &Report,
    is_chosen: impl Fn(&BackendReport) -> bool,
) -> impl Iterator<Item = &FrontendReport> {
    let objects =
        report.backends.iter().filter(|one| is_chosen(one)).flat_map(|one| &one.frontends);
    let chosen: HashSet<_> = objects.map(Object::key).collect();
    report.frontends.iter().filter(move |one| chosen.contains(&one.object.key()))
}

fn assumed_gateway(report: &Report) -> Option<String> {
    frontends_of(report, BackendReport::has_fault).find_map(|route| {
        let gateway = route.assumed_gateways.first()?;
        let builder = route.controller.builder;
        Some(format!("The Gateway {gateway} was not seen, and is taken to be one of {builder}'s."))
    })
}

fn default_backend(report: &Report) -> Option<&'static str> {
    if report.frontends.iter().any(FrontendReport::has_failing_default_backend) {
        return Some(
            "GKE's own default backend is UNHEALTHY, which no setting of your app causes. Look at \
             the firewall, and at the pod l7-default-backend in kube-system.",
        );
    }
    let is_down = |backend: &BackendReport| {
        backend.passes == Some(false) || backend.has(&protocol_mismatch::RULE)
    };
    // The Ingress's own annotation has named the default backend already.
    let has_table = report.frontends.iter().any(|frontend| !frontend.status.entries.is_empty());
    let may_mislead = frontends_of(report, is_down).any(|one| one.status.gets_default_backend);
    (may_mislead && !has_table).then_some(
        "Google's console will show one more backend than the Ingress names. That is \
            GKE's default backend, kube-system/default-http-backend, and its health says nothing \
            of your app.",
    )
}

/// Whether nothing shows that the check which exists has the path of the probe.
fn rests_on_probe(backend: &BackendReport) -> bool {
    backend.check.as_ref().is_some_and(|check| check.origin == Origin::ReadinessProbe)
        && backend.controller.probe_use == ProbeUse::CopiedOnce
        && backend.passes != Some(true)
        && backend.evidence.live_check.is_none()
        && backend.evidence.answers.is_empty()
        && !backend.has(&lb_silent::RULE)
        && backend.seen_checks().next().is_none()
}

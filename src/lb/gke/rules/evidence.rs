//! Adds what the logs show, with fixes that use the real names.

use super::{Case, protocol};
use crate::k8s::Object;
use crate::lb::gke::backend::Backend;
use crate::lb::gke::fixes::aim::aim_at_readiness;
use crate::lb::gke::fixes::check::set_path;
use crate::lb::gke::fixes::{Remedy, network};
use crate::lb::gke::problem::Problem;
use crate::model::findings::traffic::{LB_SILENT, PATH_MISMATCH, PROTOCOL_MISMATCH};
use crate::model::findings::{Severity, Step};
use crate::model::observation::{Mismatch, Outcome, RequestPath};
use crate::model::probers::GOOGLE_HC;
use crate::verdict::{Assessment, Diagnosis};

pub fn add(problems: &mut Vec<Problem>, case: &Case<'_>) {
    let backend = case.resolved;
    // Where the pods are known to have no HTTP readiness probe, the kubelet's paths are liveness.
    let has_only_liveness = backend.readiness_path().is_none() && !backend.workloads.is_empty();
    for (assessment, diagnosis) in seen_faults(case.backend) {
        let is_elsewhere =
            diagnosis.lb_path.as_ref().is_some_and(|path| case.is_another_backends(path));
        if is_elsewhere || (has_only_liveness && *diagnosis.finding.kind == PATH_MISMATCH) {
            continue;
        }
        let mut problem = as_problem(diagnosis, &backend.service.object, backend.port.line);
        if let Some(remedy) = remedy(case, assessment, diagnosis) {
            problem.remedy = remedy;
        }
        keep_worse(problems, problem);
    }
}

/// For a backend whose Service is unknown, the verdict's own advice is the best there is.
pub fn add_without_model(problems: &mut Vec<Problem>, backend: &Backend<'_>) {
    let Some((frontend, reference)) = backend.uses.first() else { return };
    for (_, diagnosis) in seen_faults(backend) {
        keep_worse(problems, as_problem(diagnosis, &frontend.object, reference.line));
    }
}

fn seen_faults<'a>(
    backend: &'a Backend<'_>,
) -> impl Iterator<Item = (&'a Assessment, &'a Diagnosis)> {
    let all = backend.traffic.iter().flat_map(|pod| pod.findings.iter().map(move |one| (pod, one)));
    all.filter(|(_, diagnosis)| {
        *diagnosis.prober == GOOGLE_HC && diagnosis.finding.severity > Severity::Info
    })
}

fn as_problem(diagnosis: &Diagnosis, object: &Object, line: u32) -> Problem {
    let finding = &diagnosis.finding;
    let mut advice = finding.fix.0.clone();
    // Here it may follow other advice, so it starts a sentence.
    if let Some(Step::Say(text)) = advice.first_mut()
        && let Some(first) = text.get_mut(..1)
    {
        first.make_ascii_uppercase();
    }
    let remedy = Remedy { advice, ..Remedy::default() };
    Problem::new(finding.kind, object, line, &finding.message)
        .severity(finding.severity)
        .fix(remedy)
}

fn keep_worse(problems: &mut Vec<Problem>, problem: Problem) {
    match problems.iter_mut().find(|other| other.kind == problem.kind) {
        Some(other) if other.severity < problem.severity => *other = problem,
        Some(_) => {}
        None => problems.push(problem),
    }
}

/// `None` where the cure is in the app, so that the verdict's own advice stands.
fn remedy(case: &Case<'_>, assessment: &Assessment, diagnosis: &Diagnosis) -> Option<Remedy> {
    let (backend, finding) = (case.resolved, &diagnosis.finding);
    let current = || assessment.checks.iter().filter(|row| row.current);
    let is_seen = |mismatch| current().any(|row| row.outcome == Outcome::Protocol(mismatch));
    if *finding.kind == LB_SILENT {
        return Some(network::open_firewall(backend));
    }
    if *finding.kind == PROTOCOL_MISMATCH {
        let needs_tls = is_seen(Mismatch::PlainToTls);
        let is_predicted =
            !is_seen(Mismatch::NoHttp2) && backend.check().protocol.is_tls() != needs_tls;
        return is_predicted.then(|| protocol::speak(backend, backend.checked_port(), needs_tls));
    }
    // The verdict offers a BackendConfig wherever another path is the cure.
    finding.fix.0.iter().find(|step| matches!(step, Step::Yaml(_)))?;
    let assumed = diagnosis
        .probe_path
        .as_deref()
        .filter(|paths| backend.workloads.is_empty() && !paths.contains(','));
    let remedy = match assumed {
        Some(path) => {
            Remedy::say(format!("Point the check at {path} with a {}.", backend.settings_kind()))
                .and(set_path(backend, path))
        }
        None => aim_at_readiness(backend),
    };
    let Some(path) = assumed.map(RequestPath::new).or(backend.readiness_path()) else {
        return Some(remedy);
    };
    let would_fail = current().find(|row| {
        row.path.as_ref() == Some(&path) && GOOGLE_HC.passes(row.outcome) == Some(false)
    });
    Some(match would_fail {
        Some(row) => remedy.caution(format!(
            "First make {path} answer 200: it answers {} now, which would fail the check.",
            row.outcome
        )),
        None => remedy,
    })
}

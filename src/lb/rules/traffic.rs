//! Adds what the pods' traffic shows, with fixes that use the real names.

use crate::k8s::Object;
use crate::lb::fixes::{Caution, Remedy};
use crate::lb::{Case, Cause, Problem, Subject};
use crate::model::findings::Severity;
use crate::model::findings::traffic::PATH_MISMATCH;
use crate::model::intent::Intent;
use crate::verdict::{Assessment, Diagnosis};

pub fn add(problems: &mut Vec<Problem>, case: &Case<'_, '_>) {
    let target = case.target;
    // Where the pods are known to have no HTTP readiness probe, the kubelet's paths are liveness.
    let has_only_liveness = case.prediction.readiness_path().is_none() && !target.pods.is_empty();
    for (assessment, diagnosis) in seen_faults(&case.subject) {
        let is_elsewhere =
            diagnosis.lb_path.as_ref().is_some_and(|path| case.is_another_backends(path));
        if is_elsewhere || (has_only_liveness && *diagnosis.kind == PATH_MISMATCH) {
            continue;
        }
        let problem = as_problem(assessment, diagnosis, &target.service.object, target.port.line);
        keep_worse(problems, problem.fix(remedy(case, assessment, diagnosis)));
    }
}

/// For a backend whose Service is unknown, the verdict's own advice is the best there is.
pub fn add_without_model(problems: &mut Vec<Problem>, subject: &Subject<'_, '_>) {
    let Some(first) = subject.backend.uses.first() else { return };
    for (assessment, diagnosis) in seen_faults(subject) {
        keep_worse(
            problems,
            as_problem(assessment, diagnosis, &first.frontend.object, first.reference.line),
        );
    }
}

fn seen_faults<'s>(
    subject: &Subject<'s, '_>,
) -> impl Iterator<Item = (&'s Assessment, &'s Diagnosis)> + use<'s> {
    let prober = subject.info().prober;
    let pods = subject.observed.traffic.iter();
    let all = pods.flat_map(|pod| pod.findings.iter().map(move |diagnosis| (pod, diagnosis)));
    all.filter(move |(_, diagnosis)| {
        diagnosis.prober == prober && diagnosis.severity > Severity::Info
    })
}

fn as_problem(pod: &Assessment, diagnosis: &Diagnosis, object: &Object, line: u32) -> Problem {
    let cause = Cause::InTraffic { pod: pod.name.clone(), diagnosis: Box::new(diagnosis.clone()) };
    Problem::new(cause, object, line).severity(diagnosis.severity)
}

fn keep_worse(problems: &mut Vec<Problem>, problem: Problem) {
    match problems.iter_mut().find(|other| other.kind() == problem.kind()) {
        Some(other) if other.severity < problem.severity => *other = problem,
        Some(_) => {}
        None => problems.push(problem),
    }
}

/// Empty where the objects add nothing to the verdict's own advice, as when the cure is in the app.
fn remedy(case: &Case<'_, '_>, assessment: &Assessment, diagnosis: &Diagnosis) -> Remedy {
    match diagnosis.intent {
        Some(Intent::AdmitCheckers) => case.remedy(Intent::AdmitCheckers),
        Some(Intent::SpeakTls(is_tls)) if case.prediction.check.protocol.is_tls() != is_tls => {
            case.remedy(Intent::SpeakTls(is_tls))
        }
        Some(Intent::SetCheck(_)) => move_check(case, assessment, diagnosis),
        _ => Remedy::default(),
    }
}

/// The pods' own probe is a better guide than the traffic, where it is known.
fn move_check(case: &Case<'_, '_>, assessment: &Assessment, diagnosis: &Diagnosis) -> Remedy {
    let (remedy, path) = match &diagnosis.readiness_paths[..] {
        [seen] if case.target.pods.is_empty() => (case.aim_at_path(seen), Some(seen.clone())),
        _ => (case.aim_at_readiness(), case.prediction.readiness_path()),
    };
    let Some(path) = path else { return remedy };
    let mut on_path =
        assessment.checks.iter().filter(|row| row.current && row.path.as_ref() == Some(&path));
    match on_path.find(|row| diagnosis.rule.passes(row.outcome) == Some(false)) {
        Some(row) => remedy.caution(Caution::PathFailsNow { path, outcome: row.outcome }),
        None => remedy,
    }
}

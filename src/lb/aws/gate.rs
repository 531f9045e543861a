//! What AWS says of its targets, through the pods' readiness gates.

use super::{Advice, Cause};
use crate::k8s::{Condition, Pod};
use crate::lb::fixes::Remedy;
use crate::lb::{Backend, Case, Health, Problem, Reported};
use crate::model::findings::Severity;

pub const GATE: &str = "target-health.elbv2.k8s.aws/";

const FAILURES: [&str; 3] =
    ["Target.ResponseCodeMismatch", "Target.Timeout", "Target.FailedHealthChecks"];

/// An open gate is not refreshed, so it does not show that the check passes now.
pub fn reported(backend: &Backend<'_>) -> Reported {
    let has_gate_failed = closed_gates(backend).next().is_some();
    Reported {
        health: has_gate_failed.then_some(Health::Unhealthy),
        has_gate_failed,
        ..Reported::default()
    }
}

pub fn problem(case: &Case<'_, '_>) -> Option<Problem> {
    let backend = case.subject.backend;
    let gate = closed_gates(backend).last().filter(|_| case.is_known_to_fail())?;
    let cause = Cause::GateClosed {
        pods: closed_gates(backend).count(),
        reason: gate.reason.clone(),
        message: gate.message.clone(),
    };
    let remedy = match gate.reason.as_str() {
        "Target.Timeout" => Remedy::of(Advice::OpenSecurityGroups),
        _ => Remedy::of(Advice::PassTheCheck),
    };
    let target = case.target;
    let severity =
        if target.store.is_from_cluster { Severity::Critical } else { Severity::Warning };
    let problem = Problem::new(cause, &target.service.object, target.port.line);
    Some(problem.severity(severity).fix(remedy))
}

/// For each pod whose containers are ready, the gate that a failing check keeps closed.
fn closed_gates<'a>(backend: &Backend<'a>) -> impl Iterator<Item = &'a Condition> {
    let service = &backend.id.service;
    let start =
        format!("{GATE}k8s-{}-{}-", shortened(&service.namespace), shortened(&service.name));
    let closed = move |pod: &'a Pod| {
        let mut own = pod.status.gates.iter().filter(|gate| gate.name.starts_with(&start));
        let has_failed = |gate: &Condition| {
            gate.is_true != Some(true) && FAILURES.contains(&gate.reason.as_str())
        };
        // The name does not say which port a gate is for, so all of the Service's must agree.
        let first = own.next().filter(|gate| has_failed(gate))?;
        own.all(has_failed).then_some(first)
    };
    let pods = backend.pods().iter().copied();
    pods.filter(|pod| !pod.is_gone() && pod.is_ready() == Some(true)).filter_map(closed)
}

/// What the controller keeps of a namespace or a Service's name in a target group's name.
fn shortened(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).take(8).collect()
}

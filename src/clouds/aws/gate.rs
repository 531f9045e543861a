//! What AWS says of its targets, through the pods' readiness gates.

use crate::k8s::{Condition, Pod};
use crate::lb::{Backend, ClosedGate, Health, Reported};

pub const GATE: &str = "target-health.elbv2.k8s.aws/";

/// The label of a namespace whose pods get that gate.
pub const GATE_LABEL: (&str, &str) = ("elbv2.k8s.aws/pod-readiness-gate-inject", "enabled");

const FAILURES: [&str; 3] =
    ["Target.ResponseCodeMismatch", "Target.Timeout", "Target.FailedHealthChecks"];

/// An open gate is not refreshed, so it does not show that the check passes now.
pub fn reported(backend: &Backend<'_>) -> Reported {
    let closed_gates = Vec::from_iter(closed_gates(backend));
    let has_gate_failed = !closed_gates.is_empty();
    let health = has_gate_failed.then_some(Health::Unhealthy);
    Reported { health, has_gate_failed, closed_gates, ..Reported::default() }
}

/// For each pod whose containers are ready, the gate that a failing check keeps closed.
fn closed_gates<'a>(backend: &Backend<'a>) -> impl Iterator<Item = ClosedGate> {
    let start = format!("{GATE}{}", start_of_group_name(backend));
    let closed = move |pod: &'a Pod| {
        let mut own = pod.status.gates.iter().filter(|gate| gate.name.starts_with(&start));
        let has_failed = |gate: &Condition| {
            gate.is_true != Some(true) && FAILURES.contains(&gate.reason.as_str())
        };
        // The name does not say which port a gate is for, so all of the Service's must agree.
        let first = own.next().filter(|gate| has_failed(gate))?;
        own.all(has_failed).then(|| ClosedGate {
            pod: pod.object.name.name.clone(),
            reason: first.reason.clone(),
            message: first.message.clone(),
            is_timeout: first.reason == "Target.Timeout",
            since: first.since,
        })
    };
    let pods = backend.pods().iter().copied();
    pods.filter(|pod| !pod.is_gone() && pod.is_ready() == Some(true)).filter_map(closed)
}

/// How the name of a backend's target group starts. A hash follows.
pub fn start_of_group_name(backend: &Backend<'_>) -> String {
    let service = &backend.id.service;
    format!("k8s-{}-{}-", shortened(&service.namespace), shortened(&service.name))
}

/// What the controller keeps of a namespace or a Service's name in a target group's name.
fn shortened(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).take(8).collect()
}

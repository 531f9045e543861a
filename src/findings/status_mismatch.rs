use super::shared::{bad_answer, seen};
use crate::lb::{Description, PodRule, Rule};
use crate::model::stages::{Severity, Stage};
use crate::model::symptom::{Sign, Symptom};

pub static RULE: Rule = Rule {
    code: "status-mismatch",
    stage: Stage::HealthCheck,
    severity: Severity::Critical,
    summary: "the load balancer's check fails while the readiness probe passes",
    explanation: "Kubernetes calls the pod Ready, and the load balancer sends it no traffic. With every pod in this state, an external GKE Ingress answers 502.\n\nThe two grade differently. The kubelet accepts 200 to 399 and follows redirects on the same host. Google accepts exactly 200. So the same 204 or 302 passes one and fails the other.\n\nOn AWS an ALB accepts 200 and an NLB 200 to 399. A log cannot tell them apart, so from a log alone a status between those is only a warning. When every target fails, AWS sends traffic to all of them. Azure Load Balancer accepts only 200, and then leaves new connections unanswered.",
    fix: "If the two ask for different paths, point the check at the readiness path: see `path-mismatch`.\n\nIf they ask for the same path, make it answer 200 with no login and no redirect, or give the check another path that does. An ALB can accept other statuses with `success-codes`, and Application Gateway with `health-probe-status-codes`. Google's check cannot, and sends no extra headers. Its Host header is an IP address unless a HealthCheckPolicy or a copied probe sets it.",
    conditions: &[|facts| seen::failure(&RULE, facts)],
    on_pod: Some(PodRule { severity, describe }),
};

fn severity(sign: &Sign) -> Option<Severity> {
    match sign {
        Sign::BadAnswer(bad) if bad.probe.passes() => Some(bad_answer::severity(bad)),
        _ => None,
    }
}

fn describe(symptom: &Symptom) -> Description {
    bad_answer::describe(
        symptom,
        format!("this pod fails {}, but passes its readiness probe", symptom.checker().title),
    )
}

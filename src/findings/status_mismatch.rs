use super::shared::{bad_answer, seen};
use crate::lb::{Description, PodRule, Rule};
use crate::model::stages::{Severity, Stage};
use crate::model::symptom::{Sign, Symptom};

pub static RULE: Rule = Rule {
    code: "status-mismatch",
    stage: Stage::HealthCheck,
    severity: Severity::Critical,
    summary: "the load balancer's check fails while the readiness probe passes",
    explanation: "Kubernetes calls the pod Ready, and the load balancer drops it. The kubelet \
        accepts 200 to 399 and follows redirects. Google accepts only 200, and so do an ALB by \
        default and Azure Load Balancer. When every pod fails, Google answers 502, AWS sends to \
        all of them, and Azure leaves connections unanswered.",
    fix: "If the paths differ, see `path-mismatch`. Otherwise give the check a path that answers \
        200 with no login or redirect. An ALB can accept other statuses with `success-codes`, and \
        Application Gateway with `health-probe-status-codes`. Google cannot.",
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

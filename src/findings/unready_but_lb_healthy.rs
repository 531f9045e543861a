use super::shared::bad_answer::LOOK_AT_APP;
use super::shared::seen;
use crate::lb::{Description, PodRule, Rule};
use crate::model::check::CheckFields;
use crate::model::intent::Intent;
use crate::model::phrases::statuses;
use crate::model::probers::Prober;
use crate::model::stages::{Severity, Stage};
use crate::model::symptom::{Sign, Symptom};

pub static RULE: Rule = Rule {
    code: "unready-but-lb-healthy",
    stage: Stage::HealthCheck,
    severity: Severity::Warning,
    summary: "readiness has failed for over 2 minutes while the load balancer's check passes",
    explanation: "A NEG holds unready pods too, so users can reach a pod that says it cannot \
        serve them.",
    fix: "`kubectl describe pod` says why it is not ready. Point the check at the readiness path, \
        so that both fail together.",
    conditions: &[|facts| seen::in_traffic(&RULE, facts)],
    on_pod: Some(PodRule { severity, describe }),
};

fn severity(sign: &Sign) -> Option<Severity> {
    matches!(sign, Sign::PassesWhileUnready { .. }).then_some(Severity::Warning)
}

fn describe(symptom: &Symptom) -> Description {
    let Prober { label, title, .. } = symptom.checker();
    let (advice, intent) = match &symptom.sign {
        Sign::PassesWhileUnready { probed: Some(path) } if Some(path) != symptom.path.as_ref() => (
            format!(
                "find out why the pod is not ready. Once {path} answers {} again, point the check \
                 at it, so that the two fail together.",
                statuses(&symptom.criteria.accepted)
            ),
            Intent::SetCheck(CheckFields::of_path(path.clone())),
        ),
        _ => (LOOK_AT_APP.to_owned(), Intent::LookAtPod),
    };
    Description {
        reason: None,
        headline: format!("this pod passes {title}, but fails its readiness probe"),
        message: format!(
            "the pod is not ready, yet {label} passes on {}, so it can still get traffic",
            symptom.path_or_port()
        ),
        advice,
        intent: Some(intent),
    }
}

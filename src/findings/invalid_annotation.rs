//! Each controller raises this as it reads its own annotations.

use crate::lb::{Finding, Fix, Rule, Spot};
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "invalid-annotation",
    stage: Stage::Config,
    severity: Severity::Critical,
    summary: "the controller cannot read an annotation, or silently ignores it",
    explanation: "By its `reason`, it is `malformed`, `ignored` as a misspelt key is, `misplaced` \
        on another kind of object, or `on-ingress` where it belongs on the Service. With \
        `port-not-named`, app-protocols needs the port's name. With `neg-required`, an internal \
        Ingress lacks NEGs.",
    fix: "Every value is a string, so quote numbers. An ALB reads the Ingress and the Service, \
        and Application Gateway only the Ingress. GKE reads these on the Service:\n\n    \
        cloud.google.com/backend-config: '{\"default\":\"NAME\"}'\n    \
        cloud.google.com/app-protocols: '{\"PORT-NAME\":\"HTTPS\"}'\n    \
        cloud.google.com/neg: '{\"ingress\":true}'",
    conditions: &[],
    on_pod: None,
};

/// A key that is a slip of the keyboard away from one that the controller reads.
pub fn misspelt(at: Spot, written: &str, meant: &str, correction: Fix) -> Finding {
    let message =
        format!("{} has the annotation {written}, which its controller does not read", at.object);
    RULE.finding(at, message)
        .reason("ignored")
        .fix(Fix::saying(format!("The key is {meant}.")).and(correction))
}

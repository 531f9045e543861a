//! Each controller raises this as it reads its own annotations.

use crate::lb::{Finding, Fix, Rule, Spot};
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "invalid-annotation",
    stage: Stage::Config,
    severity: Severity::Critical,
    summary: "the controller cannot read an annotation, or silently ignores it",
    explanation: "The `reason` says how. `malformed`: the JSON or a value in it is wrong. \
        `ignored`: the key is misspelt, the backend-config entry is for no port of the Service, \
        or a path is set for a TCP check. `misplaced`: the key is for another kind of load \
        balancer or object. `port-not-named`: app-protocols is keyed by something other than the \
        port's name. `on-ingress`: it belongs on the Service. `neg-required`: an internal Ingress \
        needs NEGs turned on. One that does no harm is only `info`.",
    fix: "On GKE, these go on the Service:\n\n    cloud.google.com/backend-config: '{\"default\":\"NAME\"}'\n    cloud.google.com/app-protocols: '{\"PORT-NAME\":\"HTTPS\"}'\n    cloud.google.com/neg: '{\"ingress\":true}'\n\nAn ALB reads `alb.ingress.kubernetes.io/` on the Ingress or the Service, and an NLB `service.beta.kubernetes.io/aws-load-balancer-` on the Service. Application Gateway reads `appgw.ingress.kubernetes.io/` on the Ingress only. Every value is a string, so put numbers in quotes.",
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

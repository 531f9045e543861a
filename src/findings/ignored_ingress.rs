//! Each controller raises this from its own rules for classes.

use crate::lb::Rule;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "ignored-ingress",
    stage: Stage::Config,
    severity: Severity::Critical,
    summary: "the controller that the Ingress is meant for skips it",
    explanation: "It gets no load balancer, address or event. GKE reads only the annotation \
        `kubernetes.io/ingress.class`, so `ingressClassName: gce` is not enough. AWS's controller \
        needs a class that exists.",
    fix: "On GKE, remove `ingressClassName`, and set the annotation to `gce` or `gce-internal`. \
        On AWS, name a class that `kubectl get ingressclass` lists.",
    conditions: &[],
    on_pod: None,
};

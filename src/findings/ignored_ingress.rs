//! Each controller raises this from its own rules for classes.

use crate::lb::Rule;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "ignored-ingress",
    stage: Stage::Config,
    severity: Severity::Critical,
    summary: "the controller that the Ingress is meant for skips it",
    explanation: "The Ingress gets no load balancer, no address and no event. GKE takes its class \
        from the annotation `kubernetes.io/ingress.class` alone, and skips an Ingress that has \
        only `ingressClassName`, even `gce`, or whose class is mistyped. AWS's controller skips \
        one that has an ALB's annotations and no class, or a class that does not exist.",
    fix: "On GKE, remove `ingressClassName`, and set the annotation to `gce` or `gce-internal`.\n\nOn AWS, name the controller's IngressClass in `ingressClassName`. `kubectl get ingressclass` lists them.",
    conditions: &[],
    on_pod: None,
};

//! Only GKE Ingress has BackendConfigs, so its model raises this.

use crate::lb::Rule;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "missing-backend-config",
    stage: Stage::Config,
    severity: Severity::Critical,
    summary: "a Service names a BackendConfig that is not there",
    explanation: "This stops the sync of the whole Ingress. Files may be incomplete, so there it \
        is `info`, or a warning beside an unused one with a `like-name`.",
    fix: "Create it in the Service's namespace, or correct the annotation.",
    conditions: &[],
    on_pod: None,
};

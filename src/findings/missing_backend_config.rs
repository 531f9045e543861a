//! Only GKE Ingress has BackendConfigs, so its model raises this.

use crate::lb::Rule;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "missing-backend-config",
    stage: Stage::Config,
    severity: Severity::Critical,
    summary: "a Service names a BackendConfig that is not there",
    explanation: "In a cluster this stops the sync of the whole Ingress. In files it is only \
        `info`, since they may be a part of the whole, and the check is then unknown. Beside an \
        unused BackendConfig of a like name it is a warning (`like-name`).",
    fix: "Create the BackendConfig in the Service's namespace, or correct its name in the \
        annotation.",
    conditions: &[],
    on_pod: None,
};

//! Only GKE Ingress has FrontendConfigs, so its model raises this.

use crate::lb::Rule;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "missing-frontend-config",
    stage: Stage::Config,
    severity: Severity::Critical,
    summary: "an Ingress names a FrontendConfig that is not there",
    explanation: "Its redirect and TLS policy cannot be applied. In files it is graded like \
        `missing-backend-config`.",
    fix: "Create it in the Ingress's namespace, or correct the annotation.",
    conditions: &[],
    on_pod: None,
};

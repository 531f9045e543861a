//! Only GKE Ingress has FrontendConfigs, so its model raises this.

use crate::lb::Rule;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "missing-frontend-config",
    stage: Stage::Config,
    severity: Severity::Critical,
    summary: "an Ingress names a FrontendConfig that is not there",
    explanation: "Its redirect and TLS policy cannot be applied. In files it is only `info`, \
        since they may be a part of the whole. Beside an unused FrontendConfig of a like name it \
        is a warning (`like-name`).",
    fix: "Create the FrontendConfig in the Ingress's namespace, or correct its name in the \
        annotation.",
    conditions: &[],
    on_pod: None,
};

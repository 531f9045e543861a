//! Each controller raises this as it reads the object that sets its check.

use crate::lb::Rule;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "invalid-health-check",
    stage: Stage::Config,
    severity: Severity::Critical,
    summary: "a BackendConfig, HealthCheckPolicy or TargetGroupConfiguration has a bad or unknown field",
    explanation: "`kubectl apply` accepts a bad value, which then stops the Ingress's sync. That \
        holds of a BackendConfig's other settings too, such as IAP together with CDN. An unknown \
        field, such as `path`, has no effect.",
    fix: "A BackendConfig's `healthCheck` has only `requestPath`, `port`, `type`, \
        `checkIntervalSec`, `timeoutSec`, `healthyThreshold` and `unhealthyThreshold`. `type` is \
        HTTP, HTTPS or HTTP2, in capitals. Thresholds go up to 10, and times to 300 s.",
    conditions: &[],
    on_pod: None,
};

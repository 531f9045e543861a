//! Each controller raises this as it reads the object that sets its check.

use crate::lb::Rule;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "invalid-health-check",
    stage: Stage::Config,
    severity: Severity::Critical,
    summary: "a BackendConfig, HealthCheckPolicy or TargetGroupConfiguration has a bad or unknown field",
    explanation: "A bad value in a BackendConfig is accepted by `kubectl apply`, and stops the Ingress's sync later. An unknown field, such as `path` for `requestPath`, has no effect, so the check stays as it was.\n\nThe rest of a BackendConfig can stop the sync too: an unknown `affinityType`, a cookie that lives longer than a day, a `sampleRate` above 1, IAP together with CDN, or either on a regional external Ingress. A threshold above 10 or a time above 300 s is a warning.",
    fix: "A BackendConfig's `healthCheck` has seven fields: `requestPath`, `port`, `type`, \
        `checkIntervalSec`, `timeoutSec`, `healthyThreshold` and `unhealthyThreshold`. `type` is \
        HTTP, HTTPS or HTTP2, in capitals.",
    conditions: &[],
    on_pod: None,
};

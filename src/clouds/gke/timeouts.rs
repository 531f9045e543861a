//! What Google's HTTP load balancers wait for, and where they log, whichever controller made them.

use crate::lb::{Reported, RequestLog, RolloutRule, Target, Timeouts};
use crate::model::lb_log::GOOGLE_IDLE_SECONDS;
use crate::model::text::shell_word;
use crate::yaml::Node;

/// How long Google asks to be given for taking an endpoint out.
const REMOVAL_SECONDS: i64 = 60;

/// `settings` is the part of a BackendConfig or a GCPBackendPolicy that both spell alike.
pub fn of(settings: &Node) -> Timeouts {
    Timeouts {
        idle_seconds: Some(GOOGLE_IDLE_SECONDS),
        request_seconds: Some(settings["timeoutSec"].as_int().unwrap_or(30)),
        rollout: rollout(settings["connectionDraining"]["drainingTimeoutSec"].as_int()),
        ..Timeouts::default()
    }
}

pub fn rollout(draining_seconds: Option<i64>) -> RolloutRule {
    const ADVISED_DRAINING: i64 = 60;
    let draining = draining_seconds.filter(|&seconds| seconds > 0);
    RolloutRule {
        least_delay_seconds: REMOVAL_SECONDS.saturating_add(draining.unwrap_or(0)),
        delay_seconds: REMOVAL_SECONDS.saturating_add(draining.unwrap_or(ADVISED_DRAINING)),
        shutdown_seconds: 90,
        draining_seconds: draining.is_none().then_some(ADVISED_DRAINING),
        gate_label: None,
    }
}

/// The command that prints a day's errors of one backend.
pub fn request_log(target: &Target<'_>, reported: &Reported) -> RequestLog {
    let (resource, label) = if reported.is_regional {
        (r#"("http_external_regional_lb_rule" OR "internal_http_lb_rule")"#, "backend_target_name")
    } else {
        (r#""http_load_balancer""#, "backend_service_name")
    };
    // JSON quotes a string as Cloud Logging's queries do.
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let service = &target.service.object.name;
    let name = match &reported.name {
        Some(name) => format!("={}", quoted(name)),
        None => format!(":{}", quoted(&format!("-{}-{}-", service.namespace, service.name))),
    };
    let filter = format!(
        "resource.type={resource} AND resource.labels.{label}{name} AND httpRequest.status>=500"
    );
    RequestLog::Command(format!(
        "gcloud logging read {} --freshness=1d --limit=10000 --format=json",
        shell_word(&filter)
    ))
}

//! Every word about a pod's traffic.
//!
//! An [`Assessment`] is plain data, and these functions only describe it: none decides anything.
//! `message` says what is wrong, `advice` what to do, and `notes` what was assumed or lacking.
//! `text` and `json` lay those out as reports.

mod advice;
pub mod event;
mod json;
mod message;
mod notes;
mod phrases;
mod reason;
mod replicas;
mod summary;
mod text;

pub use advice::{advice, app_change, check_command};
pub use json::Json;
pub use message::message;
pub use notes::notes;
pub use phrases::{endpoint, history_line, request, seen, short_time};
pub use reason::classification;
pub use replicas::group_replicas;
pub use summary::{summary, why_unknown};
pub use text::text;

use crate::model::cause::TrafficCause;
use crate::model::findings::Finding;
use crate::model::observation::{CheckRule, PodName, RequestPath};
use crate::model::phrases::statuses;
use crate::verdict::{Assessment, Diagnosis};

/// A finding of this pod in words, with placeholders for the objects that traffic does not show.
pub fn finding(pod: &Assessment, diagnosis: &Diagnosis) -> Finding {
    finding_of(&pod.name, pod.workload.as_deref(), diagnosis)
}

pub fn finding_of(pod: &PodName, workload: Option<&str>, diagnosis: &Diagnosis) -> Finding {
    let reason = match diagnosis.cause {
        TrafficCause::NotListening(reason) => Some(reason.name()),
        _ => None,
    };
    Finding {
        kind: diagnosis.kind,
        reason,
        severity: diagnosis.severity,
        message: message(diagnosis),
        fix: advice::fix(pod, workload, diagnosis),
    }
}

/// The readiness paths as JSON and metrics give them.
pub fn probe_path(diagnosis: &Diagnosis) -> Option<String> {
    Some(joined(&diagnosis.readiness_paths, ",")).filter(|paths| !paths.is_empty())
}

/// "200", or "200 to 399".
pub fn accepted_statuses(rule: &CheckRule) -> String {
    statuses(&rule.accepted)
}

fn joined(paths: &[RequestPath], separator: &str) -> String {
    paths.iter().map(RequestPath::as_str).collect::<Vec<_>>().join(separator)
}

/// A check that fails before its request has no path.
fn path_or_port(path: Option<&RequestPath>) -> &str {
    path.map_or("the port", RequestPath::as_str)
}

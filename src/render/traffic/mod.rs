//! The report on one pod's traffic.
//!
//! An [`Assessment`] is plain data, and each rule has the words for its own findings. `summary` and
//! `notes` say the rest, and `text` and `json` lay it all out.

pub mod event;
mod json;
mod notes;
mod phrases;
mod reason;
mod replicas;
mod summary;
mod text;

use super::FindingText;
use super::fix::Kubectl;
use crate::clouds;
use crate::lb::fixes::Placeholders;
use crate::lb::{Description, Fix};
use crate::model::intent::Intent;
use crate::model::observation::{PodName, RequestPath};
use crate::model::text::shell_word;
use crate::render::fix;
use crate::verdict::{Assessment, PodFinding};

pub use json::Json;
pub use notes::notes;
pub use phrases::{endpoint, history_line, request, seen, short_time};
pub use reason::classification;
pub use replicas::group_replicas;
pub use summary::{summary, why_unknown};
pub use text::text;

/// A finding of this pod in words, with placeholders for the objects that traffic does not show.
pub fn finding_text(pod: &Assessment, finding: &PodFinding) -> FindingText {
    let Description { reason, message, advice, intent, .. } = finding.describe();
    let placeholders =
        Placeholders { namespace: pod.name.namespace(), workload: pod.workload.as_deref() };
    let steps = match intent {
        None => Fix::default(),
        Some(Intent::LookAtPod) => Fix::default().then(placeholders.kubectl(&[
            "describe",
            "pod",
            real_name(&pod.name).unwrap_or("POD"),
        ])),
        Some(intent) => {
            clouds::fix_with_placeholders(finding.symptom.checker(), &intent, &placeholders)
        }
    };
    let fix = fix::text([&Fix::saying(advice).and(steps)], &Kubectl::default());
    FindingText {
        code: finding.rule.code,
        reason,
        severity: finding.severity,
        message,
        fix,
        parts: None,
    }
}

pub fn probe_path(finding: &PodFinding) -> Option<String> {
    super::paths_label(&finding.symptom.readiness_paths)
}

/// The command that finds the cause in the cluster, and gives the fix with the real names.
pub fn check_command(pod: &PodName, workload: Option<&str>) -> String {
    let mut command = "probelens check".to_owned();
    if is_safe_argument(pod.namespace()) {
        command += &format!(" -n {}", shell_word(pod.namespace()));
    }
    let target = match (workload, real_name(pod)) {
        (Some(workload), _) => format!("deploy/{workload}"),
        (None, Some(pod)) => format!("pod/{pod}"),
        (None, None) => return command,
    };
    format!("{command} {}", shell_word(&target))
}

fn real_name(pod: &PodName) -> Option<&str> {
    Some(pod.pod()).filter(|name| pod.is_real() && is_safe_argument(name))
}

/// A name that starts with a dash would be read as a flag.
fn is_safe_argument(name: &str) -> bool {
    !name.is_empty() && !name.starts_with('-')
}

/// A check that fails before its request has no path.
fn path_or_port(path: Option<&RequestPath>) -> &str {
    path.map_or("the port", RequestPath::as_str)
}

//! The words of a Kubernetes Event.

use super::summary;
use crate::lb::Description;
use crate::model::phrases::capitalised;
use crate::verdict::{Assessment, PodFinding};

/// The `reason` of the Event that says that a pod's findings are over.
pub const AGREEMENT_REASON: &str = "CheckersAgree";

/// Events have 1,024 bytes for their message.
const MAX_PROSE_BYTES: usize = 900;

/// `PathMismatch` for `path-mismatch`.
pub fn reason(code: &str) -> String {
    code.split('-').map(capitalised).collect()
}

pub fn of_finding(finding: &PodFinding) -> String {
    let Description { message, advice, .. } = finding.describe();
    // What follows a colon is YAML or a command, for which an Event has no room.
    let advice = advice.trim_end_matches([':', '.']);
    let mut prose = format!("{}. Fix: {advice}.", capitalised(&message));
    prose.truncate(prose.floor_char_boundary(MAX_PROSE_BYTES));
    format!("{prose} More: probelens explain {}", finding.rule.code)
}

pub fn of_agreement(pod: &Assessment) -> String {
    capitalised(&summary(pod))
}

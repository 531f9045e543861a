//! `status-mismatch`.

use super::Rule;
use crate::model::findings::traffic::STATUS_MISMATCH;
use crate::verdict::evidence::Series;
use crate::verdict::judge::Situation;
use crate::verdict::judgement::Divergence;
use crate::verdict::words::{failure, followed_redirect};

pub static RULE: Rule = Rule {
    kind: &STATUS_MISMATCH,
    divergence: Some(Divergence::Status),
    holds: |check, situation| situation.is_down(check) && situation.is_ready_beside(check),
    headline: |check| format!("this pod fails {check}, but passes its readiness probe"),
    message,
    fix: |check, advisor| advisor.for_failure(check),
};

fn message(check: &Series, situation: &Situation<'_>) -> String {
    let failure = failure(check);
    match situation.probe_for(Some(check)).filter(|probe| probe.path == check.path) {
        Some(probe) if probe.outcome == check.outcome => {
            format!("{failure}; the kubelet accepts that answer")
        }
        Some(probe) if followed_redirect(probe) => {
            format!("{failure}; the kubelet follows the redirect")
        }
        Some(probe) => format!("{failure}; the kubelet gets {} there", probe.outcome),
        None => failure,
    }
}

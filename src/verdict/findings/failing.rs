//! `lb-failing`.

use super::Rule;
use crate::model::findings::traffic::LB_FAILING;
use crate::verdict::words::{failure, is_app_down};

pub static RULE: Rule = Rule {
    kind: &LB_FAILING,
    divergence: None,
    holds: |check, situation| situation.is_down(check) && !situation.is_ready_beside(check),
    headline: |check| format!("this pod fails {check}"),
    message: |check, situation| match situation.readiness(Some(check)) {
        Some(_) => format!("{}; readiness fails too", failure(check)),
        None => format!("{}; no readiness probe is visible", failure(check)),
    },
    fix: |check, advisor| {
        if is_app_down(check) { advisor.look_at_app() } else { advisor.for_failure(check) }
    },
};

//! `lb-flapping`.

use super::Rule;
use crate::catalog::findings::traffic::LB_FLAPPING;
use crate::verdict::words::{path_of, say};

pub static RULE: Rule = Rule {
    kind: &LB_FLAPPING,
    divergence: None,
    holds: |check, situation| check.is_flapping(situation.rules.window),
    headline: |check| format!("this pod passes {check} only some of the time"),
    message: |check, _| {
        format!("{} on {} keeps changing between pass and fail", check.prober.label, path_of(check))
    },
    fix: |_, _| vec![say(LB_FLAPPING.remedy)],
};

//! `path-mismatch`.

use super::Rule;
use crate::model::findings::traffic::PATH_MISMATCH;
use crate::verdict::judgement::Divergence;
use crate::verdict::words::{path_of, readiness_paths};

pub static RULE: Rule = Rule {
    kind: &PATH_MISMATCH,
    divergence: Some(Divergence::Path),
    holds: |check, situation| {
        let probed = &situation.readiness_paths;
        !probed.is_empty() && check.path.as_ref().is_some_and(|path| !probed.contains(&path))
    },
    headline: |check| format!("{check} and the readiness probe ask for different paths"),
    message: |check, situation| {
        let probed = readiness_paths(situation, " and ");
        format!("the load balancer checks {}, the readiness probe {probed}", path_of(check))
    },
    fix: |check, advisor| advisor.for_path(check),
};

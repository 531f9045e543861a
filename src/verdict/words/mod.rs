//! Puts a judgement into words for the person on call.

mod advice;
mod failure;
mod notes;
mod summary;

pub use advice::{Advisor, followed_redirect, is_app_down, say};
pub use failure::failure;
pub use notes::notes;
pub use summary::summary;

use super::evidence::Series;
use super::judge::Situation;
use crate::model::probers::Prober;

pub fn readiness_paths(situation: &Situation<'_>, separator: &str) -> String {
    situation.readiness_paths.iter().map(|path| path.as_str()).collect::<Vec<_>>().join(separator)
}

pub fn path_of(check: &Series) -> &str {
    check.path.as_ref().map_or("the port", |path| path.as_str())
}

/// "200", or "200 to 399".
pub fn accepted_statuses(prober: &Prober) -> String {
    let ranges = prober.success.iter().map(|range| match (range.start(), range.end()) {
        (start, end) if start == end => start.to_string(),
        (start, end) => format!("{start} to {end}"),
    });
    ranges.collect::<Vec<_>>().join(" or ")
}

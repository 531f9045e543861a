//! Puts a judgement into words for the person on call.

mod fix;
mod message;
mod notes;
mod summary;

pub use notes::notes;
pub use summary::summary;

use super::Diagnosis;
use super::evidence::Series;
use super::judge::Situation;
use super::judgement::Fault;
use crate::catalog::findings::Finding;
use crate::catalog::probers::Prober;
use crate::observation::PodName;

pub fn diagnose(fault: &Fault<'_>, situation: &Situation<'_>, pod: &PodName) -> Diagnosis {
    let paths = readiness_paths(situation, ",");
    Diagnosis {
        finding: Finding {
            kind: fault.kind,
            reason: None,
            severity: fault.severity,
            message: message::message(fault, situation),
            fix: fix::fix(fault, situation, pod),
        },
        prober: fault.prober,
        lb_path: fault.lb_path().cloned(),
        probe_path: Some(paths).filter(|paths| !paths.is_empty()),
        since: None,
    }
}

fn readiness_paths(situation: &Situation<'_>, separator: &str) -> String {
    situation.readiness_paths.iter().map(|path| path.as_str()).collect::<Vec<_>>().join(separator)
}

fn path_of(check: &Series) -> &str {
    check.path.as_ref().map_or("the port", |path| path.as_str())
}

/// "200", or "200 to 399".
fn accepted_statuses(prober: &Prober) -> String {
    let ranges = prober.success.iter().map(|range| match (range.start(), range.end()) {
        (start, end) if start == end => start.to_string(),
        (start, end) => format!("{start} to {end}"),
    });
    ranges.collect::<Vec<_>>().join(" or ")
}

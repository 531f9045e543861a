//! Decides which findings are causes, and which only follow from one.

use std::cmp::Reverse;

use crate::lb::{Basis, Finding};
use crate::model::phrases::capitalised;
use crate::model::stages::{Severity, Stage};

/// What else can account for a failure that no rule has explained.
#[derive(Debug, Clone, Copy, Default)]
pub struct Circumstances {
    /// The pods give the answer that the check wants, so no fault of their answer explains it.
    pub pods_pass: bool,
    /// A frontend of the backend has a fault of its own.
    pub has_frontend_fault: bool,
    /// The user has accepted a fault of this backend.
    pub has_accepted_fault: bool,
}

/// The findings that follow from no other, the worst first and then by stage.
///
/// A cause is as severe as the worst of its consequences. Where it was seen, and a consequence says
/// what in the objects leads to it, it takes that sentence over.
pub fn causes(mut findings: Vec<Finding>, circumstances: Circumstances) -> Vec<Finding> {
    findings.retain(|finding| match finding.basis {
        Basis::Objects | Basis::Seen => true,
        Basis::Guess => !circumstances.has_frontend_fault,
        Basis::Unexplained => {
            !circumstances.has_frontend_fault && !circumstances.has_accepted_fault
        }
    });
    findings.sort_by_key(|finding| (finding.stage, Reverse(finding.severity)));

    let roots =
        Vec::from_iter((0..findings.len()).map(|place| root_of(place, &findings, circumstances)));
    for (place, &root) in roots.iter().enumerate() {
        if let Ok([consequence, cause]) = findings.get_disjoint_mut([place, root]) {
            absorb(cause, consequence);
        }
    }

    let kept = findings.into_iter().enumerate().filter(|(place, _)| roots[*place] == *place);
    let mut causes = Vec::from_iter(kept.map(|(_, finding)| finding));
    causes.sort_by_key(|finding| (Reverse(finding.severity), finding.stage));
    causes
}

/// The place of the finding at the start of this one's chain of causes. Findings that follow from
/// each other in a circle all stay.
fn root_of(place: usize, findings: &[Finding], circumstances: Circumstances) -> usize {
    let mut current = place;
    for _ in findings {
        let is_cause = |&other: &usize| {
            other != current && explains(&findings[other], &findings[current], circumstances)
        };
        match (0..findings.len()).find(is_cause) {
            Some(cause) => current = cause,
            None => return current,
        }
    }
    place
}

fn explains(cause: &Finding, finding: &Finding, circumstances: Circumstances) -> bool {
    if !cause.is_fault() {
        return false;
    }
    if finding.follows.contains(&cause.rule) {
        return true;
    }
    let keeps_checks_out = cause.stage == Stage::Network
        || (cause.stage <= Stage::HealthCheck && cause.severity == Severity::Critical);
    let may_fail_pods = cause.stage <= Stage::HealthCheck && !circumstances.pods_pass;
    match (finding.basis, cause.basis) {
        (Basis::Objects | Basis::Seen, _) | (_, Basis::Unexplained) => false,
        (Basis::Guess | Basis::Unexplained, _) => keeps_checks_out || may_fail_pods,
    }
}

fn absorb(cause: &mut Finding, consequence: &Finding) {
    cause.severity = cause.severity.max(consequence.severity);
    if cause.basis == Basis::Seen && consequence.says_why.contains(&cause.rule) {
        cause.message += &format!(". {}", capitalised(&consequence.message));
    }
}

use super::shared::seen;
use super::shared::seen::SeenFailure;
use super::{firewall_blocks, local_traffic_policy, shared_selector, stale_check};
use crate::k8s::Store;
use crate::lb::{Basis, Facts, Finding, PodEvidence, Rule};
use crate::model::phrases::listed;
use crate::model::requests::{Request, Transcript};
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "pods-failing",
    stage: Stage::HealthCheck,
    severity: Severity::Warning,
    summary: "some Ready pods fail the check while others pass",
    explanation: "One passing pod keeps the backend healthy, and carries the load. It is critical \
        from half of the pods. The message names the zone, node or revision that only they share.",
    fix: "Roll back that revision, or look at that node or zone. Otherwise compare a failing pod \
        with a passing one.",
    conditions: &[some_fail],
    on_pod: None,
};

const MAX_NAMED: usize = 5;

fn some_fail(facts: &Facts<'_, '_>) -> Option<Finding> {
    let failing = Vec::from_iter(facts.pods_that_pass(false));
    let passing = Vec::from_iter(facts.pods_that_pass(true));
    let first = failing.first()?;
    if passing.is_empty() {
        return None;
    }
    let seen = SeenFailure::of(facts);
    let (pods, is_one) = seen::failing_pods(facts);
    let mut message =
        format!("{pods} fail{} {}", if is_one { "s" } else { "" }, facts.info.prober.title);
    message.extend(
        seen.as_ref()
            .and_then(|seen| seen.symptom.sign.outcome())
            .map(|got| format!(", with {got}")),
    );
    message += &format!(". That is {}", listed(failing.iter().map(|pod| pod.name), MAX_NAMED));
    message.extend(what_they_share(facts.store, &failing, &passing));

    // A change to the check is the fix only if the other pods pass that too.
    let suits_all = |check: Request| {
        passing.iter().all(|pod| pod.transcript.is_some_and(|it| it.passes(&check) == Some(true)))
    };
    let fix = match &seen {
        Some(seen) if seen.asked.and_then(Transcript::solved_check).is_some_and(suits_all) => {
            seen.fix(facts)
        }
        _ => seen::look_at_pod(
            facts,
            first.name,
            "the same check passes on the other pods, so look at what differs in these:",
        ),
    };
    let severity =
        if failing.len() >= passing.len() { Severity::Critical } else { Severity::Warning };
    let finding =
        RULE.finding(facts.at_port(), message).severity(severity).basis(Basis::Seen).fix(fix);
    let causes = [
        &shared_selector::RULE,
        &firewall_blocks::RULE,
        &stale_check::RULE,
        &local_traffic_policy::RULE,
    ];
    Some(finding.follows(causes))
}

/// The end of a sentence, for the first trait that all failing pods have and no passing one has.
fn what_they_share(
    store: &Store,
    failing: &[&PodEvidence<'_>],
    passing: &[&PodEvidence<'_>],
) -> Option<String> {
    let traits = |evidence: &PodEvidence<'_>| {
        let Some(pod) = evidence.pod else { return Vec::new() };
        let node = Some(pod.status.node.as_str()).filter(|node| !node.is_empty());
        let all =
            [("of revision", pod.revision()), ("in zone", store.zone_of(pod)), ("on node", node)];
        Vec::from_iter(
            all.into_iter().filter_map(|(kind, value)| Some(format!("{kind} {}", value?))),
        )
    };
    let shared = traits(failing.first()?).into_iter().find(|one| {
        failing.iter().all(|pod| traits(pod).contains(one))
            && !passing.iter().any(|pod| traits(pod).contains(one))
    })?;
    Some(format!(", {}{shared}, where no pod passes", if failing.len() > 1 { "all " } else { "" }))
}

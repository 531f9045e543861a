use super::{mesh_blocks, network_policy_blocks, not_listening};
use crate::lb::{Basis, Facts, Finding, Fix, Rule};
use crate::model::phrases::joined;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "firewall-blocks",
    stage: Stage::Network,
    severity: Severity::Critical,
    summary: "the cloud's firewall does not admit the health checkers",
    explanation: "Google's checks come from 35.191.0.0/16, and a VPC denies whatever no rule allows. GKE makes the rule itself, but cannot in a Shared VPC without permissions in the host project. A deny rule or a firewall policy can also come before it. It takes `probelens check --cloud` to see this. Where a rule that could decide cannot be judged, the finding is `info`, with the reason `unknown`.\n\nOn AWS, `security-group` means that a pod answers while its readiness gate says that the check times out, or that the controller cannot open the targets' groups. With `own-groups`, it was told not to.",
    fix: "On GKE, add a rule that admits the checkers to the checked port, ahead of any rule that denies them. `probelens check --cloud` prints the command with your project, network, tags and port. In a Shared VPC, run it in the host project.\n\nOn AWS, let the security groups of the nodes or pods admit the load balancer to the checked port.",
    conditions: &[in_live_state, check_times_out],
    on_pod: None,
};

fn in_live_state(facts: &Facts<'_, '_>) -> Option<Finding> {
    let obstructions = &facts.evidence.cloud.as_ref()?.obstructions;
    let certain = Vec::from_iter(obstructions.iter().filter(|one| one.is_certain));
    if certain.is_empty() {
        let finding = RULE.finding(facts.at_port(), &obstructions.first()?.message);
        return Some(finding.reason("unknown").severity(Severity::Info).basis(Basis::Seen));
    }
    let message = joined(certain.iter().map(|one| &one.message), ". Also, ");
    let fix = certain.iter().map(|one| one.fix.clone()).fold(Fix::default(), Fix::and);
    Some(RULE.finding(facts.at_port(), message).basis(Basis::Seen).fix(fix))
}

fn check_times_out(facts: &Facts<'_, '_>) -> Option<Finding> {
    let info = facts.info;
    let mut gates = facts.reported.closed_gates.iter().filter(|gate| gate.is_timeout);
    let (gate, caller) = gates.find_map(|gate| Some((gate, answered_caller(facts, &gate.pod)?)))?;
    let message = format!(
        "{}'s check of pod {} times out, and the pod answers {caller} on that port. So something \
         between them drops it, most likely {}",
        info.cloud, gate.pod, info.firewall
    );
    // A file is a record of the past.
    let severity = if facts.store.is_from_cluster { Severity::Critical } else { Severity::Warning };
    let finding = RULE.finding(facts.at_port(), message).severity(severity);
    let finding = finding.reason("security-group").basis(Basis::Seen);
    let causes = [&network_policy_blocks::RULE, &mesh_blocks::RULE, &not_listening::RULE];
    Some(finding.follows(causes).fix(facts.model?.admit_checkers()))
}

/// Who gets an answer in time from the checked port of a pod. A wrong path gets one too.
fn answered_caller(facts: &Facts<'_, '_>, pod: &str) -> Option<&'static str> {
    let asked = facts.transcripts().find(|asked| asked.pod.name == pod);
    if let Some((asked, answer)) = asked.and_then(|it| Some((it, it.of_check()?.answer()?))) {
        let check = &asked.plan.check;
        let is_answer = answer.outcome.status().is_some() || check.accepts(answer);
        return (is_answer && !answer.is_later_than(check.timeout)).then_some("probelens");
    }
    // Its containers are ready, so its readiness probe is answered within that probe's timeout.
    let prediction = facts.check_at_pods()?;
    let probe = prediction.readiness.filter(|it| it.port() == prediction.checked_port())?;
    let is_as_patient = prediction.check.timing.timeout_seconds >= probe.spec.timeout_seconds;
    let shows_as_much = probe.http().is_some() || !prediction.check.protocol.has_paths();
    (is_as_patient && shows_as_much).then_some("the kubelet")
}

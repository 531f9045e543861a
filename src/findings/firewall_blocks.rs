use super::{mesh_blocks, network_policy_blocks, not_listening};
use crate::lb::{Basis, ClosedGate, Facts, Finding, Fix, Rule};
use crate::model::phrases::joined;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "firewall-blocks",
    stage: Stage::Network,
    severity: Severity::Critical,
    summary: "the cloud's firewall does not admit the health checkers",
    explanation: "Google's checks come from 35.191.0.0/16, and a VPC denies whatever no rule allows. GKE makes the rule itself, but cannot in a Shared VPC without permissions in the host project. A deny rule or a firewall policy can also come before it. It takes `probelens check --cloud` to see this. Where a rule that could decide cannot be judged, the finding is `info`, with the reason `unknown`.\n\nOn AWS the reason is `security-group`: a pod's readiness gate says that its check times out, while the pod answers probelens.",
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
    let answers = |gate: &&ClosedGate| {
        let asked = facts.transcripts().find(|asked| asked.pod.name == gate.pod);
        let answer =
            asked.and_then(|asked| asked.of_check()?.answer().map(|answer| (asked, answer)));
        answer.is_some_and(|(asked, it)| {
            it.outcome.status().is_some() && !it.is_later_than(asked.plan.check.timeout)
        })
    };
    let gate = facts.reported.closed_gates.iter().filter(|gate| gate.is_timeout).find(answers)?;
    let info = facts.info;
    let message = format!(
        "{}'s check of pod {} times out, and the pod answers probelens at once. So something \
         between them drops it, most likely {}",
        info.cloud, gate.pod, info.firewall
    );
    let finding =
        RULE.finding(facts.at_port(), message).reason("security-group").basis(Basis::Seen);
    let causes = [&network_policy_blocks::RULE, &mesh_blocks::RULE, &not_listening::RULE];
    Some(finding.follows(causes).fix(facts.model?.admit_checkers()))
}

//! The words for a firewall that keeps Google's checkers out, and the command that lets them in.

use crate::lb::cloud::firewall::{CHECKERS, Effect, Obstruction, RuleName};
use crate::lb::cloud::{Advice, Cause};
use crate::model::cloud::firewall::{DEFAULT_PRIORITY, FirewallTarget, LayerKind};
use crate::model::findings::Step;
use crate::model::text::shell_word;
use crate::render::causes::Words;
use crate::render::causes::phrases::checker_ranges;

const MAX_RULE_NAME_CHARS: usize = 63;

pub fn words(Cause::Firewall(found): &Cause) -> Words {
    let flow = format!("{CHECKERS} to port {} on node {}", found.port, found.node.instance.name);
    let some = if found.effect == Effect::BlocksSome { "a part of " } else { "" };
    Words::of(match &found.by {
        Some(rule) if found.effect == Effect::Unknown => {
            format!(
                "whether the firewall admits {flow} is unknown: {} cannot be judged",
                rule_name(rule)
            )
        }
        Some(rule) => format!("{} denies {some}{flow}", rule_name(rule)),
        None => format!(
            "no firewall rule of the network {} admits {some}{flow}",
            found.node.network.name
        ),
    })
}

fn rule_name(rule: &RuleName) -> String {
    let policy = match rule.layer {
        LayerKind::Hierarchical => format!("the hierarchical firewall policy {}", rule.policy),
        _ => format!("the firewall policy {}", rule.policy),
    };
    match (rule.layer, rule.priority) {
        (LayerKind::Vpc, Some(priority)) => {
            format!("the firewall rule {} (priority {priority})", rule.name)
        }
        (_, Some(priority)) => format!("rule {priority} of {policy}"),
        (_, None) => policy,
    }
}

pub fn advice(Advice::AdmitThroughFirewall(found): &Advice) -> Vec<Step> {
    let Some(rule) = &found.by else {
        let advice = "Let Google's checkers through the firewall:".to_owned();
        return vec![Step::Say(advice), Step::Run(vpc_rule(found, DEFAULT_PRIORITY))];
    };
    let command = rule.priority_before.and_then(|priority| match rule.layer {
        LayerKind::Vpc => Some(vpc_rule(found, priority)),
        _ => policy_rule(found, rule, priority),
    });
    match command {
        Some(command) => {
            vec![
                Step::Say(format!("Let Google's checkers in ahead of {}:", rule_name(rule))),
                Step::Run(command),
            ]
        }
        None => vec![Step::Say(format!(
            "No rule of yours can come before {}, so it must be changed to leave {CHECKERS} out.",
            rule_name(rule)
        ))],
    }
}

fn vpc_rule(found: &Obstruction, priority: u32) -> String {
    let Obstruction { node, port, .. } = found;
    // GKE gives every node of a cluster one tag that ends in `-node`.
    let tag = node.tags.iter().find(|tag| tag.ends_with("-node")).or(node.tags.first());
    let target = tag.map(|tag| flag("target-tags", tag)).or_else(|| account_flag(node));
    let mut name = format!("allow-checks-{port}-{}", tag.unwrap_or(&node.network.name));
    name =
        name.chars().take(MAX_RULE_NAME_CHARS).collect::<String>().trim_end_matches('-').to_owned();
    let place = [flag("project", &node.network.project), flag("network", &node.network.name)];
    let lines = [
        format!("gcloud compute firewall-rules create {}", shell_word(&name)),
        place.into_iter().chain(target).collect::<Vec<_>>().join(" "),
        format!("--priority={priority} --source-ranges={} --allow=tcp:{port}", checker_ranges()),
    ];
    lines.join(" \\\n  ")
}

fn policy_rule(found: &Obstruction, rule: &RuleName, priority: u32) -> Option<String> {
    let node = &found.node;
    let project = flag("project", &node.network.project);
    let (group, mut place) = match rule.layer {
        LayerKind::Hierarchical => ("firewall-policies", Vec::new()),
        LayerKind::GlobalNetwork => {
            ("network-firewall-policies", vec![project, "--global-firewall-policy".to_owned()])
        }
        LayerKind::RegionalNetwork => {
            let (region, _) = node.instance.zone.rsplit_once('-')?;
            ("network-firewall-policies", vec![project, flag("firewall-policy-region", region)])
        }
        LayerKind::Vpc | LayerKind::System | LayerKind::Other => return None,
    };
    place.insert(0, flag("firewall-policy", &rule.policy));
    place.extend(account_flag(node));
    let lines = [
        format!(
            "gcloud compute {group} rules create {priority} --action=allow --direction=INGRESS"
        ),
        place.join(" "),
        format!("--src-ip-ranges={} --layer4-configs=tcp:{}", checker_ranges(), found.port),
    ];
    Some(lines.join(" \\\n  "))
}

fn account_flag(node: &FirewallTarget) -> Option<String> {
    node.service_accounts.first().map(|account| flag("target-service-accounts", account))
}

fn flag(name: &str, value: &str) -> String {
    shell_word(&format!("--{name}={value}"))
}

//! Words for what Google Cloud showed, and for what it did not.

use super::Words;
use crate::k8s::Object;
use crate::lb::cloud::firewall::{CHECKERS, Effect, Obstruction, RuleName};
use crate::lb::cloud::{Advice, Cause};
use crate::lb::{BackendId, ControllerInfo};
use crate::model::cloud::firewall::{LayerKind, Node};
use crate::model::cloud::{BackendService, CloudGap, CloudPart, CloudState};
use crate::model::findings::Step;
use crate::model::probers::google_ranges;
use crate::model::text::{count_of, shell_word};

/// Further backends with no backend service are only counted.
const MAX_MISSING_NAMED: usize = 3;
const DEFAULT_PRIORITY: u32 = 1000;

pub fn words(Cause::Firewall(found): &Cause, _object: &Object, _info: &ControllerInfo) -> Words {
    Words::of(firewall_message(found))
}

pub fn advice(Advice::AdmitThroughFirewall(found): &Advice) -> Vec<Step> {
    firewall_fix(found)
}

/// `missing` are the backends for which no backend service was found.
pub fn notes(state: &CloudState, missing: &[BackendId]) -> Vec<String> {
    let mut notes: Vec<_> = state.gaps.iter().map(gap).collect();
    if state.is_list_complete && !missing.is_empty() {
        let mut names: Vec<_> =
            missing.iter().take(MAX_MISSING_NAMED).map(ToString::to_string).collect();
        if missing.len() > MAX_MISSING_NAMED {
            names.push(format!("{} more", missing.len() - MAX_MISSING_NAMED));
        }
        notes.push(format!(
            "Google has no backend service for {}. It may not have been made yet.",
            names.join(", ")
        ));
    }
    notes
}

fn gap(CloudGap { subject, error }: &CloudGap) -> String {
    let what = match subject {
        CloudPart::Everything => "Nothing was read from Google Cloud",
        CloudPart::BackendServices => "Not every backend service could be listed",
        CloudPart::LiveCheck => {
            "A live check could not be read, so its firewall is not judged either"
        }
        CloudPart::EndpointHealth => {
            "The health of some endpoints is unknown, and so is their firewall"
        }
        CloudPart::Firewall => "The firewall could not be read in full",
    };
    format!("{what}: {}.", error.to_string().trim_end_matches('.'))
}

/// A backend counts as passing with one healthy endpoint, so the others need a word.
pub fn partly_healthy(backend: &BackendId, service: &BackendService) -> Option<String> {
    let counts =
        endpoints(service).filter(|_| service.count(true) > 0 && service.count(false) > 0)?;
    Some(format!("{backend} has only {counts}. That is normal while pods start."))
}

/// "1 of 3 endpoints HEALTHY, in NAME".
pub fn endpoints(service: &BackendService) -> Option<String> {
    let all = count_of(service.endpoints.as_ref()?.len() as u64, "endpoint");
    Some(format!("{} of {all} HEALTHY, in {}", service.count(true), service.name))
}

fn firewall_message(found: &Obstruction) -> String {
    let flow = format!("{CHECKERS} to port {} on node {}", found.port, found.node.instance.name);
    let some = if found.effect == Effect::BlocksSome { "a part of " } else { "" };
    match &found.by {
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
    }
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

fn firewall_fix(found: &Obstruction) -> Vec<Step> {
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
    // GKE gives every node of a cluster one tag that ends so.
    let tag = node.tags.iter().find(|tag| tag.ends_with("-node")).or(node.tags.first());
    let target = tag.map(|tag| flag("target-tags", tag)).or_else(|| account_flag(node));
    let mut name = format!("allow-checks-{port}-{}", tag.unwrap_or(&node.network.name));
    name = name.chars().take(63).collect::<String>().trim_end_matches('-').to_owned();
    let place = [flag("project", &node.network.project), flag("network", &node.network.name)];
    let lines = [
        format!("gcloud compute firewall-rules create {}", shell_word(&name)),
        place.into_iter().chain(target).collect::<Vec<_>>().join(" "),
        format!("--priority={priority} --source-ranges={} --allow=tcp:{port}", sources()),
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
        format!("--src-ip-ranges={} --layer4-configs=tcp:{}", sources(), found.port),
    ];
    Some(lines.join(" \\\n  "))
}

fn account_flag(node: &Node) -> Option<String> {
    node.service_accounts.first().map(|account| flag("target-service-accounts", account))
}

fn flag(name: &str, value: &str) -> String {
    shell_word(&format!("--{name}={value}"))
}

fn sources() -> String {
    google_ranges().map(|range| range.to_string()).collect::<Vec<_>>().join(",")
}

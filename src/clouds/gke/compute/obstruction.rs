//! Says where the effective firewall keeps Google's checkers from a backend's endpoints, and how to
//! let them in.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::Ipv4Net;

use super::BackendService;
use super::firewall::{
    Admission, CheckFlow, DEFAULT_PRIORITY, DecidingRule, Firewall, FirewallLayer, FirewallTarget,
    LayerKind,
};
use crate::clouds::gke::firewall_rule::{checker_ranges, rule_name};
use crate::lb::Fix;
use crate::lb::evidence::Obstruction;
use crate::model::phrases::joined;
use crate::model::text::shell_word;

/// The one range that Google now lists for its checkers. A fix opens the older one too.
const CHECKERS: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(35, 191, 0, 0), 16);

/// One for each way in which node pools are blocked, or cannot be judged.
pub fn all(service: &BackendService, firewalls: &[Firewall]) -> Vec<Obstruction> {
    let Some(check) = &service.check else { return Vec::new() };
    let mut told = Vec::new();
    let mut obstructions = Vec::new();
    // An endpoint that is healthy shows that the checks get through, whatever the rules seem to
    // say.
    for endpoint in service.endpoints.iter().flatten().filter(|it| it.is_healthy != Some(true)) {
        let in_pool = |firewall: &&Firewall| {
            endpoint.instance.as_ref().is_some_and(|it| firewall.node.instance.is_in_pool_of(it))
        };
        let port = check.fields.fixed_port().or(endpoint.port);
        let (Some(firewall), Some(IpAddr::V4(destination)), Some(port)) =
            (firewalls.iter().find(in_pool), endpoint.address, port)
        else {
            continue;
        };
        let admission = firewall.admits(CheckFlow { sources: CHECKERS, destination, port });
        let way = (port, admission, &firewall.node.tags);
        if !told.contains(&way) {
            told.push(way);
            obstructions.extend(describe(admission, &firewall.node, port));
        }
    }
    obstructions
}

fn describe(admission: Admission<'_>, node: &FirewallTarget, port: u16) -> Option<Obstruction> {
    let flow = format!("{CHECKERS} to port {port} on node {}", node.instance.name);
    let (by, some) = match admission {
        Admission::Admitted => return None,
        Admission::Unknown(by) => {
            let message = format!(
                "whether the firewall admits {flow} is unknown: {} cannot be judged",
                name_of(by)
            );
            return Some(Obstruction { is_certain: false, message, fix: Fix::default() });
        }
        Admission::Blocked { by, is_partial } => (by, if is_partial { "a part of " } else { "" }),
    };
    let (message, fix) = match by {
        Some(by) => {
            (format!("{} denies {some}{flow}", name_of(by)), admit_ahead_of(by, node, port))
        }
        None => (
            format!("no firewall rule of the network {} admits {some}{flow}", node.network.name),
            Fix::saying("Let Google's checkers through the firewall:").run(vpc_rule(
                node,
                port,
                DEFAULT_PRIORITY,
            )),
        ),
    };
    Some(Obstruction { is_certain: true, message, fix })
}

fn name_of(DecidingRule { layer, rule }: DecidingRule<'_>) -> String {
    let hierarchical = if layer.kind == LayerKind::Hierarchical { "hierarchical " } else { "" };
    let policy = format!("the {hierarchical}firewall policy {}", layer.name);
    match (layer.kind, rule) {
        (LayerKind::Vpc, Some(rule)) => {
            format!("the firewall rule {} (priority {})", rule.name, rule.priority)
        }
        (_, Some(rule)) => format!("rule {} of {policy}", rule.priority),
        (_, None) => policy,
    }
}

fn admit_ahead_of(by: DecidingRule<'_>, node: &FirewallTarget, port: u16) -> Fix {
    let priority = by.rule.and_then(|rule| free_before(by.layer, rule.priority));
    let command = priority.and_then(|priority| match by.layer.kind {
        LayerKind::Vpc => Some(vpc_rule(node, port, priority)),
        _ => policy_rule(by.layer, node, port, priority),
    });
    match command {
        Some(command) => {
            Fix::saying(format!("Let Google's checkers in ahead of {}:", name_of(by))).run(command)
        }
        None => Fix::saying(format!(
            "No rule of yours can come before {}, so it must be changed to leave {CHECKERS} out.",
            name_of(by)
        )),
    }
}

/// VPC rules may share a priority, and the rules of a policy may not.
fn free_before(layer: &FirewallLayer, priority: u32) -> Option<u32> {
    let is_taken = |candidate| layer.rules.iter().flatten().any(|rule| rule.priority == candidate);
    (0..priority).rev().find(|&candidate| layer.kind == LayerKind::Vpc || !is_taken(candidate))
}

fn vpc_rule(node: &FirewallTarget, port: u16, priority: u32) -> String {
    // GKE gives every node of a cluster one tag that ends in `-node`.
    let tag = node.tags.iter().find(|tag| tag.ends_with("-node")).or(node.tags.first());
    let target = tag.map(|tag| flag("target-tags", tag)).or_else(|| account_flag(node));
    let name = rule_name(&format!("allow-checks-{port}-{}", tag.unwrap_or(&node.network.name)));
    let place = [flag("project", &node.network.project), flag("network", &node.network.name)];
    let lines = [
        format!("gcloud compute firewall-rules create {name}"),
        joined(place.into_iter().chain(target), " "),
        format!("--priority={priority} --source-ranges={} --allow=tcp:{port}", checker_ranges()),
    ];
    lines.join(" \\\n  ")
}

fn policy_rule(
    layer: &FirewallLayer,
    node: &FirewallTarget,
    port: u16,
    priority: u32,
) -> Option<String> {
    let project = flag("project", &node.network.project);
    let (group, mut place) = match layer.kind {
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
    place.insert(0, flag("firewall-policy", &layer.name));
    place.extend(account_flag(node));
    let lines = [
        format!(
            "gcloud compute {group} rules create {priority} --action=allow \
            --direction=INGRESS"
        ),
        place.join(" "),
        format!("--src-ip-ranges={} --layer4-configs=tcp:{port}", checker_ranges()),
    ];
    Some(lines.join(" \\\n  "))
}

fn account_flag(node: &FirewallTarget) -> Option<String> {
    node.service_accounts.first().map(|account| flag("target-service-accounts", account))
}

fn flag(name: &str, value: &str) -> String {
    shell_word(&format!("--{name}={value}"))
}

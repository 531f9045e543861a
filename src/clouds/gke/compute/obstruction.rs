//! Says where the effective firewall keeps Google's checkers or proxies from a backend's endpoints,
//! and how to let them in.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;

use super::firewall::{
    Admission, CheckFlow, DEFAULT_PRIORITY, DecidingRule, Firewall, FirewallLayer, FirewallTarget,
    LayerKind,
};
use super::{BackendEndpoint, BackendService};
use crate::clouds::gke::firewall_rule::{checker_ranges, rule_name};
use crate::lb::Fix;
use crate::lb::evidence::Obstruction;
use crate::model::phrases::joined;
use crate::model::text::shell_word;

/// The one range that Google now lists for its checkers. A fix opens the older one too.
const CHECKERS: IpNet = IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(35, 191, 0, 0)), 16);
const IPV6_CHECKERS: IpNet =
    IpNet::new_assert(IpAddr::V6(Ipv6Addr::new(0x2600, 0x2d00, 1, 0xb029, 0, 0, 0, 0)), 64);

/// Who must reach which port of the endpoints.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Callers {
    range: IpNet,
    port: u16,
    are_proxies: bool,
}

impl Callers {
    fn name(self) -> &'static str {
        if self.are_proxies { "the load balancer's proxies" } else { "Google's checkers" }
    }

    fn ranges_to_open(self) -> String {
        if self.range == CHECKERS { checker_ranges() } else { self.range.to_string() }
    }

    /// The start of the name of a rule for them. One rule cannot have both kinds of address.
    fn rule(self) -> String {
        let who = if self.are_proxies { "proxies" } else { "checks" };
        let version = if self.range.addr().is_ipv6() { "-ipv6" } else { "" };
        format!("allow-{who}{version}-{}", self.port)
    }
}

/// One for each way in which node pools are blocked, or cannot be judged.
pub fn all(service: &BackendService, firewalls: &[Firewall]) -> Vec<Obstruction> {
    let mut told = Vec::new();
    let mut obstructions = Vec::new();
    for endpoint in service.endpoints.iter().flatten() {
        let in_pool = |firewall: &&Firewall| {
            endpoint.instance.as_ref().is_some_and(|it| firewall.node.instance.is_in_pool_of(it))
        };
        let Some((firewall, destination)) = firewalls.iter().find(in_pool).zip(endpoint.address)
        else {
            continue;
        };
        for callers in callers_of(service, endpoint, firewall) {
            let flow = CheckFlow { sources: callers.range, destination, port: callers.port };
            let admission = firewall.admits(flow);
            let way = (callers, admission, &firewall.node.tags);
            if !told.contains(&way) {
                told.push(way);
                obstructions.extend(describe(admission, &firewall.node, callers));
            }
        }
    }
    obstructions
}

fn callers_of(
    service: &BackendService,
    endpoint: &BackendEndpoint,
    firewall: &Firewall,
) -> Vec<Callers> {
    let is_ipv6 = endpoint.address.is_some_and(|address| address.is_ipv6());
    // An endpoint that is healthy shows that the checks get through, whatever the rules seem to say.
    let check = service.check.as_ref().filter(|_| endpoint.is_healthy != Some(true));
    let checked_port = check.and_then(|check| check.fields.fixed_port().or(endpoint.port));
    let range = if is_ipv6 { IPV6_CHECKERS } else { CHECKERS };
    let checkers = checked_port.map(|port| Callers { range, port, are_proxies: false });

    let subnets = firewall.proxy_subnets.iter().filter(|it| it.addr().is_ipv6() == is_ipv6);
    let serving_port = endpoint.port.filter(|_| service.has_own_proxies);
    let proxies = subnets
        .filter_map(|&range| Some(Callers { range, port: serving_port?, are_proxies: true }));
    checkers.into_iter().chain(proxies).collect()
}

fn describe(
    admission: Admission<'_>,
    node: &FirewallTarget,
    callers: Callers,
) -> Option<Obstruction> {
    let Callers { range, port, are_proxies } = callers;
    let subnet = if are_proxies { "the proxy-only subnet " } else { "" };
    let flow = format!("{subnet}{range} to port {port} on node {}", node.instance.name);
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
            (format!("{} denies {some}{flow}", name_of(by)), admit_ahead_of(by, node, callers))
        }
        None => (
            format!("no firewall rule of the network {} admits {some}{flow}", node.network.name),
            Fix::saying(format!("Let {} through the firewall:", callers.name())).run(vpc_rule(
                node,
                callers,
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

fn admit_ahead_of(by: DecidingRule<'_>, node: &FirewallTarget, callers: Callers) -> Fix {
    let priority = by.rule.and_then(|rule| free_before(by.layer, rule.priority));
    let command = priority.and_then(|priority| match by.layer.kind {
        LayerKind::Vpc => Some(vpc_rule(node, callers, priority)),
        _ => policy_rule(by.layer, node, callers, priority),
    });
    match command {
        Some(command) => {
            Fix::saying(format!("Let {} in ahead of {}:", callers.name(), name_of(by))).run(command)
        }
        None => Fix::saying(format!(
            "No rule of yours can come before {}, so it must be changed to leave {} out.",
            name_of(by),
            callers.range
        )),
    }
}

/// VPC rules may share a priority, and the rules of a policy may not.
fn free_before(layer: &FirewallLayer, priority: u32) -> Option<u32> {
    let is_taken = |candidate| layer.rules.iter().flatten().any(|rule| rule.priority == candidate);
    (0..priority).rev().find(|&candidate| layer.kind == LayerKind::Vpc || !is_taken(candidate))
}

fn vpc_rule(node: &FirewallTarget, callers: Callers, priority: u32) -> String {
    let (ranges, port) = (callers.ranges_to_open(), callers.port);
    // GKE gives every node of a cluster one tag that ends in `-node`.
    let tag = node.tags.iter().find(|tag| tag.ends_with("-node")).or(node.tags.first());
    let target = tag.map(|tag| flag("target-tags", tag)).or_else(|| account_flag(node));
    let name = rule_name(&format!("{}-{}", callers.rule(), tag.unwrap_or(&node.network.name)));
    let place = [flag("project", &node.network.project), flag("network", &node.network.name)];
    let lines = [
        format!("gcloud compute firewall-rules create {name}"),
        joined(place.into_iter().chain(target), " "),
        format!("--priority={priority} --source-ranges={ranges} --allow=tcp:{port}"),
    ];
    lines.join(" \\\n  ")
}

fn policy_rule(
    layer: &FirewallLayer,
    node: &FirewallTarget,
    callers: Callers,
    priority: u32,
) -> Option<String> {
    let (ranges, port) = (callers.ranges_to_open(), callers.port);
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
        format!("--src-ip-ranges={ranges} --layer4-configs=tcp:{port}"),
    ];
    Some(lines.join(" \\\n  "))
}

fn account_flag(node: &FirewallTarget) -> Option<String> {
    node.service_accounts.first().map(|account| flag("target-service-accounts", account))
}

fn flag(name: &str, value: &str) -> String {
    shell_word(&format!("--{name}={value}"))
}

//! Reads VPC rules and the rules of firewall policies, which the API spells differently, as one
//! type.

use std::ops::RangeInclusive;

use ipnet::IpNet;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::network_at;
use crate::clouds::gke::compute::firewall::{
    Action, Addresses, DEFAULT_PRIORITY, FirewallLayer, FirewallRule, LayerKind,
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct EffectiveFirewalls {
    firewalls: Vec<VpcRule>,
    #[serde(rename = "firewallPolicys")]
    policies: Vec<Policy>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VpcRule {
    name: String,
    priority: Option<u32>,
    direction: String,
    disabled: bool,
    allowed: Vec<ProtocolPorts>,
    denied: Vec<ProtocolPorts>,
    source_ranges: Vec<String>,
    source_tags: Vec<IgnoredAny>,
    source_service_accounts: Vec<IgnoredAny>,
    destination_ranges: Vec<String>,
    target_tags: Vec<String>,
    target_service_accounts: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProtocolPorts {
    #[serde(rename = "IPProtocol", alias = "ipProtocol")]
    protocol: String,
    ports: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Policy {
    name: String,
    r#type: String,
    /// That of its association. A hierarchical policy has none.
    priority: Option<u32>,
    rules: Vec<PolicyRule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PolicyRule {
    rule_name: String,
    priority: u32,
    action: String,
    direction: String,
    disabled: bool,
    r#match: RuleMatch,
    target_type: String,
    target_resources: Vec<String>,
    target_service_accounts: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RuleMatch {
    layer4_configs: Vec<ProtocolPorts>,
    src_ip_ranges: Vec<String>,
    src_address_groups: Vec<IgnoredAny>,
    src_fqdns: Vec<IgnoredAny>,
    src_region_codes: Vec<IgnoredAny>,
    src_secure_tags: Vec<IgnoredAny>,
    src_threat_intelligences: Vec<IgnoredAny>,
    src_networks: Vec<IgnoredAny>,
    src_network_context: String,
    src_network_type: String,
    dest_ip_ranges: Vec<String>,
    dest_address_groups: Vec<IgnoredAny>,
}

impl EffectiveFirewalls {
    /// The answer holds a rule with secure tags on its target only if they select this instance.
    pub fn into_layers(mut self) -> Vec<FirewallLayer> {
        self.policies
            .sort_by_key(|policy| policy.priority.filter(|_| policy.r#type != "HIERARCHY"));
        let rules = self.firewalls.into_iter().filter_map(VpcRule::into_rule).collect();
        let vpc = FirewallLayer { kind: LayerKind::Vpc, name: String::new(), rules: Some(rules) };
        self.policies.into_iter().map(Policy::into_layer).chain([vpc]).collect()
    }
}

impl VpcRule {
    fn into_rule(self) -> Option<FirewallRule> {
        if self.disabled || self.direction == "EGRESS" {
            return None;
        }
        let (action, ports) = if self.denied.is_empty() {
            (Action::Allow, &self.allowed)
        } else {
            (Action::Deny, &self.denied)
        };
        // Source tags and accounts stand for virtual machines, and a checker is none.
        let names_machines =
            !self.source_tags.is_empty() || !self.source_service_accounts.is_empty();
        let mut sources = addresses(&self.source_ranges, false);
        if names_machines && self.source_ranges.is_empty() {
            sources.ranges.clear();
        } else if self.source_ranges.is_empty() {
            // A VPC rule's default source is 0.0.0.0/0.
            sources.ranges.retain(|range| range.addr().is_ipv4());
        }
        Some(FirewallRule {
            priority: self.priority.unwrap_or(DEFAULT_PRIORITY),
            action,
            tcp_ports: tcp_ports(ports),
            sources,
            destinations: addresses(&self.destination_ranges, false),
            name: self.name,
            target_tags: self.target_tags,
            target_accounts: self.target_service_accounts,
            target_networks: Vec::new(),
            has_opaque_condition: false,
        })
    }
}

impl Policy {
    fn into_layer(self) -> FirewallLayer {
        let kind = match self.r#type.as_str() {
            "HIERARCHY" => LayerKind::Hierarchical,
            "SYSTEM_REGIONAL" => LayerKind::System,
            "NETWORK" => LayerKind::GlobalNetwork,
            "NETWORK_REGIONAL" => LayerKind::RegionalNetwork,
            _ => LayerKind::Other,
        };
        // Every policy ends in catch-all rules, so one with none has had them withheld.
        let is_withheld = self.rules.is_empty();
        let rules = self.rules.into_iter().filter_map(PolicyRule::into_rule).collect();
        FirewallLayer { kind, name: self.name, rules: if is_withheld { None } else { Some(rules) } }
    }
}

impl PolicyRule {
    fn into_rule(self) -> Option<FirewallRule> {
        if self.disabled || self.direction == "EGRESS" || self.target_type == "INTERNAL_MANAGED_LB"
        {
            return None;
        }
        let matcher = self.r#match;
        let opaque_sources = [
            &matcher.src_address_groups,
            &matcher.src_fqdns,
            &matcher.src_region_codes,
            &matcher.src_secure_tags,
            &matcher.src_threat_intelligences,
        ];
        let has_opaque_sources = opaque_sources.iter().any(|list| !list.is_empty());
        let has_context = [&matcher.src_network_context, &matcher.src_network_type]
            .iter()
            .any(|context| !matches!(context.as_str(), "" | "UNSPECIFIED"));
        let networks: Option<Vec<_>> =
            self.target_resources.iter().map(|link| network_at(link)).collect();
        Some(FirewallRule {
            name: self.rule_name,
            priority: self.priority,
            action: match self.action.as_str() {
                "allow" => Action::Allow,
                "deny" => Action::Deny,
                "goto_next" => Action::GotoNext,
                _ => Action::Inspect,
            },
            tcp_ports: tcp_ports(&matcher.layer4_configs),
            sources: addresses(&matcher.src_ip_ranges, has_opaque_sources),
            destinations: addresses(
                &matcher.dest_ip_ranges,
                !matcher.dest_address_groups.is_empty(),
            ),
            has_opaque_condition: has_context
                || !matcher.src_networks.is_empty()
                || networks.is_none(),
            target_tags: Vec::new(),
            target_accounts: self.target_service_accounts,
            target_networks: networks.unwrap_or_default(),
        })
    }
}

/// A rule that names no address at all covers every one.
fn addresses(ranges: &[String], has_opaque_members: bool) -> Addresses {
    if ranges.is_empty() && !has_opaque_members {
        return Addresses::all();
    }
    let parse = |text: &String| {
        text.parse().ok().or_else(|| text.parse::<std::net::IpAddr>().ok().map(IpNet::from))
    };
    let parsed: Vec<_> = ranges.iter().filter_map(parse).collect();
    Addresses {
        has_opaque_members: has_opaque_members || parsed.len() < ranges.len(),
        ranges: parsed,
    }
}

fn tcp_ports(entries: &[ProtocolPorts]) -> Vec<RangeInclusive<u16>> {
    let mut ranges = Vec::new();
    for entry in entries {
        if !matches!(entry.protocol.to_lowercase().as_str(), "tcp" | "all" | "6") {
            continue;
        }
        if entry.ports.is_empty() {
            ranges.push(0..=u16::MAX);
        }
        ranges.extend(entry.ports.iter().filter_map(|text| {
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            Some(first.parse().ok()?..=last.parse().ok()?)
        }));
    }
    ranges
}

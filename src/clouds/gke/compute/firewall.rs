//! Decides whether a node's effective firewall admits a health check.
//!
//! The layers are taken in Google's order, and the first allow or deny decides. A rule whose
//! conditions cannot be judged is followed both ways, and the result is unknown only if the two
//! ways differ.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::RangeInclusive;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

use super::Instance;

/// The priority of a VPC rule that states none.
pub const DEFAULT_PRIORITY: u32 = 1000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Firewall {
    pub node: FirewallTarget,
    /// The hierarchical policies are in the order in which they apply.
    pub layers: Vec<FirewallLayer>,
    /// Whether network firewall policies come before the VPC's rules. `None` if it is not known.
    pub policies_first: Option<bool>,
    /// Those of its network and region. They are read only for a regional load balancer.
    pub proxy_subnets: Vec<IpNet>,
}

/// A node, with all that a rule can select it by.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FirewallTarget {
    pub instance: Instance,
    pub network: Network,
    pub tags: Vec<String>,
    pub service_accounts: Vec<String>,
}

/// In a Shared VPC, its project is the host project.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Network {
    pub project: String,
    pub name: String,
}

/// A firewall policy, or all of the VPC's own rules.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FirewallLayer {
    pub kind: LayerKind,
    pub name: String,
    /// Only enabled ingress rules. `None` if the answer withheld them.
    pub rules: Option<Vec<FirewallRule>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LayerKind {
    Hierarchical,
    System,
    Vpc,
    GlobalNetwork,
    RegionalNetwork,
    /// Its place in the order is not known.
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FirewallRule {
    /// A policy's rules are known by their priority, and need no name.
    pub name: String,
    pub priority: u32,
    pub action: Action,
    pub tcp_ports: Vec<RangeInclusive<u16>>,
    pub sources: Addresses,
    pub destinations: Addresses,
    /// Each of these three that is not empty must select the node.
    pub target_tags: Vec<String>,
    pub target_accounts: Vec<String>,
    pub target_networks: Vec<Network>,
    /// It has a further condition that cannot be judged, such as a network context.
    pub has_opaque_condition: bool,
}

/// In the order in which rules of one priority apply.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Deny,
    /// The connection is inspected, with a result that cannot be known.
    Inspect,
    Allow,
    /// The rest of this policy is skipped.
    GotoNext,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Addresses {
    pub ranges: Vec<IpNet>,
    /// It also has members that cannot be listed, such as an address group or a country.
    pub has_opaque_members: bool,
}

/// The connections that a check needs, or that a regional load balancer's proxies do.
#[derive(Debug, Clone, Copy)]
pub struct CheckFlow {
    pub sources: IpNet,
    pub destination: IpAddr,
    pub port: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Admission<'a> {
    Admitted,
    Blocked {
        /// `None` if no rule allows it, so that the implied deny decides.
        by: Option<DecidingRule<'a>>,
        /// Some of the source range is not known to be blocked.
        is_partial: bool,
    },
    Unknown(DecidingRule<'a>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DecidingRule<'a> {
    pub layer: &'a FirewallLayer,
    /// `None` if the layer's rules, or its place in the order, are not known.
    pub rule: Option<&'a FirewallRule>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    No,
    Maybe,
    Yes,
}

/// What the firewall could do with one connection.
#[derive(Default)]
struct Possibilities<'a> {
    may_be_allowed: bool,
    may_be_denied: bool,
    denied_by: Option<DecidingRule<'a>>,
    /// The first rule that could decide and cannot be judged.
    doubt: Option<DecidingRule<'a>>,
}

impl Firewall {
    pub fn admits(&self, flow: CheckFlow) -> Admission<'_> {
        let samples = self.sample_sources(flow.sources);
        let results: Vec<_> = samples.map(|source| self.admits_one(source, flow)).collect();
        let is_blocked = |result: &Admission| matches!(result, Admission::Blocked { .. });
        if let Some(&Admission::Blocked { by, .. }) = results.iter().find(|it| is_blocked(it)) {
            return Admission::Blocked { by, is_partial: !results.iter().all(is_blocked) };
        }
        results.into_iter().find(|it| *it != Admission::Admitted).unwrap_or(Admission::Admitted)
    }

    /// Cuts the range wherever a rule's range starts or ends, and gives one address of each piece.
    fn sample_sources(&self, range: IpNet) -> impl Iterator<Item = IpAddr> {
        let mut starts = BTreeSet::from([range.network()]);
        for rule in self.layers.iter().flat_map(|layer| layer.rules.iter().flatten()) {
            for source in &rule.sources.ranges {
                starts.insert(source.network());
                starts.insert(match source.broadcast() {
                    IpAddr::V4(last) => Ipv4Addr::from(last.to_bits().wrapping_add(1)).into(),
                    IpAddr::V6(last) => Ipv6Addr::from(last.to_bits().wrapping_add(1)).into(),
                });
            }
        }
        starts.into_iter().filter(move |start| range.contains(start))
    }

    fn admits_one(&self, source: IpAddr, flow: CheckFlow) -> Admission<'_> {
        let mut possible = Possibilities::default();
        for policies_first in [false, true] {
            if self.policies_first.is_some_and(|known| known != policies_first) {
                continue;
            }
            let mut layers: Vec<_> = self.layers.iter().collect();
            layers.sort_by_key(|layer| layer.kind.rank(policies_first));
            // What no layer decides is denied.
            if layers.into_iter().all(|layer| self.may_pass(layer, source, flow, &mut possible)) {
                possible.may_be_denied = true;
            }
        }
        if !possible.may_be_denied {
            return Admission::Admitted;
        }
        // With no doubtful rule, only the unknown order can have left both results open.
        let policy = self.layers.iter().find(|layer| layer.kind.is_network_policy());
        let doubt = possible.doubt.or(policy.map(|layer| DecidingRule { layer, rule: None }));
        match doubt {
            Some(doubt) if possible.may_be_allowed => Admission::Unknown(doubt),
            _ => Admission::Blocked { by: possible.denied_by, is_partial: false },
        }
    }

    /// Notes what the layer could decide, and says whether it could leave that to the next layer.
    fn may_pass<'a>(
        &self,
        layer: &'a FirewallLayer,
        source: IpAddr,
        flow: CheckFlow,
        possible: &mut Possibilities<'a>,
    ) -> bool {
        let Some(rules) = &layer.rules else {
            possible.may_be_allowed = true;
            possible.may_be_denied = true;
            possible.doubt.get_or_insert(DecidingRule { layer, rule: None });
            return true;
        };
        let mut rules: Vec<_> = rules.iter().collect();
        rules.sort_by_key(|rule| (rule.priority, rule.action));
        let mut may_pass = layer.kind == LayerKind::Other;
        for rule in rules {
            let matched = rule.matches(&self.node, source, flow);
            if matched == Match::No {
                continue;
            }
            let decider = DecidingRule { layer, rule: Some(rule) };
            let is_unplaced = layer.kind == LayerKind::Other && rule.action != Action::GotoNext;
            if matched == Match::Maybe || rule.action == Action::Inspect || is_unplaced {
                possible.doubt.get_or_insert(decider);
            }
            possible.may_be_allowed |= matches!(rule.action, Action::Allow | Action::Inspect);
            possible.may_be_denied |= matches!(rule.action, Action::Deny | Action::Inspect);
            may_pass |= rule.action == Action::GotoNext;
            if matched == Match::Yes {
                if rule.action == Action::Deny {
                    possible.denied_by.get_or_insert(decider);
                }
                return may_pass;
            }
        }
        true
    }
}

impl LayerKind {
    pub fn is_network_policy(self) -> bool {
        matches!(self, Self::GlobalNetwork | Self::RegionalNetwork)
    }

    /// The order in which layers apply. One whose place is unknown goes first, and the later ones
    /// are judged whatever it decides. That covers every place that it could have.
    fn rank(self, policies_first: bool) -> u8 {
        match self {
            Self::Other => 0,
            Self::Hierarchical => 1,
            Self::System => 2,
            Self::Vpc if !policies_first => 3,
            Self::GlobalNetwork => 4,
            Self::RegionalNetwork => 5,
            Self::Vpc => 6,
        }
    }
}

impl FirewallRule {
    fn matches(&self, node: &FirewallTarget, source: IpAddr, flow: CheckFlow) -> Match {
        let applies = self.tcp_ports.iter().any(|ports| ports.contains(&flow.port))
            && selects(&self.target_tags, &node.tags)
            && selects(&self.target_accounts, &node.service_accounts)
            && selects(&self.target_networks, std::slice::from_ref(&node.network));
        if !applies {
            return Match::No;
        }
        let at_best = if self.has_opaque_condition { Match::Maybe } else { Match::Yes };
        at_best.min(self.sources.has(source)).min(self.destinations.has(flow.destination))
    }
}

fn selects<T: PartialEq>(targets: &[T], of_node: &[T]) -> bool {
    targets.is_empty() || targets.iter().any(|target| of_node.contains(target))
}

impl Addresses {
    pub fn all() -> Self {
        Self {
            ranges: vec![Ipv4Net::default().into(), Ipv6Net::default().into()],
            has_opaque_members: false,
        }
    }

    fn has(&self, address: IpAddr) -> Match {
        if self.ranges.iter().any(|range| range.contains(&address)) {
            Match::Yes
        } else if self.has_opaque_members {
            Match::Maybe
        } else {
            Match::No
        }
    }
}

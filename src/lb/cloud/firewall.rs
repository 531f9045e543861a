//! Whether the effective firewall admits Google's checkers to a backend's endpoints.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::Ipv4Net;

use crate::lb::fixes::Remedy;
use crate::lb::{Case, Problem};
use crate::model::cloud::firewall::{
    Admission, CheckFlow, DecidingRule, FirewallLayer, FirewallTarget, LayerKind,
};
use crate::model::cloud::{BackendEndpoint, LiveBackend};
use crate::model::findings::traffic::LB_SILENT;

/// The one range that Google now lists for its checkers. A fix opens the older one too.
pub const CHECKERS: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(35, 191, 0, 0), 16);

/// What the firewall does with the checks of one node pool, where it is not known to admit them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Obstruction {
    pub node: FirewallTarget,
    pub port: u16,
    pub effect: Effect,
    /// `None` where no rule matches, so that the implied deny decides.
    pub by: Option<RuleName>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Blocks,
    BlocksSome,
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RuleName {
    pub layer: LayerKind,
    /// The policy's name. Empty for the VPC's own rules.
    pub policy: String,
    pub name: String,
    /// `None` where the policy's rules or its place in the order are not known.
    pub priority: Option<u32>,
    /// The nearest priority at which a new rule would come before it.
    pub priority_before: Option<u32>,
}

/// Adds one problem for each way in which pools are blocked, and one for a firewall that cannot be judged.
pub fn add(problems: &mut Vec<Problem>, case: &Case<'_, '_>) {
    let Some(cloud) = &case.subject.observed.cloud else { return };
    // An endpoint that is healthy shows that the checks get through, whatever the rules seem to say.
    let suspects =
        cloud.service.endpoints.iter().flatten().filter(|it| it.is_healthy != Some(true));
    let mut found: Vec<Obstruction> = Vec::new();
    for one in suspects.filter_map(|endpoint| obstruction(cloud, endpoint)) {
        let is_same = |other: &Obstruction| {
            (other.port, &other.by, &other.node.tags) == (one.port, &one.by, &one.node.tags)
        };
        if !found.iter().any(is_same) {
            found.push(one);
        }
    }
    let as_problem = |one: Obstruction| {
        let remedy = Remedy::of(super::Advice::AdmitThroughFirewall(Box::new(one.clone())));
        let is_unknown = one.effect == Effect::Unknown;
        let cause = super::Cause::Firewall(Box::new(one));
        let problem = Problem::new(cause, &case.target.service.object, case.target.port.line);
        if is_unknown { problem.only_info_if(true) } else { problem.fix(remedy) }
    };
    if found.iter().any(|one| one.effect != Effect::Unknown) {
        // A blocked firewall explains `lb-silent`, and its fix needs no placeholders.
        problems.retain(|problem| *problem.kind() != LB_SILENT);
    }
    problems.extend(found.into_iter().map(as_problem));
}

fn obstruction(cloud: &LiveBackend, endpoint: &BackendEndpoint) -> Option<Obstruction> {
    let firewall = cloud.firewall_of(endpoint)?;
    let Some(IpAddr::V4(destination)) = endpoint.address else { return None };
    let port = cloud.service.check.as_ref()?.fixed_port.or(endpoint.port)?;
    let (effect, by) = match firewall.admits(CheckFlow { sources: CHECKERS, destination, port }) {
        Admission::Admitted => return None,
        Admission::Blocked { by, is_partial: false } => (Effect::Blocks, by),
        Admission::Blocked { by, is_partial: true } => (Effect::BlocksSome, by),
        Admission::Unknown(by) => (Effect::Unknown, Some(by)),
    };
    Some(Obstruction { node: firewall.node.clone(), port, effect, by: by.map(name_of) })
}

fn name_of(DecidingRule { layer, rule }: DecidingRule<'_>) -> RuleName {
    let priority = rule.map(|rule| rule.priority);
    RuleName {
        layer: layer.kind,
        policy: layer.name.clone(),
        name: rule.map(|rule| rule.name.clone()).unwrap_or_default(),
        priority,
        priority_before: priority.and_then(|priority| free_before(layer, priority)),
    }
}

/// VPC rules may share a priority, and the rules of a policy may not.
fn free_before(layer: &FirewallLayer, priority: u32) -> Option<u32> {
    let is_taken = |candidate| layer.rules.iter().flatten().any(|rule| rule.priority == candidate);
    (0..priority).rev().find(|&candidate| layer.kind == LayerKind::Vpc || !is_taken(candidate))
}

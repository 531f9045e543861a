//! What keeps Google's checkers from the pods, and how to let them through.

use ipnet::IpNet;
use serde_json::json;

use super::{Advice, Cause, FirewallPort};
use crate::k8s::{NetworkPolicy, Pod};
use crate::lb::common::network::new_policy;
use crate::lb::fixes::Remedy;
use crate::lb::{Case, Prediction, Problem, Target, TargetMode};
use crate::model::probers::google_ranges;
use crate::yaml::Change;

/// The longest name that a firewall rule can have.
const MAX_RULE_NAME_CHARS: usize = 63;

/// `use_negs` makes the checks come straight from Google, if they come through nodes now.
pub fn policy_problem(case: &Case<'_, '_>, use_negs: impl FnOnce() -> Remedy) -> Option<Problem> {
    let target = case.target;
    let port = case.prediction.checked_port()?;
    // GKE does not add NEGs by itself where Network Policy is on.
    let is_through_nodes =
        case.prediction.mode != TargetMode::Pods && target.service.has_node_ports();
    let comes_from_nodes = is_through_nodes && !target.service.has_local_traffic_policy;
    let admits = if comes_from_nodes { may_admit_nodes } else { admits_google };
    let (_, policies) =
        target.guarded_pods().find(|(pod, policies)| !admits(pod, policies, port))?;
    let policy = &policies.first()?.object;

    let mut remedy = if comes_from_nodes { use_negs() } else { Remedy::default() };
    remedy = remedy.and(admit_through_policies(target, port));
    if case.subject.reported.is_regional {
        remedy = remedy.then(Advice::AdmitProxySubnet);
    }
    let is_not_enforced = case.is_known_to_pass() && !comes_from_nodes;
    let cause = Cause::NetworkPolicyBlocks { port, policies: policies.len(), comes_from_nodes };
    let problem = Problem::new(cause, policy, policy.tree["spec"]["ingress"].line);
    Some(problem.only_info_if(is_not_enforced).fix(remedy))
}

/// Nothing, if no NetworkPolicy keeps Google from that port.
pub fn admit_through_policies(target: &Target<'_>, checked_port: u16) -> Remedy {
    if target.guarded_pods().all(|(pod, policies)| admits_google(pod, policies, checked_port)) {
        return Remedy::default();
    }
    let from: Vec<_> =
        google_ranges().map(|range| json!({"ipBlock": {"cidr": range.to_string()}})).collect();
    let policy = new_policy(target, json!([{"from": from, "ports": []}]));

    // Another fix may move the check, and add its port to the same policy.
    let ports = [Some(checked_port), target.serving_port()].into_iter().flatten();
    let changes = ports.map(|port| {
        Change::include(
            &["spec", "ingress", "0", "ports"],
            json!({"protocol": "TCP", "port": port}),
        )
    });
    Remedy::of(Advice::AddNetworkPolicy).create(&policy).edit_all(&policy, changes)
}

pub fn open_firewall(prediction: &Prediction<'_>) -> Remedy {
    let target = prediction.target;
    let port_in = |mode: &TargetMode| {
        let (port, unknown) = match mode {
            TargetMode::Nodes => (target.port.node_port, FirewallPort::AnyNodePort),
            TargetMode::Pods | TargetMode::Unknown => {
                (target.serving_port(), FirewallPort::UnknownPodPort)
            }
        };
        prediction.check.port.or(port).map_or(unknown, FirewallPort::Known)
    };
    let service = &target.service.object.name;
    let name = format!("allow-checks-{}-{}", service.namespace, service.name);
    let name: String = name.chars().take(MAX_RULE_NAME_CHARS).collect();
    Remedy::of(Advice::OpenFirewall).then(Advice::FirewallRule {
        name: name.trim_end_matches('-').to_owned(),
        ports: prediction.possible_modes().iter().map(port_in).collect(),
    })
}

/// For a pod that only traffic has shown.
pub fn open_firewall_with_placeholders() -> Remedy {
    let name = "allow-health-checks".to_owned();
    Remedy::of(Advice::FirewallRule { name, ports: vec![FirewallPort::UnknownPodPort] })
        .then(Advice::IfFirewallIsOpen)
}

fn admits_google(pod: &Pod, policies: &[&NetworkPolicy], port: u16) -> bool {
    // Checks come from the first range, and users' traffic from either.
    google_ranges().take(1).all(|checkers| {
        let overlaps = |range: &IpNet| range.contains(&checkers) || checkers.contains(range);
        let blocks = policies.iter().flat_map(|policy| policy.admitted(&pod.spec, port));
        let whole_blocks = blocks.filter(|block| !block.except.iter().any(overlaps));
        let ranges = whole_blocks.map(|block| block.range).collect();
        IpNet::aggregate(&ranges).iter().any(|range| range.contains(&checkers))
    })
}

/// The nodes' addresses are not known, so any range that is not Google's may hold them.
fn may_admit_nodes(pod: &Pod, policies: &[&NetworkPolicy], port: u16) -> bool {
    let mut blocks = policies.iter().flat_map(|policy| policy.admitted(&pod.spec, port));
    let is_googles = |range| google_ranges().any(|google| google.contains(&range));
    blocks.any(|block| matches!(block.range, IpNet::V4(_)) && !is_googles(block.range))
}

//! NetworkPolicies that keep out a load balancer whose addresses are not known.

use serde_json::{Value as Json, json};

use super::{Advice, Cause};
use crate::k8s::Object;
use crate::lb::fixes::{Remedy, free_name, new_object};
use crate::lb::{Case, Problem, Target};
use crate::model::protocol::Protocol;
use crate::yaml::Node;

const PRIVATE_RANGES: [&str; 3] = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"];

/// Any range of addresses may be the right one, so only policies that admit none are a fault.
pub fn policy_problem(case: &Case<'_, '_>) -> Option<Problem> {
    let target = case.target;
    let checked_port = case.prediction.checked_port().filter(|_| case.model.checks_pods());
    let ports = [checked_port, target.serving_port()];
    let (port, policy) = ports
        .into_iter()
        .flatten()
        .find_map(|port| Some((port, blocking_policy(target, port)?)))?;

    let is_checked = Some(port) == checked_port;
    let problem = Problem::new(
        Cause::NetworkPolicyBlocks { port, is_checked },
        policy,
        policy.tree["spec"]["ingress"].line,
    );
    let is_not_enforced = is_checked && case.is_known_to_pass();
    // A layer-4 balancer can pass the client's address on. A proxy has one in the private network.
    let remedy = if case.prediction.traffic_protocol == Protocol::Tcp {
        let rules = vec![
            (client_ranges(target), target.serving_port()),
            (private_ranges(), checked_port.or(target.serving_port())),
        ];
        Remedy::of(Advice::AdmitClients).and(admit(target, rules))
    } else {
        let rules = ports.into_iter().map(|port| (private_ranges(), port)).collect();
        Remedy::of(Advice::AdmitPrivateRanges).and(admit(target, rules))
    };
    Some(problem.only_info_if(is_not_enforced).fix(remedy))
}

/// A policy of a pod whose policies admit no address at all to this port.
fn blocking_policy<'a>(target: &Target<'a>, port: u16) -> Option<&'a Object> {
    let (_, policies) = target.guarded_pods().find(|(pod, policies)| {
        policies.iter().all(|policy| policy.admitted(&pod.spec, port).next().is_none())
    })?;
    Some(&policies.first()?.object)
}

fn private_ranges() -> Vec<String> {
    PRIVATE_RANGES.map(str::to_owned).into()
}

fn client_ranges(target: &Target<'_>) -> Vec<String> {
    match target.service.object.tree["spec"]["loadBalancerSourceRanges"].items() {
        [] => vec!["0.0.0.0/0".to_owned()],
        ranges => ranges.iter().map(Node::text).collect(),
    }
}

/// Each rule is a list of ranges, and the port that they may reach if it is known.
fn admit(target: &Target<'_>, mut rules: Vec<(Vec<String>, Option<u16>)>) -> Remedy {
    rules.dedup();
    let rule = |(ranges, port): (Vec<String>, Option<u16>)| {
        let from = Vec::from_iter(ranges.iter().map(|range| json!({"ipBlock": {"cidr": range}})));
        Some(json!({"from": from, "ports": [{"protocol": "TCP", "port": port?}]}))
    };
    let ingress = rules.into_iter().filter_map(rule).collect();
    Remedy::default().create(&new_policy(target, ingress))
}

/// A further NetworkPolicy for a backend's pods. Policies add up, so the others stay untouched.
pub fn new_policy(target: &Target<'_>, ingress_rules: Json) -> Object {
    let service = &target.service.object;
    let is_taken =
        |name: &str| target.store.network_policies().contains_key(&service.name.sibling(name));
    let name =
        free_name(&format!("{}-{}-load-balancer", service.name.name, target.port.number), is_taken);
    let spec = json!({
        "podSelector": {"matchLabels": target.service.selector},
        "policyTypes": ["Ingress"],
        "ingress": ingress_rules,
    });
    new_object("networking.k8s.io/v1", "NetworkPolicy", &name, service, spec)
}

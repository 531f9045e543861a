use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::wrong_check_port;
use crate::k8s::Object;
use crate::k8s::resource::NETWORK_POLICIES;
use crate::lb::fixes::{free_name, new_object};
use crate::lb::network::{PolicyBlock, Senders};
use crate::lb::{Facts, Finding, Fix, Prediction, Rule, Spot, Target};
use crate::model::stages::{Severity, Stage};
use crate::yaml::Node;

pub static RULE: Rule = Rule {
    code: "network-policy-blocks",
    stage: Stage::Network,
    severity: Severity::Warning,
    summary: "a NetworkPolicy keeps the checks or users' requests from the pods",
    explanation: "Probes are never blocked, so the pods stay Ready. A policy must admit both the \
        checked and the serving port. Without a NEG, checks come from the nodes' addresses, so \
        admitting only Google gives \"1 of 4 instances healthy\". On AWS and Azure, only policies \
        that admit no address are reported.",
    fix: "Add a further policy. On GKE, admit 35.191.0.0/16, 130.211.0.0/22, and a regional load \
        balancer's proxy-only subnet. Without a NEG, admit the nodes too. On AWS and Azure, admit \
        the load balancer's subnets, and behind a layer-4 balancer the clients.",
    conditions: &[is_blocked],
    on_pod: None,
};

fn is_blocked(facts: &Facts<'_, '_>) -> Option<Finding> {
    let PolicyBlock { flow, policies } = facts.network.policy.as_ref()?;
    let (model, policy, port) = (facts.model?, &policies.first()?.object, flow.port);
    let subject = match policies.count() {
        1 => format!("{policy} does not admit"),
        _ => format!("neither {policy} nor any other policy of the pods admits"),
    };
    let is_through_nodes = matches!(flow.senders, Senders::Nodes(_));
    let message = match (&flow.check, flow.senders) {
        _ if is_through_nodes => format!(
            "{subject} the nodes to port {port}. Without a {} {} come through every node, so only \
             the nodes that run a pod get through",
            facts.info.pod_group,
            flow.name()
        ),
        (Some(_), Senders::Ranges(_)) => format!(
            "{subject} {}'s checkers, {}, to port {port}",
            facts.info.cloud,
            flow.senders.ranges().first()?
        ),
        (Some(_), _) => {
            format!("{subject} the checks to port {port}. The kubelet's probes are never blocked")
        }
        (None, Senders::ProxySubnet(_)) => format!(
            "{subject} the proxy-only subnet to port {port}. A regional load balancer sends users' \
             requests from there, so they fail even while the check passes"
        ),
        (None, _) => {
            format!(
                "{subject} users' requests to port {port}. The check does not ask that port, \
                so it cannot show this"
            )
        }
    };

    let real_check_passes = facts.real_check_passes();
    let severity = if flow.check.is_some() && real_check_passes == Some(true) && !is_through_nodes {
        Severity::Info
    } else if facts.transcripts().any(|asked| asked.was_dropped(port)) {
        Severity::Critical
    } else {
        Severity::Warning
    };
    let start = if is_through_nodes { model.use_pod_targets() } else { Fix::default() };
    let finding = RULE
        .finding(Spot::new(policy, policy.tree["spec"]["ingress"].line), message)
        .severity(severity);
    let finding =
        if flow.check.is_some() { finding.follows([&wrong_check_port::RULE]) } else { finding };
    Some(finding.fix(start.and(admit(facts, model.prediction(), policy, flow.senders))))
}

/// A further policy for the backend's pods. Policies add up, so the others stay untouched.
fn admit(
    facts: &Facts<'_, '_>,
    prediction: &Prediction<'_>,
    blocking: &Object,
    senders: Senders,
) -> Fix {
    let target = prediction.target;
    let service = &target.service.object;
    let checked_port = if prediction.checks_pods { prediction.checked_port() } else { None };
    let ports = BTreeSet::from_iter([checked_port, target.serving_port()].into_iter().flatten());
    let mut rules = vec![rule(senders.ranges(), ports)];
    let mut fix = Fix::saying(match senders {
        Senders::Ranges(_) | Senders::Nodes(_) => {
            format!("Admit {}'s ranges with a further NetworkPolicy.", facts.info.cloud)
        }
        Senders::ProxySubnet(_) => {
            "Add a policy that admits the proxies. This one admits all private addresses, those \
             of other pods too: narrow it to your proxy-only subnet."
                .to_owned()
        }
        Senders::Private => {
            "Add a policy that admits the load balancer. This one admits all private addresses, \
             those of other pods too: narrow it to the load balancer's subnets."
                .to_owned()
        }
        Senders::Clients => {
            "Add a policy that admits both clients and nodes, since either address can arrive. \
             Narrow it to your own ranges where you can."
                .to_owned()
        }
    });
    if matches!(senders, Senders::Clients) {
        let clients = match service.tree["spec"]["loadBalancerSourceRanges"].items() {
            [] => vec!["0.0.0.0/0".to_owned()],
            ranges => ranges.iter().map(Node::text).collect(),
        };
        rules.insert(0, rule(clients, target.serving_port()));
    } else if facts.reported.is_regional && !matches!(senders, Senders::ProxySubnet(_)) {
        fix = fix.caution(
            "Users' requests come from your proxy-only subnet, which must be admitted \
                too.",
        );
    }

    let is_taken =
        |name: &str| facts.store.network_policies().contains_key(&service.name.sibling(name));
    let name =
        free_name(&format!("{}-{}-load-balancer", service.name.name, target.port.number), is_taken);
    let spec = json!({
        "podSelector": pod_selector(target, blocking),
        "policyTypes": ["Ingress"],
        "ingress": rules,
    });
    fix.create(&new_object(
        NETWORK_POLICIES.api_version,
        NETWORK_POLICIES.kind,
        &name,
        service,
        spec,
    ))
}

/// A pod that no policy selects is open to all, and the new one would shut other pods out of it. So
/// where the Service has such a pod, the new policy keeps to the pods of the one that blocks.
fn pod_selector(target: &Target<'_>, blocking: &Object) -> Json {
    let has_open_pod =
        target.guarded_pods().count() < target.pods.iter().filter(|pod| !pod.is_gone()).count();
    let mut selector =
        if has_open_pod { blocking.tree["spec"]["podSelector"].clone() } else { json!({}).into() };
    for (key, value) in &target.service.selector {
        selector.set(&["matchLabels", key], json!(value).into());
    }
    selector.to_json()
}

fn rule(ranges: Vec<String>, ports: impl IntoIterator<Item = u16>) -> Json {
    let from = Vec::from_iter(ranges.iter().map(|range| json!({"ipBlock": {"cidr": range}})));
    let ports =
        Vec::from_iter(ports.into_iter().map(|port| json!({"protocol": "TCP", "port": port})));
    json!({"from": from, "ports": ports})
}

//! Finds the NetworkPolicies that will block traffic once a port's name has moved to the proxy.

use super::ports::Route;
use crate::inject::workload::Workload;
use crate::k8s::pod_spec::labels_of;
use crate::k8s::{NetworkPolicy, tcp_ports};
use crate::yaml::Node;

pub fn warning(policy: &NetworkPolicy, workload: &Workload<'_>, route: &Route) -> Option<String> {
    let (object, Route { name, app_port, proxy_port }) = (&policy.object, route);
    // A client's rule names the pod's port too, not the Service's.
    let may_be_pod = |peer: &Node| {
        let is_across = !peer["namespaceSelector"].is_null();
        let namespace = workload.namespace_of(if is_across { workload.object } else { object });
        peer["ipBlock"].is_null()
            && workload.is_selected_by(namespace, &labels_of(&peer["podSelector"]["matchLabels"]))
    };
    let leads_to_pod =
        |rule: &&Node| rule["to"].items().is_empty() || rule["to"].items().iter().any(may_be_pod);
    let outward = object.tree["spec"]["egress"].items().iter().filter(leads_to_pod);

    let left_behind = inward_rules(policy, workload).chain(outward).find_map(|rule| {
        let follows = |port: &Node| {
            port["port"].is_null()
                || port["port"].as_str() == Some(name)
                || covers(port, *proxy_port)
        };
        tcp_ports(rule)
            .find(|port| covers(port, *app_port))
            .filter(|_| !tcp_ports(rule).any(follows))
    })?;
    Some(format!(
        "{}: {object} admits port {app_port} but not {proxy_port}, so it will block traffic to the \
         new pods of {}. Add `port: {name}` to it first, which suits old and new pods alike",
        object.place(left_behind.line)?,
        workload.object
    ))
}

/// For a port that `user` goes on asking by number, after its name has moved to the proxy.
pub fn refusal(
    policy: &NetworkPolicy,
    workload: &Workload<'_>,
    route: &Route,
    user: &str,
) -> Option<String> {
    let (object, Route { name, app_port, .. }) = (&policy.object, route);
    let by_name_only = inward_rules(policy, workload).find_map(|rule| {
        let stays = |port: &Node| port["port"].is_null() || covers(port, *app_port);
        tcp_ports(rule)
            .find(|port| port["port"].as_str() == Some(name))
            .filter(|_| !tcp_ports(rule).any(stays))
    })?;
    Some(format!(
        "{}: {object} admits port {app_port} only as {name}, and that name would move to the \
         proxy. It would then block {user}. Add `port: {app_port}` to it, and inject again",
        object.place(by_name_only.line)?
    ))
}

fn inward_rules<'a>(
    policy: &'a NetworkPolicy,
    workload: &Workload<'_>,
) -> impl Iterator<Item = &'a Node> + use<'a> {
    let guards_pod = policy.limits_ingress
        && workload.is_selected_by(workload.namespace_of(&policy.object), &policy.match_labels)
        && policy.expressions_match(&workload.pod.labels);
    policy.object.tree["spec"]["ingress"].items().iter().filter(move |_| guards_pod)
}

fn covers(port: &Node, number: u16) -> bool {
    let range = |first| first..=port["endPort"].as_int().unwrap_or(first);
    port["port"].as_int().is_some_and(|first| range(first).contains(&number.into()))
}

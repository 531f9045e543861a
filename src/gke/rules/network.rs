//! What keeps checks from reaching the pods.

use ipnet::IpNet;
use serde_json::json;

use super::Case;
use crate::catalog::findings::config::{LOCAL_TRAFFIC_POLICY, NETWORK_POLICY_BLOCKS};
use crate::catalog::probers::GOOGLE_HC;
use crate::gke::backend::{Mode, Resolved};
use crate::gke::fixes::{Change, Remedy, free_name, new_object, service};
use crate::gke::objects::{NetworkPolicy, Workload};
use crate::gke::problem::Problem;
use crate::text::shell_word;

/// The ranges that GKE opens. Checks come from the first, and users' traffic from either.
fn google_ranges() -> impl Iterator<Item = IpNet> {
    GOOGLE_HC.ranges.iter().filter_map(|range| range.parse().ok()).take(2)
}

pub fn policy(case: &Case<'_>) -> Option<Problem> {
    let backend = case.resolved;
    let port = backend.checked_port()?;
    // GKE does not add NEGs by itself where Network Policy is on.
    let is_through_nodes = backend.mode != Mode::Neg && backend.service.has_node_ports();
    let comes_from_nodes = is_through_nodes && !backend.service.has_local_traffic_policy;
    let admits = if comes_from_nodes { may_admit_nodes } else { admits_google };
    let (workload, policies) =
        backend.workloads.iter().zip(&backend.network_policies).find(|(pod, policies)| {
            !(policies.is_empty()
                || pod.is_gone
                || pod.spec.uses_host_network
                || admits(pod, policies, port))
        })?;

    let policy = &policies.first()?.object;
    let subject = match policies.len() {
        1 => format!("the NetworkPolicy {} does not admit", policy.name.name),
        _ => format!("neither {} nor any other NetworkPolicy on the pods admits", policy.name.name),
    };
    let mut remedy = Remedy::default();
    let message = if comes_from_nodes {
        let advice = "Admit the nodes' subnet, or else have checks come straight from Google: turn NEGs on, \
                      which needs a VPC-native cluster.";
        remedy = Remedy::say(advice).and(service::use_negs(backend));
        format!(
            "{subject} the nodes to port {port}. Without a NEG checks come through every node, so only \
             the nodes that run a pod pass"
        )
    } else {
        format!("{subject} Google's checkers, {}, to port {port}", google_ranges().next()?)
    };
    if !admits_google(workload, policies, port) {
        remedy = remedy.and(admit_google(backend, port));
    }
    if case.backend.is_regional() {
        remedy = remedy.then_say(
            "Users' traffic comes from your proxy-only subnet, which must be admitted too.",
        );
    }
    let is_not_enforced = case.is_known_to_pass() && !comes_from_nodes;
    let problem =
        Problem::new(&NETWORK_POLICY_BLOCKS, policy, policy.tree["spec"]["ingress"].line, message);
    Some(problem.only_info_if(is_not_enforced).fix(remedy))
}

fn admits_google(workload: &Workload, policies: &[&NetworkPolicy], port: u16) -> bool {
    google_ranges().take(1).all(|checkers| {
        let overlaps = |range: &IpNet| range.contains(&checkers) || checkers.contains(range);
        let blocks = policies.iter().flat_map(|policy| policy.admitted(&workload.spec, port));
        let ranges = blocks
            .filter(|block| !block.except.iter().any(overlaps))
            .map(|block| block.range)
            .collect();
        IpNet::aggregate(&ranges).iter().any(|range| range.contains(&checkers))
    })
}

/// The nodes' addresses are not known, so any range that is not Google's may hold them.
fn may_admit_nodes(workload: &Workload, policies: &[&NetworkPolicy], port: u16) -> bool {
    let mut blocks = policies.iter().flat_map(|policy| policy.admitted(&workload.spec, port));
    let is_googles = |range| google_ranges().any(|google| google.contains(&range));
    blocks.any(|block| matches!(block.range, IpNet::V4(_)) && !is_googles(block.range))
}

/// Policies add up, so a new one leaves the others untouched.
fn admit_google(backend: &Resolved<'_>, checked_port: u16) -> Remedy {
    let service = &backend.service.object;
    let is_taken =
        |name: &str| backend.inventory.network_policies.contains_key(&service.name.sibling(name));
    let name = free_name(
        &format!("{}-{}-load-balancer", service.name.name, backend.port.number),
        is_taken,
    );
    let ports = [checked_port]
        .into_iter()
        .chain(backend.serving_port().filter(|&port| port != checked_port));
    let ports: Vec<_> = ports.map(|port| json!({"protocol": "TCP", "port": port})).collect();
    let from: Vec<_> =
        google_ranges().map(|range| json!({"ipBlock": {"cidr": range.to_string()}})).collect();
    let spec = json!({
        "podSelector": {"matchLabels": backend.service.selector},
        "policyTypes": ["Ingress"],
        "ingress": [{"from": from, "ports": ports}],
    });
    Remedy::say("Admit Google's ranges with a further policy.").create(new_object(
        "networking.k8s.io/v1",
        "NetworkPolicy",
        &name,
        service,
        spec,
    ))
}

pub fn open_firewall(backend: &Resolved<'_>) -> Remedy {
    let port_in_mode = |&is_neg: &bool| {
        let (port, unknown) = if is_neg {
            (backend.serving_port(), "PORT")
        } else {
            (backend.port.node_port, "30000-32767")
        };
        format!(
            "tcp:{}",
            backend.fixed_port().or(port).map_or(unknown.to_owned(), |port| port.to_string())
        )
    };
    let ports: Vec<_> = backend.possible_modes().iter().map(port_in_mode).collect();
    let ranges: Vec<_> = google_ranges().map(|range| range.to_string()).collect();
    let service = &backend.service.object.name;
    let name: String =
        format!("allow-checks-{}-{}", service.namespace, service.name).chars().take(63).collect();
    let advice = "Let Google's checkers through the firewall. Put the cluster's VPC network in place of \
                  NETWORK, and on Shared VPC run this in the host project:";
    Remedy::say(advice).then_run(format!(
        "gcloud compute firewall-rules create {} --network=NETWORK \\\n  --source-ranges={} --allow={}",
        shell_word(name.trim_end_matches('-')),
        ranges.join(","),
        ports.join(","),
    ))
}

pub fn local_traffic(case: &Case<'_>) -> Option<Problem> {
    let (backend, service) = (case.resolved, case.resolved.service);
    let is_on_every_node =
        backend.workloads.iter().any(|workload| workload.owner_kind == "DaemonSet");
    if !service.has_local_traffic_policy
        || !service.has_node_ports()
        || backend.mode == Mode::Neg
        || is_on_every_node
    {
        return None;
    }
    let remedy = if service.r#type == "LoadBalancer" {
        Remedy::say("Turn NEGs on, so that checks go straight to the pods. The Service's own load balancer keeps its policy.")
            .and(service::use_negs(backend))
    } else {
        Remedy::say("Let every node forward. The client's address is still in X-Forwarded-For.")
            .edit(
                &service.object,
                Change::set(&["spec", "externalTrafficPolicy"], "Cluster".into()),
            )
    };
    let message = "with externalTrafficPolicy Local and no NEG, every node that runs no ready pod fails the check";
    Some(
        Problem::new(
            &LOCAL_TRAFFIC_POLICY,
            &service.object,
            service.spec_line("externalTrafficPolicy"),
            message,
        )
        .fix(remedy),
    )
}

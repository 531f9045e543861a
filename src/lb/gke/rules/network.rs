//! What keeps checks from reaching the pods.

use ipnet::IpNet;

use super::Case;
use crate::lb::gke::backend::Mode;
use crate::lb::gke::fixes::network::{admit_google, admits_google};
use crate::lb::gke::fixes::{Change, Remedy, service};
use crate::lb::gke::objects::{NetworkPolicy, Workload};
use crate::lb::gke::problem::Problem;
use crate::model::findings::config::{LOCAL_TRAFFIC_POLICY, NETWORK_POLICY_BLOCKS};
use crate::model::probers::google_ranges;

pub fn policy(case: &Case<'_>) -> Option<Problem> {
    let backend = case.resolved;
    let port = backend.checked_port()?;
    // GKE does not add NEGs by itself where Network Policy is on.
    let is_through_nodes = backend.mode != Mode::Neg && backend.service.has_node_ports();
    let comes_from_nodes = is_through_nodes && !backend.service.has_local_traffic_policy;
    let admits = if comes_from_nodes { may_admit_nodes } else { admits_google };
    let (_, policies) =
        backend.guarded_pods().find(|(pod, policies)| !admits(pod, policies, port))?;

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
    remedy = remedy.and(admit_google(backend, port));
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

/// The nodes' addresses are not known, so any range that is not Google's may hold them.
fn may_admit_nodes(workload: &Workload, policies: &[&NetworkPolicy], port: u16) -> bool {
    let mut blocks = policies.iter().flat_map(|policy| policy.admitted(&workload.spec, port));
    let is_googles = |range| google_ranges().any(|google| google.contains(&range));
    blocks.any(|block| matches!(block.range, IpNet::V4(_)) && !is_googles(block.range))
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
    let unless = if backend.mode == Mode::Unknown {
        ", unless GKE gives the Service a NEG by itself"
    } else {
        ""
    };
    let message = format!(
        "with externalTrafficPolicy Local and no NEG, every node that runs no ready pod fails the check{unless}"
    );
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

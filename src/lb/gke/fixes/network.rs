//! Lets Google's checkers through NetworkPolicies and the firewall.

use ipnet::IpNet;
use serde_json::{Value as Json, json};

use super::{Change, Remedy, Source, free_name, new_object, slot};
use crate::lb::gke::backend::Resolved;
use crate::lb::gke::objects::{NetworkPolicy, Workload};
use crate::model::probers::google_ranges;
use crate::model::text::shell_word;

pub fn admits_google(workload: &Workload, policies: &[&NetworkPolicy], port: u16) -> bool {
    // Checks come from the first range, and users' traffic from either.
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

/// Nothing, if no NetworkPolicy keeps Google from that port. Policies add up, so a new one leaves
/// the others untouched.
pub fn admit_google(backend: &Resolved<'_>, checked_port: u16) -> Remedy {
    if backend.guarded_pods().all(|(pod, policies)| admits_google(pod, policies, checked_port)) {
        return Remedy::default();
    }
    let service = &backend.service.object;
    let is_taken =
        |name: &str| backend.inventory.network_policies.contains_key(&service.name.sibling(name));
    let name = free_name(
        &format!("{}-{}-load-balancer", service.name.name, backend.port.number),
        is_taken,
    );
    let from: Vec<_> =
        google_ranges().map(|range| json!({"ipBlock": {"cidr": range.to_string()}})).collect();
    let spec = json!({
        "podSelector": {"matchLabels": backend.service.selector},
        "policyTypes": ["Ingress"],
        "ingress": [{"from": from, "ports": []}],
    });
    let wanted = [Some(checked_port), backend.serving_port()];
    // Another fix may move the check, and add its port to the same policy.
    let add_ports = Change::new(move |policy| {
        let Json::Array(ports) = slot(policy, &["spec", "ingress", "0", "ports"]) else { return };
        for port in
            wanted.into_iter().flatten().map(|port| json!({"protocol": "TCP", "port": port}))
        {
            if !ports.contains(&port) {
                ports.push(port);
            }
        }
    });
    let policy = new_object("networking.k8s.io/v1", "NetworkPolicy", &name, service, spec);
    Remedy::say("Admit Google's ranges with a further NetworkPolicy.").edit_from(
        policy,
        Source::New,
        add_ports,
    )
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

//! What the move of a port can break that `inject` cannot fix.

use std::collections::{BTreeSet, HashSet};

use super::MovedPorts;
use super::ports::MovedPort;
use crate::inject::workload::Workload;
use crate::k8s::{NetworkPolicy, Object};
use crate::lb::Prediction;
use crate::yaml::Node;

/// Network plugins and meshes admit ports with kinds whose names end so, such as
/// CiliumNetworkPolicy.
const OTHER_POLICY_KINDS: [&str; 3] =
    ["NetworkPolicy", "AuthorizationPolicy", "PeerAuthentication"];

pub fn moved_port(workload: &Workload<'_>, port: &MovedPort) -> Vec<String> {
    let MovedPort { name, app_port, proxy_port } = port;
    let object = workload.object;
    let mut warnings = vec![format!(
        "{object}: the port {name} is now the proxy's {proxy_port}, not {app_port}. A firewall \
         rule of your own, or a policy that is not in the input, must admit it. The app will see \
         each client of that port as its own pod's address"
    )];
    // A mesh's annotation can list ports by number.
    for (key, value) in &workload.pod.annotations {
        let lists = |port: u16| value.split(',').any(|one| one.trim().parse() == Ok(port));
        let is_of_ports = key.ends_with("Ports") || key.ends_with("-ports");
        if is_of_ports && lists(*app_port) && !lists(*proxy_port) {
            warnings.push(format!("{object}: add port {proxy_port} to the annotation {key}"));
        }
    }
    warnings
}

/// The rules of these kinds are not understood, so any mention of an old port counts.
pub fn unread_policies(objects: &[&Object], moved: &MovedPorts) -> Vec<String> {
    let moves: BTreeSet<_> =
        moved.values().flatten().map(|port| (port.app_port, port.proxy_port)).collect();
    let mut warnings = Vec::new();
    for object in objects {
        let is_policy = OTHER_POLICY_KINDS.iter().any(|end| object.kind.ends_with(end));
        if !is_policy || NetworkPolicy::is_kind_of(object) {
            continue;
        }
        let mut numbers = HashSet::new();
        collect_numbers(&object.tree, &mut numbers);
        for (app_port, proxy_port) in &moves {
            if numbers.contains(app_port) && !numbers.contains(proxy_port) {
                warnings.push(format!(
                    "{object} names port {app_port}, and inject does not change that kind. If it \
                     applies to the app, add port {proxy_port} to it before the rollout"
                ));
            }
        }
    }
    warnings
}

fn collect_numbers(node: &Node, numbers: &mut HashSet<u16>) {
    numbers.extend(node.as_int().and_then(|number| u16::try_from(number).ok()));
    numbers.extend(node.as_str().and_then(|text| text.parse::<u16>().ok()));
    for item in node.items() {
        collect_numbers(item, numbers);
    }
    for (key, value) in node.entries() {
        numbers.extend(key.parse::<u16>());
        collect_numbers(value, numbers);
    }
}

/// Whether the check goes past the proxy. One that names the app's port by number does, and one
/// that names a nodePort follows the Service to the proxy.
pub fn check_bypasses_proxy(backend: &Prediction<'_>) -> bool {
    !backend.checks_serving_port() || backend.check.port == backend.target.serving_port()
}

pub fn unseen_check(backend: &Prediction<'_>) -> Option<String> {
    let target = backend.target;
    let subject = format!("{}: the check of port {}", target.service.object, target.port.number);
    if check_bypasses_proxy(backend) {
        let port = backend.check.port?;
        Some(format!(
            "{subject} is fixed to port {port}, so it goes past the proxy unseen. --mode capture \
             sees every port of the pod"
        ))
    } else if backend.check.protocol.is_tls() {
        Some(format!(
            "{subject} is inside TLS, so the proxy sees only its protocol errors. See \
             --proxy-tls-cert of `run`"
        ))
    } else {
        None
    }
}

//! The ports of a target group: where its check goes, and whether its targets have one at all.

use super::keys::TRAFFIC_PORT;
use crate::clouds::common::{CheckedPort, KUBE_PROXY_PORT};
use crate::findings::{wrong_check_port, wrong_service_type};
use crate::lb::{Finding, Fix, NodePortNeed, Spot, Target, TargetMode};
use crate::model::stages::{Severity, Stage};
use crate::yaml::Port;

/// Why the controller refuses the check's port, each with the value that is most likely meant.
pub enum BadPort {
    Unknown {
        meant: String,
    },
    /// It names a port of the Service whose targetPort is a name too.
    TwiceNamed {
        meant: String,
    },
}

pub const EXPECTED: &str = "a number, or the name of a port of the Service";

pub fn mode_of(target_type: &str) -> Option<TargetMode> {
    match target_type {
        "ip" => Some(TargetMode::Pods),
        "instance" => Some(TargetMode::Nodes),
        _ => None,
    }
}

/// A number is taken as it is. A name is that of a port of the Service, and never a container's.
pub fn resolve<'a>(
    target: &Target<'a>,
    mode: TargetMode,
    written: &str,
) -> Result<CheckedPort<'a>, BadPort> {
    if written == TRAFFIC_PORT {
        return Ok(CheckedPort::Serving);
    }
    if let Ok(number @ 1..) = written.parse::<u16>() {
        let of_kube_proxy = [Some(KUBE_PROXY_PORT), target.service.health_check_node_port()];
        return Ok(if mode == TargetMode::Nodes && of_kube_proxy.contains(&Some(number)) {
            CheckedPort::KubeProxy(Some(number))
        } else {
            CheckedPort::Number(number)
        });
    }
    let meant = |pod_port: Option<u16>| {
        let value = pod_port.and_then(|port| value_for(target, mode, port));
        value.unwrap_or_else(|| TRAFFIC_PORT.to_owned())
    };
    let name = Port::Name(written.to_owned());
    let Some(port) = target.service.port(&name).filter(|port| !port.name.is_empty()) else {
        let of_container = target.pods.iter().find_map(|pod| pod.spec.port_number(&name));
        return Err(BadPort::Unknown { meant: meant(of_container) });
    };
    match (mode, &port.target) {
        (TargetMode::Nodes, _) => Ok(CheckedPort::NodePortOf(port)),
        (_, Port::Number(number)) => Ok(CheckedPort::Number(*number)),
        (_, Port::Name(_)) => Err(BadPort::TwiceNamed { meant: meant(target.pod_port(port)) }),
    }
}

/// What the setting must be for the check to reach a port of the pod, if it can.
pub fn value_for(target: &Target<'_>, mode: TargetMode, pod_port: u16) -> Option<String> {
    if Some(pod_port) == target.serving_port() {
        Some(TRAFFIC_PORT.to_owned())
    } else if mode == TargetMode::Nodes {
        target.service_port_to(pod_port).map(|port| port.name.clone())
    } else {
        Some(pod_port.to_string())
    }
}

pub fn twice_named(at: Spot, name: &str, correction: Fix) -> Finding {
    let message = format!(
        "the check's port names the Service's port {name}, whose targetPort is a name too. The \
         controller then stops with \"cannot use named healthCheckPort\""
    );
    let fix = Fix::saying("Give the pod's port as a number, or as traffic-port.").and(correction);
    wrong_check_port::RULE.finding(at, message).stage(Stage::Config).fix(fix)
}

/// `Some` where nodes are the targets, and have no port for this one of the Service.
pub fn node_port_need(target: &Target<'_>, mode: TargetMode) -> Option<NodePortNeed> {
    let Target { service, port, .. } = target;
    let is_lacking = !service.has_node_ports() || service.withholds_node_port(port);
    let note = (!service.has_node_ports())
        .then_some("The controller then stops with \"TargetGroup port is empty\"");
    (mode == TargetMode::Nodes && is_lacking)
        .then_some(NodePortNeed { severity: Severity::Critical, note })
}

/// For a Service with IPv6 behind a load balancer without.
pub fn needs_dual_stack(target: &Target<'_>, correction: Fix) -> Finding {
    let message = "the Service has IPv6, and the load balancer has only IPv4. The controller then \
                   stops with \"unsupported IPv6 configuration, lb not dual-stack\"";
    let fix = Fix::saying("Give the load balancer the address type dualstack.")
        .and(correction)
        .caution("Its subnets need IPv6 ranges, and it then takes IPv6 clients too.");
    wrong_service_type::RULE.finding(target.at_spec("ipFamilies"), message).reason("ipv6").fix(fix)
}

//! A check, or a Service, aimed at a port that cannot answer.

use std::collections::BTreeSet;

use crate::lb::cause::{PortFault, Shared};
use crate::lb::fixes::{Advice, Caution, Remedy};
use crate::lb::probes::has_istio;
use crate::lb::{Case, NODE_PORTS, Problem, Target, TargetMode};
use crate::model::findings::Severity;
use crate::model::intent::{CheckChange, PortChoice};
use crate::yaml::Port;

/// Where Istio's injected proxy answers for health.
const ISTIO_STATUS_PORTS: [u16; 2] = [15020, 15021];

pub fn of_target(case: &Case<'_, '_>) -> Option<Problem> {
    let pod = case.target.pods.iter().rfind(|pod| !pod.is_gone())?;
    let owner = pod.owner.clone();
    let target = case.target.port.target.clone();
    let problem = |cause| Problem::new(cause, &case.target.service.object, case.target.port.line);
    let retarget = |port: u16| {
        Remedy::of(Advice::SetTargetPort(port)).and(case.target.set_port_field("targetPort", port))
    };

    if matches!(target, Port::Name(_)) && case.target.endpoints().next().is_none() {
        let probed = case.prediction.readiness.and_then(|probed| probed.port());
        let remedy = match (&Vec::from_iter(pod.spec.ports())[..], probed) {
            ([only], _) => retarget(only.number),
            ([], Some(probed)) => retarget(probed),
            _ => Remedy::of(Advice::NameContainerPort(target.clone())),
        };
        return Some(problem(Shared::UnknownTargetPort { target, owner }).fix(remedy));
    }

    let meant = case.prediction.likely_target_port().filter(|_| !case.is_known_to_pass())?;
    let remedy = retarget(meant).caution(Caution::PortMayBeUndeclared(target.clone()));
    Some(
        problem(Shared::UnlikelyTargetPort { target, owner, meant })
            .severity(Severity::Warning)
            .fix(remedy),
    )
}

pub fn of_check(case: &Case<'_, '_>) -> Option<Problem> {
    let port = case.prediction.check.port?;
    let in_mode = |mode: &TargetMode| match mode {
        TargetMode::Nodes => at_nodes(case, port),
        TargetMode::Pods | TargetMode::Unknown => at_pods(case.target, port),
    };
    let faults: Vec<_> = case.prediction.possible_modes().iter().map(in_mode).collect();
    let (mut severity, fault) = *faults.iter().flatten().min_by_key(|(severity, _)| *severity)?;
    let depends_on_mode = faults.iter().any(Option::is_none);
    if depends_on_mode {
        severity = if case.is_known_to_fail() { Severity::Warning } else { Severity::Info };
    }
    if case.is_known_to_pass() && severity < Severity::Critical {
        return None;
    }

    let settings = case.prediction.settings.as_ref()?;
    let cause = Shared::WrongCheckPort { port, fault, depends_on_mode };
    let problem = Problem::new(cause, &settings.object, settings.overrides.lines.port);
    Some(problem.severity(severity).fix(move_check(case, port)))
}

fn move_check(case: &Case<'_, '_>, wrong_port: u16) -> Remedy {
    let target = case.target;
    let probed =
        case.prediction.readiness.filter(|probed| probed.path() == case.prediction.check.path);
    // A number that the Service knows was meant for the wrong side of it.
    let mut ports = target.service.ports.iter();
    let through =
        ports.find(|port| port.number == wrong_port || port.node_port == Some(wrong_port));
    let meant = Some(wrong_port)
        .filter(|port| listening_ports(target).contains(port))
        .or(probed.and_then(|probed| probed.port()))
        .or(through.and_then(|port| target.pod_port(port)));

    let choice = meant.map_or(PortChoice::Serving, |port| case.port_choice(port));
    let advice = match choice {
        PortChoice::Serving => Advice::FollowServingPort,
        PortChoice::Fixed(port) => Advice::CheckPort(port),
    };
    Remedy::of(advice)
        .and(case.set_check(CheckChange { port: Some(choice), ..CheckChange::default() }))
}

/// Every port that something says the pods listen on.
fn listening_ports(target: &Target<'_>) -> BTreeSet<u16> {
    let mut ports: BTreeSet<_> = target.probes().filter_map(|probed| probed.port()).collect();
    ports.extend(target.service.ports.iter().filter_map(|port| target.pod_port(port)));
    for pod in &target.pods {
        ports.extend(pod.spec.ports().map(|port| port.number));
        if has_istio(target.store, pod) {
            ports.extend(ISTIO_STATUS_PORTS);
        }
    }
    ports
}

fn at_pods(target: &Target<'_>, port: u16) -> Option<(Severity, PortFault)> {
    if listening_ports(target).contains(&port) {
        return None;
    }
    let ports = &target.service.ports;
    let has_pods = !target.pods.is_empty();
    // Istio may be injected by a label on a namespace that is not in the input.
    let may_be_istios = ISTIO_STATUS_PORTS.contains(&port) && !target.store.is_from_cluster;
    // A target port that cannot be resolved may well have the number of the Service's port.
    if ports.iter().any(|other| other.number == port && target.pod_port(other).is_some()) {
        let severity = if has_pods { Severity::Critical } else { Severity::Warning };
        Some((severity, PortFault::ServicePortAtPods))
    } else if ports.iter().any(|other| other.node_port == Some(port)) {
        Some((Severity::Critical, PortFault::NodePortAtPods))
    } else if has_pods && !may_be_istios {
        Some((Severity::Warning, PortFault::UndeclaredAtPods))
    } else {
        None
    }
}

fn at_nodes(case: &Case<'_, '_>, port: u16) -> Option<(Severity, PortFault)> {
    let target = case.target;
    let is_on_host = target.pods.iter().any(|pod| {
        pod.spec.uses_host_network
            || pod.spec.ports().any(|declared| declared.host_port == Some(port))
    });
    let may_be_assigned = NODE_PORTS.contains(&port)
        && target.service.ports.iter().any(|port| port.node_port.is_none());
    if is_on_host || may_be_assigned || case.subject.topology.has_node_port(port) {
        return None;
    }
    let severity = if NODE_PORTS.contains(&port) { Severity::Warning } else { Severity::Critical };
    Some((
        severity,
        PortFault::NoNodePort { is_mode_known: case.prediction.mode == TargetMode::Nodes },
    ))
}

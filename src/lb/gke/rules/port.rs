//! A check, or a Service, aimed at a port that cannot answer.

use std::collections::BTreeSet;

use super::Case;
use crate::lb::gke::adoption::{Probed, has_istio};
use crate::lb::gke::backend::{Mode, NODE_PORTS, Resolved};
use crate::lb::gke::fixes::check::{self, CheckPort, Wanted};
use crate::lb::gke::fixes::{Remedy, aim, service};
use crate::lb::gke::problem::Problem;
use crate::model::findings::Severity;
use crate::model::findings::config::WRONG_CHECK_PORT;
use crate::yaml::Port;

/// Where Istio's injected proxy answers for health.
const ISTIO_STATUS_PORTS: [u16; 2] = [15020, 15021];

pub fn of_target(case: &Case<'_>) -> Option<Problem> {
    let backend = case.resolved;
    let workload = backend.workloads.iter().rfind(|workload| !workload.is_gone)?;
    let (owner, target) = (workload.owner(), &backend.port.target);
    let problem = |message| {
        Problem::new(&WRONG_CHECK_PORT, &backend.service.object, backend.port.line, message)
            .reason("target-port")
    };
    let retarget = |port: u16| {
        Remedy::say(format!("Set the Service's targetPort to {port}."))
            .and(service::set_port_field(backend, "targetPort", port.into()))
    };
    if matches!(target, Port::Name(_)) && backend.endpoints().next().is_none() {
        let remedy = match workload.spec.ports().collect::<Vec<_>>()[..] {
            [only] => retarget(only.number),
            _ => Remedy::say(format!(
                "Give the name {target} to the container's port that serves the app."
            )),
        };
        let message = format!(
            "the Service's targetPort is {target}, and {owner} has no port of that name. So the Service has no endpoints"
        );
        return Some(problem(message).fix(remedy));
    }
    let meant = backend.likely_target().filter(|_| !case.is_known_to_pass())?;
    let message = format!(
        "the Service's targetPort is {target}, but {owner} declares and probes only port {meant}. Likely nothing listens on {target}"
    );
    let caution = format!(
        "If the app does listen on {target}, list that under the container's `ports` instead."
    );
    Some(problem(message).severity(Severity::Warning).fix(retarget(meant).caution(caution)))
}

pub fn of_check(case: &Case<'_>) -> Option<Problem> {
    let (backend, port) = (case.resolved, case.resolved.fixed_port()?);
    let in_mode =
        |&is_neg: &bool| if is_neg { at_pods(backend, port) } else { at_nodes(case, port) };
    let verdicts: Vec<_> = backend.possible_modes().iter().map(in_mode).collect();
    let (mut severity, why) =
        verdicts.iter().flatten().min_by_key(|(severity, _)| *severity)?.clone();
    let mut message = format!("the check is aimed at port {port}, {why}");
    if verdicts.iter().any(Option::is_none) {
        severity = if case.is_known_to_fail() { Severity::Warning } else { Severity::Info };
        message += ". Whether the Service gets a NEG cannot be seen in its manifest";
    }
    if case.is_known_to_pass() && severity < Severity::Critical {
        return None;
    }
    let settings = backend.settings()?;
    let problem =
        Problem::new(&WRONG_CHECK_PORT, &settings.object, settings.overrides.lines.port, message);
    Some(problem.severity(severity).fix(correct(backend, port)))
}

fn correct(backend: &Resolved<'_>, port: u16) -> Remedy {
    // A number that the Service knows was meant for the wrong side of it.
    let through = backend
        .service
        .ports
        .iter()
        .find(|other| other.number == port || other.node_port == Some(port));
    let probed = backend
        .readiness
        .map(|readiness| readiness.probed)
        .filter(|probed| probed.path() == backend.check().path);
    let meant = Some(port)
        .filter(|port| pod_ports(backend).contains(port))
        .or(probed.and_then(|probed| probed.port()))
        .or(through.and_then(|other| backend.pod_port(other)));
    let (wanted, more) =
        meant.map_or((CheckPort::Serving, Remedy::default()), |meant| aim::reach(backend, meant));
    let advice = match wanted {
        CheckPort::Serving => {
            "Leave the port out, so that the check follows the serving port.".to_owned()
        }
        CheckPort::Fixed(port) => format!("Check port {port}."),
    };
    Remedy::say(advice)
        .and(more)
        .and(check::set(backend, Wanted { port: Some(wanted), ..Wanted::default() }))
}

/// Every port that something says the pods listen on.
fn pod_ports(backend: &Resolved<'_>) -> BTreeSet<u16> {
    let mut ports: BTreeSet<_> =
        backend.service.ports.iter().filter_map(|port| backend.pod_port(port)).collect();
    for workload in &backend.workloads {
        ports.extend(workload.spec.ports().map(|port| port.number));
        ports.extend(Probed::all_of(workload).filter_map(|probed| probed.port()));
        ports.extend(
            ISTIO_STATUS_PORTS.into_iter().filter(|_| has_istio(backend.inventory, workload)),
        );
    }
    ports
}

fn at_pods(backend: &Resolved<'_>, port: u16) -> Option<(Severity, String)> {
    if pod_ports(backend).contains(&port) {
        return None;
    }
    let (ports, has_pods) = (&backend.service.ports, !backend.workloads.is_empty());
    // Istio may be injected by a label on a namespace that is not in the input.
    let may_be_istios = ISTIO_STATUS_PORTS.contains(&port) && !backend.inventory.is_from_cluster;
    // An unresolved target port may well have the number of the Service's port.
    let (severity, what) = if ports
        .iter()
        .any(|other| other.number == port && backend.pod_port(other).is_some())
    {
        (if has_pods { Severity::Critical } else { Severity::Warning }, "the Service's own port")
    } else if ports.iter().any(|other| other.node_port == Some(port)) {
        (Severity::Critical, "a nodePort")
    } else if has_pods && !may_be_istios {
        (Severity::Warning, "which no container declares or probes")
    } else {
        return None;
    };
    Some((severity, format!("{what}. With a NEG it must be a port that the pod listens on")))
}

fn at_nodes(case: &Case<'_>, port: u16) -> Option<(Severity, String)> {
    let backend = case.resolved;
    let is_on_host = backend.workloads.iter().any(|workload| {
        workload.spec.uses_host_network
            || workload.spec.ports().any(|declared| declared.host_port == Some(port))
    });
    let may_be_assigned = NODE_PORTS.contains(&port)
        && backend.service.ports.iter().any(|port| port.node_port.is_none());
    if is_on_host || may_be_assigned || case.context.node_ports.contains(&port) {
        return None;
    }
    let severity = if NODE_PORTS.contains(&port) { Severity::Warning } else { Severity::Critical };
    let when = if backend.mode == Mode::InstanceGroup {
        "The Service has no NEG, so"
    } else {
        "Without a NEG"
    };
    Some((severity, format!("which is no nodePort. {when} the check goes to the nodes")))
}

//! `--mode proxy`: puts the sidecar between the Services and the app.
//!
//! No Service changes. The name that its targetPort gives moves to a port of the proxy, so during a
//! rollout each pod, old or new, says for itself where traffic goes. The proxy is an ordinary
//! container with a copy of the readiness probe, because a controller that copies a probe reads it
//! only from the ordinary container that declares the port. Two things must hold afterwards, or
//! nothing is printed: each health check is as it was, and the input's NetworkPolicies admit
//! whatever they admitted before.

mod backends;
mod network_policy;
mod numbered_port;
mod ports;
mod warnings;

use std::collections::{BTreeMap, BTreeSet};

pub use ports::give_ports_back;

use super::sidecar::{Sidecar, from_field};
use super::workload::Workload;
use super::{Decisions, InjectError, InjectOptions, Injection};
use crate::clouds;
use crate::k8s::Object;
use crate::lb::Prediction;
use crate::yaml::Port;
use ports::MovedPort;

const MAX_GRACE_SECONDS: i64 = 24 * 3600;

/// By the position of their workload in the input.
type MovedPorts = BTreeMap<usize, Vec<MovedPort>>;

pub fn plan<'a>(
    objects: &[&Object],
    workloads: Vec<Workload<'a>>,
    options: &InjectOptions,
    decisions: &mut Decisions,
) -> Result<Vec<Injection<'a>>, InjectError> {
    if workloads.is_empty() {
        return Ok(Vec::new());
    }
    // Workloads that had a sidecar are without it here.
    let mut edits = decisions.edits.clone();
    let before = backends::store(objects, &edits)?;
    if !clouds::has_frontends(&before) && !before.services().is_empty() {
        decisions.warnings.push(
            "the input has no Ingress or route, so every Service is taken to be load-balanced. \
             Choose the workloads with --only KIND/NAME"
                .to_owned(),
        );
    }
    let before = backends::with_assumed_ingresses(before)?;
    let topology = clouds::topology(&before, None);
    let modelled = topology.model();
    let backends = backends::by_workload(&modelled, &workloads);

    let mut injections = Vec::new();
    let mut moved = MovedPorts::new();
    let mut refusals = Vec::new();
    for (mut workload, backends) in workloads.into_iter().zip(backends) {
        if backends.is_empty() {
            let why = "no load-balanced Service in the input leads to a port of it";
            decisions.warnings.push(format!("{} gets no sidecar: {why}", workload.object));
            continue;
        }
        let names = target_port_names(&backends, &workload, &mut refusals);
        let mut sidecar = Sidecar::default();
        let ports = ports::take_over(&mut workload, &mut sidecar, &names)?;
        add_flags(&mut sidecar, &workload, &ports);
        if backends.iter().all(|backend| warnings::check_bypasses_proxy(backend)) {
            sidecar.args.push("--ignore=lb-silent".to_owned());
        }
        decisions
            .warnings
            .extend(ports.iter().flat_map(|port| warnings::moved_port(&workload, port)));
        decisions.warnings.extend(backends.iter().filter_map(|one| warnings::unseen_check(one)));
        moved.insert(workload.position, ports);
        injections.push(Injection { workload, sidecar });
    }
    if !refusals.is_empty() {
        return Err(InjectError::StepsNeeded(refusals));
    }
    if injections.is_empty() {
        return Err(InjectError::NoPortToTakeOver);
    }

    edits.changed.extend(
        injections
            .iter()
            .map(|injection| (injection.workload.position, injection.changes(options))),
    );
    let after = backends::with_assumed_ingresses(backends::store(objects, &edits)?)?;
    backends::ensure_same_checks(&modelled, &after)?;
    network_policy::open_ports(objects, &edits, &moved, decisions)?;
    decisions.warnings.extend(warnings::unread_policies(objects, &moved));
    Ok(injections)
}

/// The names that the backends give the workload's ports. A number adds a refusal instead.
fn target_port_names<'a>(
    backends: &[&Prediction<'a>],
    workload: &Workload<'_>,
    refusals: &mut Vec<String>,
) -> BTreeSet<&'a str> {
    let mut names = BTreeSet::new();
    let mut refused = BTreeSet::new();
    for backend in backends {
        match &backend.target.port.target {
            Port::Name(name) => {
                names.insert(name.as_str());
            }
            Port::Number(number) => {
                if refused.insert((&backend.target.service.object.name, number)) {
                    refusals.push(numbered_port::steps_to_name(*number, backend, workload));
                }
            }
        }
    }
    names
}

fn add_flags(sidecar: &mut Sidecar, workload: &Workload<'_>, ports: &[MovedPort]) {
    // It does not dial localhost, which an app may trust, or may not listen on.
    for port in ports {
        sidecar.args.push(format!("--proxy={}=$(POD_IP):{}", port.proxy_port, port.app_port));
    }
    sidecar.env.push(from_field("POD_IP", "status.podIP"));

    let drain = workload.pod.grace_seconds.clamp(2, MAX_GRACE_SECONDS) - 1;
    sidecar.args.extend(["--proxy-outlive-app".to_owned(), format!("--proxy-drain={drain}s")]);
}

//! `--mode proxy`: puts the sidecar between the Services and the app.
//!
//! No Service changes. The name that its targetPort gives moves to a port of the proxy, so during a
//! rollout each pod, old or new, says for itself where traffic goes. The proxy is an ordinary
//! container with a copy of the readiness probe, because GKE reads a probe only from the ordinary
//! container that declares the port.

mod hazards;
mod model;
mod network_policy;
mod ports;
mod two_steps;

use std::collections::BTreeSet;

pub use ports::give_ports_back;

use super::Options;
use super::sidecar::{Sidecar, from_field};
use super::workload::Workload;
use crate::inject::InjectError;
use crate::k8s::Input;
use crate::lb::{Prediction, Topology};
use crate::yaml::Port;
use hazards::{check_goes_past, of_blocked_old_port, of_new_port, of_unseen_check};
use ports::Route;

const DEFAULT_GRACE_SECONDS: i64 = 30;

pub fn put_in_front<'a>(
    input: &Input,
    workloads: Vec<Workload<'a>>,
    options: &Options,
    warnings: &mut Vec<String>,
) -> Result<Vec<(Workload<'a>, Sidecar)>, InjectError> {
    let bare = workloads.iter().map(|one| (one.object, one.with_template(one.template.clone())));
    let bare: Vec<_> = bare.collect();
    let (store, is_supposed) = model::store(input, &bare)?;
    if is_supposed && !store.services().is_empty() {
        warnings.push(
            "the input has no GKE Ingress or route, so every Service is taken to be load-balanced. \
             Keep the proxy from a workload with the annotation probelens.io/inject: \"false\"".to_owned(),
        );
    }
    let before = Topology::new(&store, None);
    let modelled = before.model();
    let predictions = model::predictions(&modelled);

    let (mut plans, mut refusals) = (Vec::new(), Vec::new());
    for mut workload in workloads {
        let backends = backends_of(&predictions, &workload);
        let (mut names, mut numbers) = (BTreeSet::new(), BTreeSet::new());
        for backend in &backends {
            match &backend.target.port.target {
                Port::Name(name) => drop(names.insert(name.as_str())),
                Port::Number(number)
                    if numbers.insert((&backend.target.service.object.name, number)) =>
                {
                    refusals.push(two_steps::to_name(*number, backend, &workload));
                }
                Port::Number(_) => {}
            }
        }
        if backends.is_empty() {
            let why = "no load-balanced Service in the input leads to a port of it";
            warnings.push(format!("{} gets no sidecar: {why}", workload.object));
            continue;
        }
        let (routes, mut sidecar) = ports::take_over(&mut workload, &names)?;
        add_flags(&mut sidecar, &workload, &routes);
        for route in &routes {
            warnings.extend(of_new_port(&before, &workload, route));
            refusals.extend(of_blocked_old_port(&before, &workload, &backends, route));
        }
        warnings.extend(backends.iter().filter_map(|backend| of_unseen_check(backend)));
        if backends.iter().all(|backend| check_goes_past(backend)) {
            sidecar.args.push("--ignore=lb-silent".to_owned());
        }
        plans.push((workload, sidecar));
    }
    if !refusals.is_empty() {
        return Err(InjectError::StepsNeeded(refusals));
    }
    if plans.is_empty() && !bare.is_empty() {
        return Err(InjectError::NoPortToTakeOver);
    }
    let injected = plans.iter().map(|(one, sidecar)| (one.object, sidecar.added_to(one, options)));
    let (after, _) =
        model::store(input, &bare.iter().cloned().chain(injected).collect::<Vec<_>>())?;
    model::ensure_same_checks(&predictions, &after)?;
    Ok(plans)
}

fn backends_of<'p, 'a>(
    predictions: &[&'p Prediction<'a>],
    workload: &Workload<'_>,
) -> Vec<&'p Prediction<'a>> {
    let leads_here = |backend: &&Prediction| {
        let service = backend.target.service;
        !service.selector.is_empty()
            && workload.is_selected_by(&service.object.name.namespace, &service.selector)
            && workload.pod.port_number(&backend.target.port.target).is_some()
    };
    predictions.iter().copied().filter(leads_here).collect()
}

fn add_flags(sidecar: &mut Sidecar, workload: &Workload<'_>, routes: &[Route]) {
    // Not localhost: an app may trust that, or listen on the pod's address only.
    let flag = |route: &Route| format!("--proxy={}=$(POD_IP):{}", route.proxy_port, route.app_port);
    sidecar.args.extend(routes.iter().map(flag));
    sidecar.env.push(from_field("POD_IP", "status.podIP"));
    let grace = workload.template["spec"]["terminationGracePeriodSeconds"].as_i64();
    let drain = grace.unwrap_or(DEFAULT_GRACE_SECONDS).clamp(2, 24 * 3600) - 1;
    sidecar.args.extend(["--proxy-outlive-app".to_owned(), format!("--proxy-drain={drain}s")]);
}

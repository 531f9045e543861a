//! Asks the model of load balancers which Service ports they use, and what their checks are.

use std::collections::HashSet;

use serde_json::json;

use crate::clouds;
use crate::inject::InjectError;
use crate::inject::label_index::LabelIndex;
use crate::inject::workload::{Workload, is_derived};
use crate::k8s::network_policy::Selector;
use crate::k8s::rewrite::Edits;
use crate::k8s::{LoadError, Object, Store};
use crate::lb::fixes::new_object;
use crate::lb::{Backend, Modelled, Prediction};

/// The input, as the edits leave it.
pub fn store(objects: &[&Object], edits: &Edits) -> Result<Store, LoadError> {
    let mut store = Store::default();
    for (position, &object) in objects.iter().enumerate().filter(|(_, one)| !is_derived(one)) {
        let mut object = object.clone();
        if edits.changed.contains_key(&position) {
            let tree = edits.tree_of(position, &object);
            object = object.with_tree(tree);
        }
        clouds::add_to(&mut store, object)?;
    }
    Ok(store)
}

/// Where no modelled controller has an Ingress or route, a plain Ingress is assumed for each
/// Service port that the other frontends use. With no frontend at all, any port may have one
/// elsewhere.
pub fn with_assumed_ingresses(mut store: Store) -> Result<Store, LoadError> {
    if store.frontends().any(|frontend| clouds::controller_of(&store, frontend).is_some()) {
        return Ok(store);
    }
    let has_frontend = clouds::frontends(&store).next().is_some();
    let references = clouds::frontends(&store).flat_map(|frontend| &frontend.backends);
    let used: HashSet<_> = references
        .filter_map(|one| {
            let port = store.services().get(&one.service)?.first_port(&one.port)?;
            Some((&one.service, port.number))
        })
        .collect();

    let mut assumed = Vec::new();
    for (name, service) in store.services().iter() {
        let is_headless = service.object.tree["spec"]["clusterIP"].as_str() == Some("None");
        for port in service.ports.iter().filter(|port| port.is_tcp) {
            if used.contains(&(name, port.number)) || !(has_frontend || is_headless) {
                assumed.push(ingress_for(&service.object, port.number));
            }
        }
    }
    for ingress in assumed {
        store.add(ingress)?;
    }
    Ok(store)
}

fn ingress_for(service: &Object, port: u16) -> Object {
    let backend = json!({"service": {"name": service.name.name, "port": {"number": port}}});
    // No real Ingress can have this name.
    let name = format!("{}:{port}", service.name.name);
    let spec = json!({"defaultBackend": backend});
    new_object("networking.k8s.io/v1", "Ingress", &name, service, spec)
}

/// For each workload, the backends that lead to a TCP port of it.
pub fn by_workload<'m, 'a>(
    modelled: &'m [(&Backend<'a>, Modelled<'a>)],
    workloads: &[Workload<'_>],
) -> Vec<Vec<&'m Prediction<'a>>> {
    let index = LabelIndex::new(workloads.iter().map(|one| (one.object, &one.pod.labels)));
    let mut backends = vec![Vec::new(); workloads.len()];
    for prediction in modelled.iter().filter_map(|(_, one)| prediction_of(one)) {
        let service = prediction.target.service;
        let port = prediction.target.port;
        if service.selector.is_empty() || !port.is_tcp {
            continue;
        }
        let namespace = &service.object.name.namespace;
        for selected in index.select(Some(namespace), &Selector::of_labels(&service.selector)) {
            let workload = &workloads[selected];
            // The prediction is only of pods that are sure to be in the Service's namespace.
            if workload.object.name.namespace == *namespace
                && workload.pod.port_number(&port.target).is_some()
            {
                backends[selected].push(prediction);
            }
        }
    }
    backends
}

pub fn ensure_same_checks(
    before: &[(&Backend<'_>, Modelled<'_>)],
    after: &Store,
) -> Result<(), InjectError> {
    let topology = clouds::topology(after, None);
    for ((backend, old), (_, new)) in before.iter().zip(&topology.model()) {
        let Some((old, new)) = prediction_of(old).zip(prediction_of(new)) else { continue };
        if old.check != new.check {
            let controller = backend.controller.info();
            return Err(InjectError::CheckWouldChange {
                service: old.target.service.object.to_string(),
                port: old.target.port.number,
                builder: controller.builder,
                settings_kind: controller.settings_kind,
            });
        }
    }
    Ok(())
}

fn prediction_of<'m, 'a>(modelled: &'m Modelled<'a>) -> Option<&'m Prediction<'a>> {
    Some(modelled.model.as_ref()?.prediction())
}

//! Asks the model of GKE which Service ports are load-balanced, and what their checks are.

use std::collections::HashMap;

use serde_json::{Value as Json, json};

use crate::inject::InjectError;
use crate::inject::workload::is_derived;
use crate::k8s::Service;
use crate::k8s::Store;
use crate::k8s::{Input, LoadError, Object};
use crate::lb::fixes::new_object;
use crate::lb::{self, Backend, Modelled, Prediction, Topology};

/// The input with some of its objects replaced; of two replacements the later counts.
/// Where it has no Ingress or route of GKE's, any Service port may have one elsewhere, and the
/// flag is true.
pub fn store(input: &Input, replaced: &[(&Object, Json)]) -> Result<(Store, bool), LoadError> {
    let replaced: HashMap<_, _> =
        replaced.iter().map(|(object, json)| (object.tree.span.start, json)).collect();
    let mut store = Store::default();
    for object in input.objects.iter().filter(|object| !is_derived(object)) {
        let tree = replaced.get(&object.tree.span.start).map(|&json| json.clone().into());
        lb::add_to(
            &mut store,
            Object { tree: tree.unwrap_or_else(|| object.tree.clone()), ..object.clone() },
        )?;
    }
    let is_supposed =
        store.frontends().all(|frontend| lb::controller_of(&store, frontend).is_none());
    if is_supposed {
        let supposed: Vec<_> = store.services().values().flat_map(ingresses_for).collect();
        supposed.into_iter().try_for_each(|ingress| store.add(ingress).map(drop))?;
    }
    Ok((store, is_supposed))
}

fn ingresses_for(service: &Service) -> impl Iterator<Item = Object> {
    let (object, spec) = (&service.object, &service.object.tree["spec"]);
    let is_headless = spec["clusterIP"].as_str() == Some("None");
    let is_tcp = |index: usize| {
        let protocol = spec["ports"].items().get(index).and_then(|port| port["protocol"].as_str());
        protocol.is_none_or(|protocol| protocol == "TCP")
    };
    service.ports.iter().filter(move |port| !is_headless && is_tcp(port.index)).map(move |port| {
        let backend =
            json!({"service": {"name": object.name.name, "port": {"number": port.number}}});
        let name = format!("{}:{}", object.name.name, port.number);
        new_object(
            "networking.k8s.io/v1",
            "Ingress",
            &name,
            object,
            json!({"defaultBackend": backend}),
        )
    })
}

pub fn predictions<'p, 'a>(
    modelled: &'p [(&Backend<'a>, Modelled<'a>)],
) -> Vec<&'p Prediction<'a>> {
    modelled.iter().filter_map(|(_, one)| Some(one.model.as_ref()?.prediction())).collect()
}

/// The last word on whether the proxy may go in.
pub fn ensure_same_checks(before: &[&Prediction<'_>], after: &Store) -> Result<(), InjectError> {
    let after = Topology::new(after, None);
    let modelled = after.model();
    match before.iter().zip(predictions(&modelled)).find(|(old, new)| old.check != new.check) {
        Some((Prediction { target, .. }, _)) => Err(InjectError::CheckWouldChange {
            service: target.service.object.to_string(),
            port: target.port.number,
        }),
        None => Ok(()),
    }
}

//! Asks the model of GKE which Service ports are load-balanced, and what their checks are.

use std::collections::HashMap;

use anyhow::ensure;
use serde_json::{Value as Json, json};

use crate::inject::workload::is_derived;
use crate::k8s::{Input, LoadError, Object};
use crate::lb::gke::fixes::new_object;
use crate::lb::gke::objects::Service;
use crate::lb::gke::{Inventory, Resolved, Topology};

/// The input with some of its objects replaced; of two replacements the later counts.
/// Where it has no Ingress or route of GKE's, any Service port may have one elsewhere, and the
/// flag is true.
pub fn inventory(
    input: &Input,
    replaced: &[(&Object, Json)],
) -> Result<(Inventory, bool), LoadError> {
    let replaced: HashMap<_, _> =
        replaced.iter().map(|(object, json)| (object.tree.span.start, json)).collect();
    let mut inventory = Inventory::default();
    for object in input.objects.iter().filter(|object| !is_derived(object)) {
        let tree = replaced.get(&object.tree.span.start).map(|&json| json.clone().into());
        inventory
            .add(Object { tree: tree.unwrap_or_else(|| object.tree.clone()), ..object.clone() })?;
    }
    let is_supposed =
        inventory.frontends.values().all(|frontend| inventory.why_foreign(frontend).is_some());
    if is_supposed {
        let supposed: Vec<_> = inventory.services.values().flat_map(ingresses_for).collect();
        supposed.into_iter().try_for_each(|ingress| inventory.add(ingress))?;
    }
    Ok((inventory, is_supposed))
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

/// The last word on whether the proxy may go in.
pub fn ensure_same_checks(before: &Topology<'_>, after: &Topology<'_>) -> anyhow::Result<()> {
    let derived = |backend: &Resolved<'_>| (backend.check(), backend.timing(true));
    for (before, after) in before.backends.iter().zip(&after.backends) {
        let Some((before, after)) = before.resolved.as_ref().zip(after.resolved.as_ref()) else {
            continue;
        };
        ensure!(
            derived(before) == derived(after),
            "{}: the proxy would change the check that GKE derives for port {}, since one \
             container can carry only one readiness probe. Set that check's requestPath, \
             checkIntervalSec and timeoutSec in a BackendConfig first, or use another mode",
            before.service.object,
            before.port.number
        );
    }
    Ok(())
}

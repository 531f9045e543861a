//! Which workloads a load balancer leads to, and so get health checks.

use std::collections::BTreeSet;

use super::Injection;
use super::choice::{MOST_LISTED, WorkloadName};
use super::label_index::{LabelIndex, stated_namespace};
use crate::clouds;
use crate::k8s::network_policy::Selector;
use crate::k8s::pod_spec::template_path;
use crate::k8s::{Object, Service, Store};
use crate::model::phrases::listed;

/// A chart's databases and workers get no health checks, so a sidecar only restarts them.
pub fn unexposed_warning(objects: &[&Object], injections: &[Injection<'_>]) -> Option<String> {
    let mut store = Store::default();
    for &object in objects.iter().filter(|object| template_path(object).is_none()) {
        // This is only advice, so an object that cannot be read is left for kubectl to refuse.
        clouds::add_to(&mut store, object.clone()).ok();
    }
    let services = exposed_services(&store);
    // With one workload and no frontend, the user means that workload and keeps its Ingress
    // elsewhere.
    if !clouds::has_frontends(&store) && injections.len() == 1 {
        return None;
    }

    let workloads = || injections.iter().map(|injection| &injection.workload);
    let index = LabelIndex::new(workloads().map(|one| (one.object, &one.pod.labels)));
    let selected_by = |service: &&Service| {
        index.select(stated_namespace(&service.object), &Selector::of_labels(&service.selector))
    };
    let exposed: BTreeSet<_> = services.iter().flat_map(selected_by).collect();
    let unexposed = workloads().enumerate().filter(|(index, _)| !exposed.contains(index));
    let unexposed: Vec<_> = unexposed.map(|(_, workload)| workload.object).collect();
    if unexposed.is_empty() {
        return None;
    }
    let example = match exposed.first() {
        Some(&index) => WorkloadName::of(injections[index].workload.object).to_string(),
        None => "KIND/NAME".to_owned(),
    };
    Some(format!(
        "no Ingress, route or LoadBalancer Service in the input leads to {}, so the sidecar may \
         see no health checks there. Choose the workloads with --only {example}",
        listed(unexposed.iter(), MOST_LISTED)
    ))
}

fn exposed_services(store: &Store) -> Vec<&Service> {
    let backends = clouds::frontends(store).flat_map(|frontend| &frontend.backends);
    let names: BTreeSet<_> = backends.map(|backend| &backend.service).collect();
    let services = names.into_iter().filter_map(|name| store.services().get(name));
    services.filter(|service| !service.selector.is_empty()).collect()
}

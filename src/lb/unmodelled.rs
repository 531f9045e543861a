//! What puts a load balancer in front of pods in a way that no controller here predicts.

use crate::k8s::{Object, Resource, Store};

pub static MULTI_CLUSTER_INGRESSES: Resource = Resource::namespaced(
    "MultiClusterIngress",
    "networking.gke.io/v1",
    "multiclusteringresses",
    "they are left out",
);
pub static TARGET_GROUP_BINDINGS: Resource = Resource::namespaced(
    "TargetGroupBinding",
    "elbv2.k8s.aws/v1beta1",
    "targetgroupbindings",
    "they are left out",
);

/// The objects of kinds that are no frontend.
pub fn objects(store: &Store) -> impl Iterator<Item = &Object> {
    let of = |resource: &Resource| store.objects(resource.group(), resource.kind);
    let services = store.objects(MULTI_CLUSTER_INGRESSES.group(), "MultiClusterService");
    let bindings = of(&TARGET_GROUP_BINDINGS).filter(|binding| !is_generated(binding));
    of(&MULTI_CLUSTER_INGRESSES).chain(services).chain(bindings)
}

/// Whether a route sends traffic to a multi-cluster Service, whose pods may be anywhere.
pub fn has_imported_backend(route: &Object) -> bool {
    let rules = route.tree["spec"]["rules"].items().iter();
    let mut backends = rules.flat_map(|rule| rule["backendRefs"].items());
    backends.any(|backend| backend["kind"].as_str() == Some("ServiceImport"))
}

/// The controller labels the bindings that it makes for an Ingress, a Service or a Gateway.
fn is_generated(binding: &Object) -> bool {
    binding.tree["metadata"]["labels"].entries().any(|(key, _)| key.contains(".k8s.aws/"))
}

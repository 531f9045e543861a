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

/// Routes of other protocols, and those of the Gateway API's first group.
const OTHER_ROUTES: [(&str, &str); 6] = [
    ("gateway.networking.k8s.io", "TCPRoute"),
    ("gateway.networking.k8s.io", "TLSRoute"),
    ("gateway.networking.k8s.io", "UDPRoute"),
    (OBSOLETE_GROUP, "HTTPRoute"),
    (OBSOLETE_GROUP, "TCPRoute"),
    (OBSOLETE_GROUP, "TLSRoute"),
];
pub const OBSOLETE_GROUP: &str = "networking.x-k8s.io";

/// The objects of kinds that are no frontend.
pub fn objects(store: &Store) -> impl Iterator<Item = &Object> {
    let of = |resource: &Resource| store.objects(resource.group(), resource.kind);
    let services = store.objects(MULTI_CLUSTER_INGRESSES.group(), "MultiClusterService");
    let bindings = of(&TARGET_GROUP_BINDINGS).filter(|binding| !is_generated(binding));
    let routes = OTHER_ROUTES.into_iter().flat_map(|(group, kind)| store.objects(group, kind));
    of(&MULTI_CLUSTER_INGRESSES).chain(services).chain(bindings).chain(routes)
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

//! What puts a load balancer in front of pods in a way that no controller here predicts.

use crate::clouds::aws;
use crate::k8s::{Frontend, Object, Resource, Store, inference_pool};
use crate::lb::Controller;

pub static MULTI_CLUSTER_INGRESSES: Resource = Resource::namespaced(
    "MultiClusterIngress",
    "networking.gke.io/v1",
    "multiclusteringresses",
    "they are left out",
);
/// The routes of the Gateway API's first group.
const OBSOLETE_ROUTES: [&str; 3] = ["HTTPRoute", "TCPRoute", "TLSRoute"];

pub const OBSOLETE_GROUP: &str = "networking.x-k8s.io";

/// The objects of kinds that are no frontend.
pub fn objects(store: &Store) -> impl Iterator<Item = &Object> {
    let of = |resource: &Resource| store.objects(resource.group(), resource.kind);
    let services = store.objects(MULTI_CLUSTER_INGRESSES.group(), "MultiClusterService");
    let bindings = aws::BINDINGS.into_iter().flat_map(of).filter(|it| aws::names_no_service(it));
    let routes = OBSOLETE_ROUTES.into_iter().flat_map(|kind| store.objects(OBSOLETE_GROUP, kind));
    of(&MULTI_CLUSTER_INGRESSES).chain(services).chain(bindings).chain(routes)
}

/// The kind and name of each thing that a route leads to, and that its controller's model does not
/// follow.
pub fn backends(route: &Frontend, controller: &dyn Controller) -> Vec<String> {
    let pools = route.backends.iter().filter(|one| one.is_pool() && !controller.takes_pools());
    let pools = pools.map(|pool| {
        let (resource, name) = inference_pool::identify(&pool.service);
        format!("{} {}", resource.kind, name.name)
    });
    let others =
        route.other_backends().map(|it| format!("{} {}", it["kind"].text(), it["name"].text()));
    Vec::from_iter(std::collections::BTreeSet::from_iter(pools.chain(others)))
}

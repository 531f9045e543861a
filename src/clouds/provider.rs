//! Which cloud a frontend is in, where its class does not say.

use super::{aws, azure};
use crate::k8s::resource::NODES;
use crate::k8s::{Frontend, Object, Store};
use crate::model::probers::Provider;

/// How the keys of annotations and finalizers start that only one cloud's controllers use.
const MARKS: [(&str, Provider); 12] = [
    ("cloud.google.com/", Provider::Gke),
    ("networking.gke.io/", Provider::Gke),
    ("gke.networking.io/", Provider::Gke),
    ("kubernetes.io/ingress.global-static-ip-name", Provider::Gke),
    ("ingress.gcp.kubernetes.io/", Provider::Gke),
    ("alb.ingress.kubernetes.io/", Provider::Aws),
    ("service.beta.kubernetes.io/aws-", Provider::Aws),
    ("service.k8s.aws/", Provider::Aws),
    ("appgw.ingress.kubernetes.io/", Provider::Azure),
    ("alb.networking.azure.io/", Provider::Azure),
    ("service.beta.kubernetes.io/azure-", Provider::Azure),
    ("service.beta.kubernetes.io/port_", Provider::Azure),
];

/// Whether it names its controller, so that the cloud does not matter.
pub fn has_class(store: &Store, frontend: &Frontend) -> bool {
    frontend.annotated_class().is_some()
        || frontend.class_name().or(frontend.load_balancer_class()).is_some()
        || frontend.gateways.iter().any(|gateway| store.gateway_class(gateway).is_some())
}

/// The cloud of the whole store, or else of the default class, or else the only one that the
/// frontend's own annotations name. A chart can carry those of several clouds, and a neighbour in a
/// file proves nothing.
pub fn provider_of(store: &Store, frontend: &Frontend) -> Option<Provider> {
    let mut nodes = store.objects("", NODES.kind);
    let of_store = store.provider.or_else(|| provider_of_node(nodes.next()?));
    of_store
        .or_else(|| by_class(store.ingress_class(frontend)?))
        .or_else(|| by_marks(&frontend.object))
}

pub fn provider_of_node(node: &Object) -> Option<Provider> {
    match node.tree["spec"]["providerID"].as_str()?.split_once("://")?.0 {
        "gce" => Some(Provider::Gke),
        "aws" => Some(Provider::Aws),
        "azure" => Some(Provider::Azure),
        _ => None,
    }
}

fn by_class(class: &Object) -> Option<Provider> {
    if aws::is_its_class(class) {
        Some(Provider::Aws)
    } else {
        azure::is_its_class(class).then_some(Provider::Azure)
    }
}

/// The only cloud that an object's annotations and finalizers name.
pub fn by_marks(object: &Object) -> Option<Provider> {
    let annotations = object.annotations().entries().map(|(key, _)| key);
    let finalizers = object.tree["metadata"]["finalizers"].items().iter();
    let keys = annotations.chain(finalizers.filter_map(|finalizer| finalizer.as_str()));
    let marks = keys.filter_map(|key| MARKS.iter().find(|(start, _)| key.starts_with(start)));
    let mut providers = marks.map(|&(_, provider)| provider);
    let first = providers.next()?;
    providers.all(|other| other == first).then_some(first)
}

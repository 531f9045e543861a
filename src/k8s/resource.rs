//! The kinds of object that probelens asks an API server for.

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resource {
    pub kind: &'static str,
    pub api_version: &'static str,
    pub plural: &'static str,
    pub is_namespaced: bool,
    /// What cannot be said without it, as the end of a sentence that starts "RBAC does not allow
    /// listing it, so".
    pub loss: &'static str,
}

impl Resource {
    pub const fn namespaced(
        kind: &'static str,
        api_version: &'static str,
        plural: &'static str,
        loss: &'static str,
    ) -> Self {
        Self { kind, api_version, plural, is_namespaced: true, loss }
    }

    pub const fn of_cluster(
        kind: &'static str,
        api_version: &'static str,
        plural: &'static str,
        loss: &'static str,
    ) -> Self {
        Self { kind, api_version, plural, is_namespaced: false, loss }
    }

    /// Empty for the core group.
    pub fn group(&self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }
}

const GATEWAY_API: &str = "gateway.networking.k8s.io/v1";
const NETWORKING: &str = "networking.k8s.io/v1";

pub static INGRESSES: Resource =
    Resource::namespaced("Ingress", NETWORKING, "ingresses", "Ingresses are left out");
pub static HTTP_ROUTES: Resource =
    Resource::namespaced("HTTPRoute", GATEWAY_API, "httproutes", "HTTPRoutes are left out");
pub static GRPC_ROUTES: Resource =
    Resource::namespaced("GRPCRoute", GATEWAY_API, "grpcroutes", "GRPCRoutes are left out");
pub static GATEWAYS: Resource =
    Resource::namespaced("Gateway", GATEWAY_API, "gateways", "their classes are assumed");
pub static TCP_ROUTES: Resource =
    Resource::namespaced("TCPRoute", GATEWAY_API, "tcproutes", "TCPRoutes are left out");
pub static TLS_ROUTES: Resource =
    Resource::namespaced("TLSRoute", GATEWAY_API, "tlsroutes", "TLSRoutes are left out");
pub static UDP_ROUTES: Resource =
    Resource::namespaced("UDPRoute", GATEWAY_API, "udproutes", "UDPRoutes are left out");
pub static GATEWAY_CLASSES: Resource = Resource::of_cluster(
    "GatewayClass",
    GATEWAY_API,
    "gatewayclasses",
    "a class is known by its name",
);
pub static REFERENCE_GRANTS: Resource = Resource::namespaced(
    "ReferenceGrant",
    "gateway.networking.k8s.io/v1beta1",
    "referencegrants",
    "a route may lack the right to its Service",
);
pub static INFERENCE_POOLS: Resource = Resource::namespaced(
    "InferencePool",
    "inference.networking.k8s.io/v1",
    "inferencepools",
    "their checks are unknown",
);
pub static SERVICES: Resource =
    Resource::namespaced("Service", "v1", "services", "the checks are unknown");
pub static PODS: Resource = Resource::namespaced("Pod", "v1", "pods", "the probes are unknown");
pub static EVENTS: Resource =
    Resource::namespaced("Event", "v1", "events", "the controller's own warnings are not shown");
pub static NETWORK_POLICIES: Resource = Resource::namespaced(
    "NetworkPolicy",
    NETWORKING,
    "networkpolicies",
    "one may be blocking the checks",
);
pub static INGRESS_CLASSES: Resource = Resource::of_cluster(
    "IngressClass",
    NETWORKING,
    "ingressclasses",
    "a class is known by its name",
);
pub static NODES: Resource = Resource::of_cluster("Node", "v1", "nodes", "the cloud is unknown");

pub static NAMESPACES: Resource = Resource::of_cluster(
    "Namespace",
    "v1",
    "namespaces",
    "a mesh that their labels turn on is unknown",
);

/// The kinds that send traffic to Services.
pub static FRONTENDS: [&Resource; 3] = [&INGRESSES, &HTTP_ROUTES, &GRPC_ROUTES];

/// The kinds that every backend is judged by, whatever its load balancer.
pub static OF_BACKENDS: [&Resource; 3] = [&SERVICES, &PODS, &NETWORK_POLICIES];

//! One correct set-up, the places in it, and the changes that many tests make to it.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::{Setup, yaml};

pub(super) const WEB: &str = include_str!("../../fixtures/manifests/web.yaml");

pub const POD_METADATA: &str = "Deployment.spec.template.metadata";
pub const POD_LABELS: &str = "Deployment.spec.template.metadata.labels";
pub const POD: &str = "Deployment.spec.template.spec";
pub const CONTAINER: &str = "Deployment.spec.template.spec.containers.0";
pub const CONTAINER_PORT: &str = "Deployment.spec.template.spec.containers.0.ports.0";
pub const PROBE: &str = "Deployment.spec.template.spec.containers.0.readinessProbe";
pub const HTTP_GET: &str = "Deployment.spec.template.spec.containers.0.readinessProbe.httpGet";
pub const ON_SERVICE: &str = "Service.metadata.annotations";
pub const SERVICE_PORT: &str = "Service.spec.ports.0";
pub const ON_INGRESS: &str = "Ingress.metadata.annotations";
pub const INGRESS_PATH: &str = "Ingress.spec.rules.0.http.paths.0";
/// The Service and the port that the Ingress leads to.
pub const BACKEND: &str = "Ingress.spec.rules.0.http.paths.0.backend.service";
pub const ROUTE_RULE: &str = "HTTPRoute.spec.rules.0";

pub const NEG: &str = "cloud.google.com/neg";
pub const BACKEND_CONFIG: &str = "cloud.google.com/backend-config";
pub const CLASS: &str = "kubernetes.io/ingress.class";
pub const HEALTH: &str = "ingress.kubernetes.io/backends";

/// GKE's name for shop/web:80 on a cluster whose id starts with 01234567.
pub const CHECK_NAME: &str = "k8s1-01234567-shop-web-80-444e726b";

/// The Deployment `web`, its Service `web` and GKE's Ingress `front`, in the namespace `shop`.
pub fn web() -> Setup {
    static OBJECTS: LazyLock<Vec<Value>> = LazyLock::new(|| Setup::parse(WEB).objects);
    Setup::of(OBJECTS.clone())
}

/// The workload.
impl Setup {
    pub fn probe(self, fields: &str) -> Self {
        self.set(CONTAINER, "readinessProbe", yaml(&format!("{{{fields}}}")))
    }

    pub fn no_probe(self) -> Self {
        self.remove(CONTAINER, "readinessProbe")
    }

    pub fn tls_probe(self) -> Self {
        self.add(HTTP_GET, "scheme", "HTTPS")
    }

    /// Moves the readiness probe to a second port.
    pub fn health_port(self) -> Self {
        self.push(CONTAINER, "ports", json!({"containerPort": 9000}))
            .probe("httpGet: {path: /ready, port: 9000}")
    }

    pub fn undeclared_ports(self) -> Self {
        self.remove(CONTAINER, "ports")
    }

    /// Adds a container before the app's, so that [`CONTAINER`] is then the new one.
    pub fn first_container(self, container: &str) -> Self {
        self.prepend(POD, "containers", yaml(container))
    }

    /// Adds a Deployment that the Service selects too.
    pub fn twin(self, name: &str, image: &str) -> Self {
        let twin = web().only("Deployment").set("Deployment.metadata", "name", name);
        self.and_all(twin.set(CONTAINER, "image", image))
    }

    /// Adds a pod that is made from the Deployment's template.
    pub fn pod(self, name: &str) -> Self {
        let labels = self.get(POD_LABELS);
        let metadata = json!({"name": name, "namespace": "shop", "labels": labels});
        let spec = self.get(POD);
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
        self.and_object(pod)
    }
}

/// The Service, and the settings that it names.
impl Setup {
    pub fn service_type(self, name: &str) -> Self {
        self.set("Service.spec", "type", name)
    }

    pub fn target_port(self, port: impl Into<Value>) -> Self {
        self.set(SERVICE_PORT, "targetPort", port)
    }

    pub fn no_neg(self) -> Self {
        self.remove(ON_SERVICE, NEG)
    }

    pub fn instance_group(self) -> Self {
        self.set(ON_SERVICE, NEG, r#"{"ingress": false}"#).service_type("NodePort").add(
            SERVICE_PORT,
            "nodePort",
            30080,
        )
    }

    /// Annotates the Service with `cloud.google.com/KEY`.
    pub fn annotate(self, key: &str, json: &str) -> Self {
        self.add(ON_SERVICE, &format!("cloud.google.com/{key}"), json)
    }

    pub fn backend_config(self, spec: &str) -> Self {
        let annotated = self.add(ON_SERVICE, BACKEND_CONFIG, r#"{"default":"own"}"#);
        annotated.and("cloud.google.com/v1", "BackendConfig", "own", spec)
    }

    pub fn health_check(self, fields: &str) -> Self {
        self.backend_config(&format!("{{healthCheck: {{{fields}}}}}"))
    }

    pub fn network_policy(self, rules: &str) -> Self {
        let spec = format!("{{podSelector: {{matchLabels: {{app: web}}}}, ingress: [{rules}]}}");
        self.and("networking.k8s.io/v1", "NetworkPolicy", "guard", &spec)
    }
}

/// The Ingress, or a Gateway in its place.
impl Setup {
    pub fn class(self, name: &str) -> Self {
        self.set(ON_INGRESS, CLASS, name)
    }

    pub fn no_class(self) -> Self {
        self.remove(ON_INGRESS, CLASS)
    }

    /// The Service's port that the Ingress asks for, such as `number: 80`.
    pub fn backend_port(self, field: &str) -> Self {
        self.set(BACKEND, "port", yaml(&format!("{{{field}}}")))
    }

    /// The port is given as for [`Self::backend_port`].
    pub fn default_backend(self, service: &str, port: &str) -> Self {
        let backend = format!("{{service: {{name: {service}, port: {{{port}}}}}}}");
        self.add("Ingress.spec", "defaultBackend", yaml(&backend))
    }

    /// Adds a prefix that leads to a Service's port 80, after the first rule's other paths.
    pub fn prefix(self, path: &str, service: &str) -> Self {
        let backend = json!({"service": {"name": service, "port": {"number": 80}}});
        let entry = json!({"path": path, "pathType": "Prefix", "backend": backend});
        self.push("Ingress.spec.rules.0.http", "paths", entry)
    }

    /// Adds a rule after the others.
    pub fn rule(self, rule: &str) -> Self {
        self.push("Ingress.spec", "rules", yaml(rule))
    }

    /// The Ingress as GKE annotates it.
    pub fn reported(self, health: &str) -> Self {
        self.add(ON_INGRESS, HEALTH, json!({CHECK_NAME: health}).to_string())
    }

    /// Drops what GKE has reported on any Ingress, which after a fix is out of date.
    pub fn report_pending(self) -> Self {
        let mut objects = self.objects;
        for object in &mut objects {
            let annotations = object.pointer_mut("/metadata/annotations");
            if let Some(health) = annotations.and_then(|all| all.get_mut(HEALTH)) {
                *health = json!({CHECK_NAME: "Unknown"}).to_string().into();
            }
        }
        Self::of(objects)
    }

    pub fn gateway(self) -> Self {
        let listeners = "listeners: [{name: http, port: 80, protocol: HTTP}]";
        let gateway = format!("{{gatewayClassName: gke-l7-global-external-managed, {listeners}}}");
        let route = "{parentRefs: [{name: edge}], rules: [{backendRefs: [{name: web, port: 80}]}]}";
        let api = "gateway.networking.k8s.io/v1";
        let with_gateway = self.without("Ingress").and(api, "Gateway", "edge", &gateway);
        with_gateway.and(api, "HTTPRoute", "front", route)
    }

    pub fn policy(self, default: &str) -> Self {
        let spec = format!(
            "{{targetRef: {{group: '', kind: Service, name: web}}, default: {{{default}}}}}"
        );
        self.gateway().and("networking.gke.io/v1", "HealthCheckPolicy", "own", &spec)
    }

    pub fn http_policy(self, fields: &str) -> Self {
        self.policy(&format!("config: {{type: HTTP, httpHealthCheck: {{{fields}}}}}"))
    }
}

/// Several objects at once.
impl Setup {
    /// Renames the Deployment, the Service and its port. The labels stay as they are.
    pub fn named(self, name: &str) -> Self {
        let places = ["Deployment.metadata", "Service.metadata", SERVICE_PORT, BACKEND];
        places.into_iter().fold(self, |setup, place| setup.set(place, "name", name))
    }

    /// The objects as kubectl would print them, since they have been through an API server.
    pub fn as_in_cluster(&self) -> Self {
        self.clone().add("*.metadata", "uid", "x")
    }
}

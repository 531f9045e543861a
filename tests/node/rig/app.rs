//! The manifests of the app `web`: nginx in a Deployment, with its Service and Ingress.

use serde_json::{Value, json};

pub const APPS_IMAGE: &str = "images.test/apps:1";
pub const LOG_REQUESTS: &str = "access_log /dev/stdout;";

/// Users ask for `/shop`. What `/` gives is up to each test.
const PAGES: &str = "location = /ready { return 200 ok; } location = /shop { return 200 goods; }";

pub struct App {
    pub deployment: Value,
    pub service: Value,
}

impl App {
    /// It has no probe, and meets Pod Security `restricted`. `server` adds to nginx's server block.
    pub fn new(server: &str) -> Self {
        Self::listening_on("8080", server)
    }

    pub fn listening_on(address: &str, server: &str) -> Self {
        let container = json!({
            "name": "app", "image": APPS_IMAGE,
            "command": ["serve", format!("listen {address}; {PAGES} {server}")],
            "ports": [{"name": "http", "containerPort": 8080}],
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        });
        let security = json!({
            "runAsNonRoot": true, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"},
        });
        let labels = json!({"app": "web"});
        let deployment = json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
            "spec": {"selector": {"matchLabels": labels}, "template": {
                "metadata": {"labels": labels},
                "spec": {"securityContext": security, "containers": [container]},
            }},
        });
        let service = json!({
            "apiVersion": "v1", "kind": "Service",
            "metadata": {"name": "web", "annotations": {"cloud.google.com/neg": r#"{"ingress": true}"#}},
            "spec": {"selector": labels, "ports": [{"port": 80, "targetPort": "http"}]},
        });
        Self { deployment, service }
    }

    /// Ready, and failing the load balancer's check: a header keeps GKE from copying the probe, so
    /// it asks for `/`, which redirects.
    pub fn behind_login(server: &str) -> Self {
        let mut app =
            Self::new(&format!("location = / {{ return 302 /login; }} {server}")).probed();
        app.container()["readinessProbe"]["httpGet"]["httpHeaders"] =
            json!([{"name": "X-Caller", "value": "kubelet"}]);
        app
    }

    pub fn probed(self) -> Self {
        self.probed_by(json!({"httpGet": {"path": "/ready", "port": "http"}}))
    }

    pub fn probed_by(mut self, action: Value) -> Self {
        self.container()["readinessProbe"] = probe(action);
        self
    }

    /// GKE adds this gate itself, so that a rollout waits for the load balancer.
    pub fn gated(mut self) -> Self {
        self.pod()["readinessGates"] =
            json!([{"conditionType": "cloud.google.com/load-balancer-neg-ready"}]);
        self
    }

    pub fn pod(&mut self) -> &mut Value {
        &mut self.deployment["spec"]["template"]["spec"]
    }

    pub fn container(&mut self) -> &mut Value {
        &mut self.pod()["containers"][0]
    }

    pub fn workload(&self) -> String {
        yaml(&[&self.deployment, &self.service])
    }

    pub fn manifests(&self) -> String {
        let spec = json!({"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}});
        yaml(&[&self.deployment, &self.service, &ingress(spec)])
    }
}

/// An emulated node on a busy machine can miss the default timeout of a second. The period matches,
/// since GKE copies both and refuses a timeout that is longer.
pub fn probe(mut action: Value) -> Value {
    action["timeoutSeconds"] = json!(8);
    action["periodSeconds"] = json!(8);
    action
}

pub fn ingress(spec: Value) -> Value {
    json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress",
        "metadata": {"name": "web", "annotations": {"kubernetes.io/ingress.class": "gce"}},
        "spec": spec,
    })
}

pub fn yaml(objects: &[&Value]) -> String {
    let document = |object| format!("---\n{}", serde_saphyr::to_string(object).unwrap());
    objects.iter().map(document).collect()
}

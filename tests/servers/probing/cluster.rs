//! A real API server whose pods are apps on loopback, behind a stand-in for the kubelet.

use std::process::Command;

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::cluster::apiserver::ApiServer;
use crate::cluster::check::set_up_gke;
use crate::support::command::{Finished, binary, finish};
use crate::support::process::Process;
use crate::support::{repository_file, wait_until};

/// The port that every pod declares, and its address. Nothing is ever sent there.
pub const PORT: u16 = 8080;
pub const POD_ADDRESS: &str = "192.0.2.7";
pub const HOST: &str = "shop.example.com";
pub const VERIFIED: &str = "Fix (verified)";
const KUBELET_PORT: u16 = 10250;

pub struct Cluster {
    pub api: ApiServer,
    kubelet: Process,
    ports: Map<String, Value>,
}

/// A Ready pod of a Deployment, its Service, and an Ingress or a route, all of one name.
#[derive(Clone)]
pub struct Backend {
    pub name: &'static str,
    /// The loopback port of the app that plays the pod.
    pub app: Option<u16>,
    pub probe: Value,
    /// A BackendConfig's `healthCheck`.
    pub health_check: Value,
    /// What the Ingress's annotation says. `None` puts the backend behind a Gateway.
    pub health: Option<&'static str>,
    pub is_ready: bool,
}

impl Backend {
    pub fn unhealthy(name: &'static str, app: u16) -> Self {
        Self {
            name,
            app: Some(app),
            probe: Value::Null,
            health_check: Value::Null,
            health: Some("UNHEALTHY"),
            is_ready: true,
        }
    }

    pub fn probed(self, path: &str) -> Self {
        Self { probe: json!({"httpGet": {"path": path, "port": PORT}}), ..self }
    }

    pub fn probe_header(mut self, name: &str, value: &str) -> Self {
        self.probe["httpGet"]["httpHeaders"] = json!([{"name": name, "value": value}]);
        self
    }

    pub fn health_check(self, health_check: Value) -> Self {
        Self { health_check, ..self }
    }

    pub fn healthy(self) -> Self {
        Self { health: Some("HEALTHY"), ..self }
    }

    pub fn behind_gateway(self) -> Self {
        Self { health: None, ..self }
    }

    pub fn neg(&self) -> String {
        neg_name(self.name)
    }

    fn objects(&self) -> Vec<Value> {
        let name = self.name;
        let object = |api_version: &str, kind: &str, annotations: Value, spec: Value| {
            let metadata = json!({"name": name, "namespace": "shop", "annotations": annotations});
            json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
        };
        let container = json!({
            "name": "app", "image": name, "readinessProbe": self.probe,
            "ports": [{"containerPort": PORT}], "lifecycle": {"preStop": {"sleep": {"seconds": 60}}},
        });
        let owner = json!({
            "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{name}-5d8f7c9b6d"),
            "uid": "1", "controller": true,
        });
        let spec = json!({"nodeName": "node-1", "terminationGracePeriodSeconds": 90, "containers": [container]});
        let mut pod = object("v1", "Pod", json!({}), spec);
        pod["metadata"]["name"] = format!("{name}-0").into();
        pod["metadata"]["labels"] = json!({"app": name, "pod-template-hash": "5d8f7c9b6d"});
        pod["metadata"]["ownerReferences"] = json!([owner]);

        let status = json!({"network_endpoint_groups": {"80": self.neg()}, "zones": ["zone-a"]});
        let mut annotations = json!({
            "cloud.google.com/neg": r#"{"ingress": true}"#,
            "cloud.google.com/neg-status": status.to_string(),
        });
        let mut objects = vec![pod];
        if !self.health_check.is_null() {
            annotations["cloud.google.com/backend-config"] =
                json!({"default": name}).to_string().into();
            let spec = json!({"healthCheck": self.health_check});
            objects.push(object("cloud.google.com/v1", "BackendConfig", json!({}), spec));
        }
        let ports = json!([{"name": "web", "port": 80, "targetPort": PORT}]);
        let spec = json!({"selector": {"app": name}, "ports": ports});
        objects.push(object("v1", "Service", annotations, spec));

        if let Some(health) = self.health {
            let annotations = json!({
                "kubernetes.io/ingress.class": "gce",
                "ingress.kubernetes.io/backends": json!({self.neg(): health}).to_string(),
            });
            let backend = json!({"service": {"name": name, "port": {"number": 80}}});
            let paths = json!([{"path": "/", "pathType": "Prefix", "backend": backend}]);
            let spec = json!({"rules": [{"host": HOST, "http": {"paths": paths}}]});
            objects.push(object("networking.k8s.io/v1", "Ingress", annotations, spec));
        } else {
            let group = "gateway.networking.k8s.io/v1";
            let gateway = json!({
                "gatewayClassName": "gke-l7-global-external-managed",
                "listeners": [{"name": "http", "port": 80, "protocol": "HTTP"}],
            });
            let route = json!({
                "parentRefs": [{"name": name}], "hostnames": [HOST],
                "rules": [{"backendRefs": [{"name": name, "port": 80}]}],
            });
            objects.push(object(group, "Gateway", json!({}), gateway));
            objects.push(object(group, "HTTPRoute", json!({}), route));
        }
        objects
    }
}

impl Cluster {
    pub fn start() -> Self {
        let api = ApiServer::start_with_egress_proxy();
        set_up_gke(&api);
        let mut command = Command::new("python3");
        command.arg(repository_file("tests/servers/probing/kubelet.py"));
        let kubelet = Process::start(command.arg(api.folder()));
        wait_until("the kubelet to listen", || api.folder().join("egress.sock").exists());
        let spec = json!({"providerID": "gce://shop-project/zone-a/gke-main-pool-1-abcd"});
        api.add_node("node-1", spec, KUBELET_PORT);
        Self { api, kubelet, ports: Map::new() }
    }

    pub fn add(&mut self, backend: &Backend) {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": backend.objects()});
        self.api.apply(&list.to_string());
        let ready = if backend.is_ready { "True" } else { "False" };
        let conditions =
            ["Ready", "ContainersReady"].map(|name| json!({"type": name, "status": ready}));
        let status = json!({
            "phase": "Running", "podIP": POD_ADDRESS, "podIPs": [{"ip": POD_ADDRESS}],
            "conditions": conditions,
        });
        self.api.set_status("shop", &format!("pod/{}-0", backend.name), status);
        self.connect(&format!("shop/{}-0:{PORT}", backend.name), backend.app);
        if backend.app.is_some() {
            self.connect(&format!("{POD_ADDRESS}:{PORT}"), backend.app);
        }
    }

    /// Says which app is at `NAMESPACE/POD:PORT` for a port-forward, or at `ADDRESS:PORT`.
    pub fn connect(&mut self, place: &str, app: Option<u16>) {
        self.ports.insert(place.to_owned(), app.into());
        let file = self.api.folder().join("ports.json");
        std::fs::write(file, json!(self.ports).to_string()).unwrap();
    }

    /// `check -n shop`, as the admin.
    pub fn command(&self) -> Command {
        let mut command = binary();
        command.env("KUBECONFIG", self.api.admin_kubeconfig()).args(["check", "-n", "shop"]);
        command
    }

    pub fn check(&self, flags: &[&str]) -> Finished {
        finish(self.command().args(flags), "")
    }

    /// The JSON report's one backend, for the Deployment of that name.
    #[track_caller]
    pub fn backend(&self, name: &str) -> Value {
        let report = self.check(&[&format!("deploy/{name}"), "--format=json"]).json();
        assert_eq!(report["backends"].as_array().unwrap().len(), 1, "{report:#}");
        report["backends"][0].clone()
    }

    /// How many port-forwards have been opened to that backend's pod.
    pub fn forwards_to(&self, name: &str) -> usize {
        self.kubelet
            .output()
            .lines()
            .filter(|it| it.starts_with(&format!("shop/{name}-0:")))
            .count()
    }
}

/// GKE's name for a Service's NEG, and behind an Ingress for the backend service and its check.
pub fn neg_name(service: &str) -> String {
    let digest = Sha256::digest(format!("01234567;shop;{service};80"));
    let hash: String = digest[..4].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("k8s1-01234567-shop-{service}-80-{hash}")
}

/// A backend's findings above `info`, each as its code, and `verified` where it is.
pub fn faults(backend: &Value) -> Vec<String> {
    let findings = backend["findings"].as_array().unwrap().iter();
    let words = |finding: &Value| {
        let mark = if finding["verified"] == true { " verified" } else { "" };
        format!("{}{mark}", finding["code"].as_str().unwrap())
    };
    findings.filter(|finding| finding["severity"] != "info").map(words).collect()
}

//! `watch` against a real API server, under the ServiceAccount that is shipped.
//!
//! No load balancer's controller runs here, so the tests write its annotation themselves. Every
//! pod's address is a loopback one.

mod agents;
mod alert;
mod api_server;
mod asking;
mod interface;
mod otlp;
mod replicas;
mod unreachable;

use serde_json::{Value, json};

use crate::cluster::apiserver::{ApiServer, definition, ready_status};
use crate::support::agent::Agent;
use crate::support::setup::CHECK_NAME;
use crate::support::{repository_file, wait_for};

const READINESS_PATH: &str = "/-/ready";

/// Installs the plain manifests, and gives a kubeconfig like the one that the pod would have.
pub fn install(api: &ApiServer) -> String {
    api.kubectl(&["apply", "-k", repository_file("deploy/kustomize/base").to_str().unwrap()]);
    let path = api.service_account_kubeconfig("probelens", "probelens-watch");
    let mut config: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    config["contexts"][0]["context"]["namespace"] = "probelens".into();
    std::fs::write(&path, config.to_string()).unwrap();
    path
}

pub fn install_backend_configs(api: &ApiServer) {
    api.install_crds(&definition("cloud.google.com/v1", "BackendConfig", "Namespaced", None));
}

pub fn start_watch(kubeconfig: &str, flags: &[&str]) -> Agent {
    Agent::of_command("watch", flags, &[("KUBECONFIG", kubeconfig)])
}

/// Creates a pod that has long been Ready on `node-1`.
pub fn run_pod(api: &ApiServer, metadata: Value, container: Value) {
    let spec = json!({"nodeName": "node-1", "containers": [container]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec});
    api.apply(&pod.to_string());
    let name = format!("pod/{}", metadata["name"].as_str().unwrap());
    api.set_status(metadata["namespace"].as_str().unwrap(), &name, ready_status());
}

/// Creates the Ingress `front`, the Service `web` and the pod `web-0`, all correct, in a new
/// namespace `shop`.
pub fn deploy_shop(api: &ApiServer, app_port: u16) {
    api.kubectl(&["create", "namespace", "shop"]);
    let owner = json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web", "uid": "1", "controller": true,
    });
    run_pod(
        api,
        json!({
            "namespace": "shop", "name": "web-0", "labels": {"app": "web"}, "ownerReferences": [owner],
        }),
        json!({
            "name": "app", "image": "app", "ports": [{"containerPort": app_port}],
            "readinessProbe": {"httpGet": {"path": READINESS_PATH, "port": app_port}},
        }),
    );
    api.apply(&format!(
        r#"apiVersion: v1
kind: Service
metadata: {{namespace: shop, name: web, annotations: {{cloud.google.com/neg: '{{"ingress": true}}'}}}}
spec: {{selector: {{app: web}}, ports: [{{port: 80, targetPort: {app_port}}}]}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {{namespace: shop, name: front, annotations: {{kubernetes.io/ingress.class: gce}}}}
spec: {{defaultBackend: {{service: {{name: web, port: {{number: 80}}}}}}}}
"#
    ));
}

pub fn report_health(api: &ApiServer, health: &str) {
    let annotation = format!("ingress.kubernetes.io/backends={}", json!({CHECK_NAME: health}));
    api.kubectl(&["annotate", "-n", "shop", "ingress/front", "--overwrite", &annotation]);
}

/// Waits until the worst backend has this verdict and reason, and returns it.
#[track_caller]
pub fn wait_for_backend(watch: &Agent, verdict: &str, reason: &str) -> Value {
    let mut last = Value::Null;
    wait_for(&format!("the verdict {verdict} ({reason})"), || {
        let backend = watch.status()["backends"][0].clone();
        if backend != last {
            eprintln!("{backend}");
            last = backend.clone();
        }
        Some(backend).filter(|backend| backend["verdict"] == verdict && backend["reason"] == reason)
    })
}

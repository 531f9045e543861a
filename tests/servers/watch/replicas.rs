//! The pods of `shop/web`, each at a loopback address of its own. One nginx is the app of them all.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::cluster::apiserver::{ApiServer, ready_status};
use crate::nginx::Nginx;
use crate::support::process::free_port;

const MAX_PODS: u8 = 16;

pub struct Replicas {
    pub port: u16,
    nginx: Nginx,
}

impl Replicas {
    /// Creates the Service, and no pod yet. The app passes on `/ready`, and redirects the rest.
    pub fn new(api: &ApiServer) -> Self {
        let port = free_port();
        let listen = |number| format!("listen {}:{port};", address_of(number));
        let listens: String = (0..MAX_PODS).map(listen).collect();
        let nginx = Nginx::start(
            port,
            &format!(
                "log_format headers '$server_addr $status $request $http_authorization';
                 server {{ {listens} root .; access_log headers.log headers;
                   if (-f $document_root/broken-$server_addr) {{ return 503; }}
                   location / {{ return 302 /login; }} location = /ready {{ return 200; }} }}"
            ),
        );
        api.apply(&format!(
            "apiVersion: v1\nkind: Service\nmetadata: {{namespace: shop, name: web}}
spec: {{selector: {{app: web}}, ports: [{{port: 80, targetPort: {port}}}]}}"
        ));
        Self { port, nginx }
    }

    /// An ALB says nothing in the cluster of how its targets fare.
    pub fn put_behind_alb(&self, api: &ApiServer) {
        api.apply(
            "apiVersion: networking.k8s.io/v1\nkind: Ingress
metadata:
  namespace: shop
  name: front
  annotations:
    kubernetes.io/ingress.class: alb
    alb.ingress.kubernetes.io/target-type: ip
    alb.ingress.kubernetes.io/healthcheck-path: /ready
spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}",
        );
    }

    pub fn pod(&self, number: u8) -> Value {
        let owner = json!({
            "apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web", "uid": "1", "controller": true,
        });
        let container = json!({
            "name": "app", "image": "app", "ports": [{"containerPort": self.port}],
            "readinessProbe": {"httpGet": {"path": "/ready", "port": self.port}},
        });
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {
                "namespace": "shop", "name": format!("web-{number}"), "labels": {"app": "web"},
                "ownerReferences": [owner],
            },
            "spec": {"nodeName": "node-1", "containers": [container]},
        })
    }

    pub fn add_ready(&self, api: &ApiServer, number: u8) {
        api.apply(&self.pod(number).to_string());
        set_conditions(api, number, ready_status()["conditions"].take());
    }

    /// A broken pod answers 503 to everything.
    pub fn set_broken(&self, number: u8, is_broken: bool) {
        let flag = self.file(&format!("broken-{}", address_of(number)));
        if is_broken { std::fs::write(flag, "") } else { std::fs::remove_file(flag) }.unwrap();
    }

    /// Each request so far, with its status and its Authorization header.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.file("headers.log")).unwrap()
    }

    fn file(&self, name: &str) -> PathBuf {
        self.nginx.folder().join(name)
    }
}

/// Marks a pod as running at its address.
pub fn set_conditions(api: &ApiServer, number: u8, conditions: Value) {
    let mut status = ready_status();
    status["podIP"] = address_of(number).into();
    status["podIPs"] = json!([{"ip": address_of(number)}]);
    status["conditions"] = conditions;
    api.set_status("shop", &format!("pod/web-{number}"), status);
}

pub fn condition(kind: &str, holds: bool, since: jiff::Timestamp) -> Value {
    let status = if holds { "True" } else { "False" };
    json!({"type": kind, "status": status, "lastTransitionTime": format!("{since:.0}")})
}

fn address_of(number: u8) -> String {
    format!("127.0.0.{}", number + 1)
}

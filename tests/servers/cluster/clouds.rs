//! The other clouds against a real API server. No controller runs.

use serde_json::{Value, json};

use super::apiserver::ApiServer;
use crate::support::command::{Finished, binary, finish};

const APP: &str = "
apiVersion: v1
kind: Service
metadata: {name: web, namespace: default}
spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80, targetPort: 8080, appProtocol: http}]}
---
apiVersion: v1
kind: Pod
metadata: {name: web-0, namespace: default, labels: {app: web}}
spec: {containers: [{name: app, image: web, readinessProbe: {httpGet: {path: /ready, port: 8080}}}]}";

fn check(api: &ApiServer, flag: &str) -> Finished {
    let arguments = ["check", "-n", "default", flag];
    finish(binary().env("KUBECONFIG", api.admin_kubeconfig()).args(arguments), "")
}

fn controllers(api: &ApiServer) -> Vec<Value> {
    let report = check(api, "--format=json").json();
    report["backends"].as_array().unwrap().iter().map(|one| one["controller"].clone()).collect()
}

#[test]
fn a_cluster_tells_its_cloud_and_its_classes_and_takes_the_fixes() {
    let api = ApiServer::start();
    api.apply(APP);
    assert!(controllers(&api).is_empty());

    api.apply("{\"apiVersion\": \"v1\", \"kind\": \"Node\", \"metadata\": {\"name\": \"one\"}, \"spec\": {\"providerID\": \"azure:///one\"}}");
    api.apply(
        "apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: public}
spec: {controller: eks.amazonaws.com/alb}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, namespace: default}
spec: {ingressClassName: public, defaultBackend: {service: {name: web, port: {number: 80}}}}",
    );
    assert_eq!(controllers(&api), ["aws-alb", "azure-load-balancer"]);

    let fix = check(&api, "--print-fix");
    assert_eq!(fix.code, 1, "{}", fix.stdout);
    api.apply(&fix.stdout);
    assert_eq!(check(&api, "--format=text").code, 3, "a Pending pod is no all-clear");
    let ready = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
    api.set_status("default", "pod/web-0", ready);
    assert_eq!(check(&api, "--format=text").code, 3, "nor is a pod that cannot be asked");
    let fixed = check(&api, "--probe=never");
    assert_eq!(fixed.code, 0, "{}", fixed.stdout);
}

//! What `deploy/` ships, and `run` in a cluster, against a real API server.

mod agent;
mod files;
mod inject;
mod install;
mod sidecar;

use serde_json::{Value, json};

use crate::cluster::apiserver::ApiServer;
use crate::support::wait_for;

fn get(api: &ApiServer, what: &str) -> Value {
    let args: Vec<_> = ["get", "--output=json"].into_iter().chain(what.split(' ')).collect();
    serde_json::from_str(&api.kubectl(&args)).unwrap()
}

/// A Deployment's pod in `shop` on `node-1`, behind a network endpoint group.
fn backend(workload: &str, suffix: &str) -> Value {
    let owner = json!({
        "apiVersion": "apps/v1", "kind": "ReplicaSet", "controller": true,
        "name": format!("{workload}-abc"), "uid": workload,
    });
    let probe = json!({"httpGet": {"path": "/healthz", "port": 80}});
    json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {
            "namespace": "shop", "name": format!("{workload}-{suffix}"),
            "labels": {"pod-template-hash": "abc"}, "ownerReferences": [owner],
        },
        "spec": {
            "nodeName": "node-1",
            "readinessGates": [{"conditionType": "cloud.google.com/load-balancer-neg-ready"}],
            "containers": [{"name": "app", "image": "app", "readinessProbe": probe}],
        },
    })
}

/// Creates pods that have long been running, and that their gate keeps from being Ready.
/// Gives them back with their uids.
fn run_pods(api: &ApiServer, pods: &[Value]) -> Vec<Value> {
    let since = "2026-01-01T00:00:00Z";
    let status = json!({"status": {"phase": "Running", "startTime": since, "conditions": [
        {"type": "ContainersReady", "status": "True", "lastTransitionTime": since},
        {"type": "Ready", "status": "False", "lastTransitionTime": since},
    ]}});
    let list = json!({"apiVersion": "v1", "kind": "List", "items": pods}).to_string();
    api.try_kubectl(&["create", "--validate=false", "-f", "-"], &list).success();
    let patch = ["patch", "-f", "-", "--subresource=status", "--type=merge", "--output=json", "-p"];
    let patched = api.try_kubectl(&[&patch[..], &[&status.to_string()]].concat(), &list).success();
    serde_json::Deserializer::from_str(&patched).into_iter().map(Result::unwrap).collect()
}

/// Waits for as many Events as `want` has, and compares them, each as `POD TYPE REASON`.
#[track_caller]
fn expect_events(api: &ApiServer, want: &[&str]) {
    let got = wait_for(&format!("the Events {want:?}"), || {
        let rows = api.events("name");
        (rows.len() >= want.len()).then_some(rows).or_else(|| {
            // kubectl is too heavy to run without a pause.
            std::thread::sleep(std::time::Duration::from_millis(500));
            None
        })
    });
    assert_eq!(got, want);
}

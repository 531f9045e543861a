//! What an agent sees and what is configured meet in one finding.

use serde_json::{Value, json};

use super::{
    READINESS_PATH, deploy_shop, install, report_health, run_pod, start_watch, wait_for_backend,
};
use crate::cluster::apiserver::ApiServer;
use crate::nginx::Nginx;
use crate::support::access_log::{AccessLog, line};
use crate::support::agent::Agent;
use crate::support::http::{GOOGLE_HC, KUBE_PROBE};
use crate::support::process::free_port;
use crate::support::wait_until;

/// Lets `watch` find an agent that listens on this port, on the node of every pod.
fn register_agent(api: &ApiServer, port: u16) {
    let labels = json!({"app.kubernetes.io/name": "probelens"});
    run_pod(
        api,
        json!({"namespace": "probelens", "name": "agent", "labels": labels}),
        own_container(port),
    );
}

fn own_container(port: u16) -> Value {
    let ports = json!([{"name": "probelens", "containerPort": port}]);
    json!({"name": "probelens", "image": "probelens", "ports": ports})
}

/// An agent in whose log the pod passes the readiness probe, and gives the check this answer.
fn agent_that_sees(path: &str, status: u16) -> (Agent, AccessLog) {
    let log = AccessLog::new();
    log.append((line(KUBE_PROBE, READINESS_PATH, 200) + &line(GOOGLE_HC, path, status)).repeat(6));
    let agent =
        Agent::start(&["--log", &log.path(), "--target-namespace=shop", "--target-pod=web-0"]);
    agent.wait_for_verdict("diverge");
    (agent, log)
}

#[test]
fn an_agents_traffic_gives_the_cause_with_real_names() {
    let api = ApiServer::start();
    deploy_shop(&api, free_port());
    report_health(&api, "UNHEALTHY");
    let watch = start_watch(&install(&api), &["--probe=never", "--events=false"]);
    wait_for_backend(&watch, "failing", "lb-failing");

    let (agent, _log) = agent_that_sees("/", 302);
    register_agent(&api, agent.port);
    let backend = wait_for_backend(&watch, "failing", "stale-check");
    let fix = backend["findings"][0]["fix"].as_str().unwrap();
    assert!(fix.contains("requestPath: /-/ready") && fix.contains("namespace: shop"), "{fix}");
}

#[test]
fn an_agent_is_heard_while_the_cloud_still_reports_health() {
    let api = ApiServer::start();
    deploy_shop(&api, free_port());
    report_health(&api, "HEALTHY");
    let watch = start_watch(&install(&api), &["--probe=never", "--events=false"]);
    wait_for_backend(&watch, "ok", "");

    let (agent, _log) = agent_that_sees(READINESS_PATH, 503);
    register_agent(&api, agent.port);
    wait_for_backend(&watch, "failing", "status-mismatch");
}

#[test]
fn a_sidecar_with_a_huge_status_is_not_read() {
    let (api, port) = (ApiServer::start(), free_port());
    let sidecar = Nginx::start(port, &format!("server {{ listen 127.0.0.1:{port}; root .; }}"));
    let status = json!({"targets": [], "padding": "x".repeat(1 << 20)});
    std::fs::write(sidecar.folder().join("status"), status.to_string()).unwrap();
    deploy_shop(&api, free_port());
    let metadata = json!({"namespace": "shop", "name": "web-1", "labels": {"app": "web"}});
    run_pod(&api, metadata, own_container(port));

    let watch = start_watch(&install(&api), &["--probe=never", "--events=false"]);
    let notes = || watch.status()["backends"][0]["notes"].to_string();
    wait_until("a note on it", || notes().contains("web-1 was not read: its /status is too large"));
}

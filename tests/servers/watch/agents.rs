//! What an agent sees and what is configured meet in one finding.

use serde_json::json;

use super::{deploy_shop, install, report_health, run_pod, start_watch, wait_for_backend};
use crate::cluster::apiserver::ApiServer;
use crate::support::access_log::{AccessLog, line};
use crate::support::agent::Agent;
use crate::support::http::{GOOGLE_HC, KUBE_PROBE};
use crate::support::process::free_port;

#[test]
fn an_agents_traffic_gives_the_cause_with_real_names() {
    let api = ApiServer::start();
    deploy_shop(&api, free_port());
    report_health(&api, "UNHEALTHY");
    let watch = start_watch(&install(&api), &["--probe=never", "--events=false"]);
    wait_for_backend(&watch, "failing", "lb-failing");

    let log = AccessLog::new();
    log.append(
        (line(KUBE_PROBE, super::READINESS_PATH, 200) + &line(GOOGLE_HC, "/", 302)).repeat(6),
    );
    let agent =
        Agent::start(&["--log", &log.path(), "--target-namespace=shop", "--target-pod=web-0"]);
    agent.wait_for_verdict("diverge");
    run_pod(
        &api,
        json!({
            "namespace": "probelens", "name": "probelens-x2k4z",
            "labels": {"app.kubernetes.io/name": "probelens"},
        }),
        json!({
            "name": "probelens", "image": "probelens",
            "ports": [{"name": "probelens", "containerPort": agent.port}],
        }),
    );

    let backend = wait_for_backend(&watch, "failing", "stale-check");
    let fix = backend["findings"][0]["fix"].as_str().unwrap();
    assert!(fix.contains("requestPath: /-/ready") && fix.contains("namespace: shop"), "{fix}");
}

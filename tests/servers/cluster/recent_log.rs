//! `check` reads the newest lines of a log that is larger than it will hold.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::apiserver::ApiServer;
use super::node::Node;
use crate::support::access_log::line;
use crate::support::command::{binary, finish};
use crate::support::http::{BROWSER, GOOGLE_HC, KUBE_PROBE};
use crate::support::setup::{findings, web};

#[test]
fn long_lines_do_not_hide_a_check_that_has_begun_to_fail() {
    let api = ApiServer::start();
    let node = Node::start(&api, "node-1");
    api.kubectl(&["create", "namespace", "shop"]);
    api.apply(web().pod("web-0").add("Pod.spec", "nodeName", "node-1").text());
    let ready =
        json!({"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    api.set_status(
        "shop",
        "pod/web-0",
        json!({"phase": "Running", "startTime": "2026-01-01T00:00:00Z", "conditions": [ready]}),
    );

    // Eight minutes and 19 MB of log. The check has failed for the last three.
    let long_line = line(BROWSER, &format!("/{}", "x".repeat(2000)), 200);
    let now = Timestamp::now();
    for age in (0..48).rev().map(|round| round * 10) {
        let checks = line(KUBE_PROBE, "/ready", 200)
            + &line(GOOGLE_HC, "/ready", if age < 180 { 403 } else { 200 });
        for text in (long_line.repeat(190) + &checks).lines() {
            node.log_at("shop/web-0/app", now - SignedDuration::from_secs(age), text);
        }
    }

    let mut check = binary();
    check.env("KUBECONFIG", api.admin_kubeconfig()).args(["check", "-n", "shop", "--format=json"]);
    let report = finish(&mut check, "").json();
    assert!(findings(&report).iter().any(|one| one.contains("status-mismatch")), "{report:#}");
}

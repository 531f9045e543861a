//! The keys of every JSON output.

use std::collections::BTreeSet;

use super::{assert_kept, key_paths};
use crate::support::access_log::{AccessLog, checks, of_pod};
use crate::support::agent::Agent;
use crate::support::check::report;
use crate::support::command::{probelens, probelens_with_input};
use crate::support::fixture;
use crate::support::folder::folder_of;
use crate::support::setup::{web, yaml};

const TARGET: &str = "name workload verdict reason summary notes checks findings resolved";
const CHECK: &str = "prober path status passing count container port evidence current last_seen";
const TRAFFIC_FINDING: &str = "code severity message fix prober lb_path probe_path since";
const CONFIG_FINDING: &str = "code severity message fix object file line verified";

/// A BackendConfig with a fixed port, a warning Event, and an Ingress that GKE skips.
const RARER_OBJECTS: &str = r#"
apiVersion: cloud.google.com/v1
kind: BackendConfig
metadata: {name: site}
spec: {healthCheck: {requestPath: /ready, port: 8080}}
---
apiVersion: v1
kind: Service
metadata:
  name: site
  annotations: {cloud.google.com/backend-config: '{"default": "site"}'}
spec: {type: NodePort, selector: {app: site}, ports: [{port: 8080, nodePort: 30977}]}
---
apiVersion: v1
kind: Event
metadata: {name: front.1}
involvedObject: {kind: Ingress, name: front}
type: Warning
reason: Sync
message: Error syncing to GCP
lastTimestamp: "2026-03-11T08:14:02Z"
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: skipped}
spec:
  ingressClassName: gce
  defaultBackend: {service: {name: site, port: {number: 8080}}}
"#;

#[track_caller]
fn assert_keys(paths: &BTreeSet<String>, parent: &str, released: &str) {
    assert_kept(parent, released, paths.iter().filter_map(|path| path.strip_prefix(parent)));
}

#[track_caller]
fn assert_verdict_keys(paths: &BTreeSet<String>) {
    assert_keys(paths, "targets[].", TARGET);
    assert_keys(paths, "targets[].checks[].", CHECK);
}

#[test]
fn analyze_keeps_its_keys() {
    let paths = |log| key_paths(&probelens(&["analyze", "--format=json", &fixture(log)]).json());
    let broken = paths("cases/auth-wall/broken.log");
    assert_verdict_keys(&broken);
    assert_keys(&broken, "targets[].findings[].", TRAFFIC_FINDING);
    let resolved = format!("{TRAFFIC_FINDING} last_seen resolved_at");
    assert_keys(&paths("cases/auth-wall/fixed.log"), "targets[].resolved[].", &resolved);
}

#[test]
fn status_and_probe_keep_their_keys() {
    let log = AccessLog::new();
    log.append(checks("/ready", 200));
    let agent = Agent::start(&["--log", &log.path()]);
    let status = key_paths(&agent.status());
    assert_verdict_keys(&status);
    assert_keys(&status, "sources[].", "kind name error");

    let url = format!("http://127.0.0.1:{}/healthz", agent.port);
    assert_verdict_keys(&key_paths(&probelens(&["probe", "--format=json", &url]).json()));
}

#[test]
fn parse_keeps_its_keys() {
    let handshake =
        r#"35.191.3.4 - - [11/Mar/2026:08:14:07 +0000] "\x16\x03\x01\x02\x00" 400 157 "-" "-""#;
    let log = of_pod("web-0", &(checks("/ready", 200) + handshake));
    let rows = probelens_with_input(&["parse", "--all"], log).success();
    let keys = rows.lines().flat_map(|row| key_paths(&serde_json::from_str(row).unwrap()));
    assert_kept("parse", "prober evidence method path status source time mismatch pod", keys);

    let rows = probelens_with_input(&["parse", "--explain"], checks("/ready", 200)).success();
    let keys = rows.lines().flat_map(|row| key_paths(&serde_json::from_str(row).unwrap()));
    assert_kept("parse --explain", "check why", keys);
}

#[test]
fn check_keeps_its_keys() {
    let check = |case: &str, more: &str| {
        let manifests = fixture(&format!("cases/{case}/manifests.yaml"));
        let args = ["check", "--format=json", "-f", &manifests, "-f", "-"];
        key_paths(&probelens_with_input(&args, more).json())
    };
    let mut paths = check("no-probe", RARER_OBJECTS);
    paths.extend(check("no-probe", web().health_port().text()));
    paths.extend(check("tls-port", RARER_OBJECTS));
    assert_keys(&paths, "", "version findings backends ingresses events notes errors");
    assert_keys(&paths, "findings[].", CONFIG_FINDING);
    assert_keys(
        &paths,
        "backends[].",
        "service port controller behind health lb_check probes findings",
    );
    assert_keys(&paths, "backends[].lb_check.", "protocol path origin port");
    assert_keys(&paths, "backends[].findings[].", &format!("{CONFIG_FINDING} reason"));
    assert_keys(&paths, "ingresses[].", "name backends");
    assert_keys(&paths, "ingresses[].backends[].", "name health service port");
    assert_keys(&paths, "events[].", "kind name reason message time");
}

#[test]
fn check_keeps_the_keys_that_a_ticket_needs() {
    let status = yaml("{phase: Running, conditions: [{type: Ready, status: 'True'}]}");
    let manifests = web().health_port().pod("web-0").add("Pod", "status", status).as_in_cluster();
    let (_, report) = report(manifests, &[]);
    let paths = key_paths(&report);
    assert_keys(&paths, "", "summary context time probelens_version");
    assert_keys(&paths, "backends[].", "verdict summary stages pods");
    assert_keys(&paths, "backends[].stages[].", "stage state summary");
    assert_keys(&paths, "backends[].pods[].", "name node zone passing");
    assert_keys(&paths, "backends[].lb_check.", "host interval_seconds timeout_seconds statuses");
    assert_keys(&paths, "backends[].findings[].", "stage manifests commands");

    // Files come from no cluster, at no time, and show no pod's answer.
    let backend = &report["backends"][0];
    for value in [&report["context"], &report["time"], &backend["pods"][0]["passing"]] {
        assert!(value.is_null(), "{report:#}");
    }
    let finding = &backend["findings"][0];
    assert!(finding["manifests"][0].as_str().unwrap().contains("kind: BackendConfig"), "{finding}");
    assert!(finding["commands"][0].as_str().unwrap().starts_with("kubectl "), "{finding}");
}

#[test]
fn folders_that_are_judged_apart_keep_their_key() {
    let manifests = web().health_port().to_string();
    let root = folder_of(&[("prod/app.yaml", &manifests), ("staging/app.yaml", &manifests)]);
    let report = probelens(&["check", "--format=json", "-f", root.path().to_str().unwrap()]);
    let paths = key_paths(&report.json());
    assert_keys(&paths, "backends[].", "folder findings[].folder");
}

#[test]
fn a_report_of_the_release_is_still_a_baseline() {
    let baseline = fixture("baselines/version-1.json");
    let args = ["check", "--format=json", "-f", "-", "--baseline", &baseline];
    let checked = probelens_with_input(&args, web().health_port());
    assert_eq!((checked.code, &checked.json()["version"]), (0, &1.into()), "{checked:#?}");
}

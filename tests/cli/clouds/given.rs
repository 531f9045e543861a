//! Checks that no object of the cluster sets, once the cloud's description of them is given.

use serde_json::{Value, json};

use super::cases::{faults, read};
use crate::support::check::{check, file_with};
use crate::support::setup::{Setup, web};
use crate::support::unwrapped;

/// The exit status, the faults and the words of the report.
fn judged(setup: &Setup, description: &Value) -> (i32, Vec<String>, String) {
    let (_file, path) = file_with(&description.to_string());
    let run = |format| check(setup.to_string(), &["--health-check", &path, format]);
    let text = run("--format=text");
    (text.code, faults(&run("--format=json").json()), unwrapped(&text.stdout))
}

#[test]
fn a_bindings_target_group_is_judged() {
    let case = read("aws-services").into_iter().find(|it| it.name == "a binding of the user's own");
    let setup = case.unwrap().manifests();
    let group = |path| {
        json!({"TargetGroups": [{
            "TargetGroupArn": "arn:aws:elasticloadbalancing:us-east-2:1:targetgroup/own/2",
            "HealthCheckProtocol": "HTTP", "HealthCheckPort": "traffic-port",
            "HealthCheckPath": path, "Matcher": {"HttpCode": "200"},
        }]})
    };
    assert_eq!(judged(&setup, &group("/ready")).0, 0);
    let (_, faults, words) = judged(&setup, &group("/"));
    assert_eq!(faults, ["path-mismatch"]);
    assert!(words.contains("modify-target-group --region=us-east-2"), "{words}");
    assert!(words.contains("--health-check-path /ready"), "{words}");
}

#[test]
fn a_standalone_negs_check_is_judged_in_the_legacy_form_too() {
    let setup = web().without("Ingress").no_neg().annotate("neg", r#"{"exposed_ports":{"80":{}}}"#);
    let legacy = |port| json!({"kind": "compute#httpHealthCheck", "name": "old", "requestPath": "/ready", "port": port});
    assert_eq!(judged(&setup, &legacy(8080)).0, 0);
    assert_eq!(judged(&setup, &legacy(80)).1, ["wrong-check-port"]);
    let over_tls = json!({"name": "new", "httpsHealthCheck": {"requestPath": "/ready"}});
    assert_eq!(judged(&setup, &over_tls).1, ["protocol-mismatch"]);
}

//! The same objects give the same findings from files and from an API server.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{KINDS, gke};
use crate::cluster::apiserver::{ApiServer, LIMITED_USER};
use crate::support::check::report;
use crate::support::command::{binary, finish};
use crate::support::scenarios::faulty;
use crate::support::setup::{POD, findings, web};

const NEG_GATE: &str = "cloud.google.com/load-balancer-neg-ready";

fn from_cluster(kubeconfig: &str, scope: &[&str]) -> Value {
    let mut command = binary();
    command.env("KUBECONFIG", kubeconfig).args(["check", "--format=json"]).args(scope);
    finish(&mut command, "").json()
}

/// No controller runs, so this makes one pod for each Deployment. It runs, and says nothing of its
/// readiness, which would be evidence that the files lack.
fn start_pods(api: &ApiServer) {
    let listed = api.kubectl(&["get", "deployments", "-n", "shop", "-o", "json"]);
    let listed: Value = serde_json::from_str(&listed).unwrap();
    let pods = listed["items"].as_array().unwrap().iter().map(|deployment| {
        let Value::Object(metadata) = &deployment["metadata"] else { panic!("{deployment}") };
        let template = &deployment["spec"]["template"];
        json!({
            "apiVersion": "v1", "kind": "Pod", "spec": template["spec"],
            "status": {"phase": "Running"},
            "metadata": {
                "name": format!("{}-0", metadata["name"].as_str().unwrap()), "namespace": "shop",
                "labels": template["metadata"]["labels"], "annotations": template["metadata"]["annotations"],
                "ownerReferences": [{
                    "apiVersion": "apps/v1", "kind": "Deployment", "controller": true,
                    "name": metadata["name"], "uid": metadata["uid"],
                }],
            },
        })
    });
    let pods: Vec<_> = pods.collect();
    if !pods.is_empty() {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": pods}).to_string();
        api.apply(&list);
        api.try_kubectl(&["replace", "--subresource=status", "-f", "-"], &list).success();
    }
}

/// A file cannot show that an object is absent, or whether GKE will add a NEG by itself.
fn without_what_files_cannot_know(report: &Value) -> Vec<String> {
    let unknowable = ["missing-", "no-pods", "wrong-service-type"];
    let mut found = findings(report);
    found.retain(|finding| !unknowable.iter().any(|code| finding.contains(code)));
    found
}

fn without_severities(findings: &[String]) -> BTreeSet<&str> {
    findings.iter().map(|finding| finding.split_once(' ').unwrap().1).collect()
}

#[test]
fn every_scenario_that_the_server_accepts_is_judged_alike() {
    let api = gke();
    let mut compared = 0;
    let mut differences = Vec::new();
    for (setup, _) in faulty() {
        let manifests = setup.text();
        // Istio's webhook would change these pods on their way in, and it does not run here.
        let needs_mesh = manifests.contains("istio");
        // With no pod, a cluster shows no probe to speak of.
        let has_no_pod = manifests.contains("replicas: 0");
        // Files must assume that a Gateway which they lack exists, and a cluster knows better.
        let lacks_gateway =
            manifests.contains("kind: HTTPRoute") && !manifests.contains("kind: Gateway");
        if !(needs_mesh || has_no_pod || lacks_gateway)
            && api.try_kubectl(&["create", "-f", "-"], manifests).code == 0
        {
            start_pods(&api);
            let files = without_what_files_cannot_know(&report(manifests, &["--provider=gke"]).1);
            let cluster = without_what_files_cannot_know(&from_cluster(
                &api.admin_kubeconfig(),
                &["-n", "shop"],
            ));
            // Only a cluster shows whether UNHEALTHY is of the present, which decides the severity.
            let is_alike = if manifests.contains("UNHEALTHY") {
                without_severities(&files) == without_severities(&cluster)
            } else {
                files == cluster
            };
            if !is_alike {
                differences.push(format!("files {files:?}, cluster {cluster:?}, for\n{manifests}"));
            }
            compared += 1;
        }
        api.kubectl(&["delete", &format!("{KINDS},pods"), "-n", "shop", "--all", "--wait=false"]);
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(compared > faulty().len() * 3 / 4, "only {compared} were compared");
}

#[test]
fn a_pod_that_only_the_gate_holds_back_is_not_called_a_failing_app() {
    let api = gke();
    api.apply(web().add(POD, "readinessGates", json!([{"conditionType": NEG_GATE}])).text());
    start_pods(&api);
    let conditions = json!([
        {"type": "ContainersReady", "status": "True"},
        {"type": "Ready", "status": "False", "reason": "ReadinessGatesNotReady"},
        {"type": NEG_GATE, "status": "", "reason": "LoadBalancerNegNotReady"},
    ]);
    api.set_status("shop", "pod/web-0", json!({"phase": "Running", "conditions": conditions}));

    let dump = api.kubectl(&["get", &format!("{KINDS},pods"), "-n", "shop", "-o", "yaml"]);
    let cluster = from_cluster(&api.admin_kubeconfig(), &["-n", "shop"]);
    assert_eq!(findings(&cluster), findings(&report(&dump, &[]).1));
    assert!(!cluster.to_string().contains("The app itself"), "{cluster:#}");
}

#[test]
fn a_refusal_in_one_namespace_leaves_the_findings_of_another_critical() {
    let api = gke();
    api.kubectl(&["create", "namespace", "vault"]);
    let lacking_service = web().without("Service");
    api.apply(lacking_service.text());
    api.apply(lacking_service.set("*.metadata", "namespace", "vault").text());
    let user = format!("--user={LIMITED_USER}");
    api.kubectl(&["create", "clusterrole", "ingresses", "--verb=list", "--resource=ingresses"]);
    api.kubectl(&["create", "clusterrolebinding", "ingresses", "--clusterrole=ingresses", &user]);
    api.kubectl(&[
        "create",
        "rolebinding",
        "all",
        "-n",
        "shop",
        "--clusterrole=cluster-admin",
        &user,
    ]);

    let severities = || {
        let report = from_cluster(&api.limited_kubeconfig(), &["-A"]);
        [0, 1].map(|index| report["backends"][index]["findings"][0]["severity"].clone())
    };
    // The server takes up new rights a moment after it has stored them.
    crate::support::wait_until("only vault's Service is out of sight", || {
        severities() == ["critical", "info"]
    });
}

//! Outages, missing rights and kinds that come late.

use jiff::Timestamp;
use serde_json::json;

use super::replicas::Replicas;
use super::{
    deploy_shop, install, install_backend_configs, report_health, start_watch, wait_for_backend,
};
use crate::cluster::apiserver::{ApiServer, LIMITED_USER};
use crate::support::agent::codes;
use crate::support::process::free_port;
use crate::support::{wait_for, wait_until};

const SOURCE_UP: &str = "probelens_source_up";

/// None of GKE's own kinds is installed.
fn plain_cluster() -> ApiServer {
    let api = ApiServer::start();
    deploy_shop(&api, free_port());
    report_health(&api, "HEALTHY");
    api
}

#[test]
fn verdicts_outlast_an_outage_and_a_kind_may_be_installed_later() {
    let mut api = plain_cluster();
    let config = r#"cloud.google.com/backend-config={"default":"own"}"#;
    api.kubectl(&["annotate", "-n", "shop", "service/web", config]);
    let watch = start_watch(&install(&api), &["--probe=never", "--events=false"]);
    let has_finding = || {
        let status = watch.status();
        status["is_loading"] == false
            && codes(&status["backends"][0]["findings"]).contains(&"missing-backend-config")
    };
    wait_until("the missing BackendConfig", has_finding);
    assert_eq!(watch.metrics().sum(SOURCE_UP, &[]), 1.0);

    install_backend_configs(&api);
    api.apply(
        "apiVersion: cloud.google.com/v1\nkind: BackendConfig\nmetadata: {namespace: shop, name: own}
spec: {healthCheck: {requestPath: /-/ready}}",
    );
    let before = wait_for_backend(&watch, "ok", "");
    assert_eq!(api.audited("list", "services"), 1);

    api.stop();
    wait_until("the outage to show", || watch.status()["stale_since"].is_string());
    assert_eq!(watch.status()["backends"][0], before);
    assert_eq!(watch.metrics().sum("probelens_backend_verdict", &[("verdict", "ok")]), 1.0);
    assert_eq!(watch.metrics().matching(SOURCE_UP, &[])[0].value, 0.0);

    api.resume();
    api.kubectl(&["delete", "-n", "shop", "ingress/front"]);
    wait_until("the recovery", || {
        let status = watch.status();
        status["stale_since"].is_null() && status["backends"] == json!([])
    });
    wait_until("every watch", || watch.metrics().sum(SOURCE_UP, &[]) == 1.0);
}

#[test]
fn a_server_that_hangs_is_an_outage_since_the_last_contact() {
    let api = plain_cluster();
    let started_at = Timestamp::now();
    let watch = start_watch(&install(&api), &["--probe=never", "--events=false"]);
    wait_for_backend(&watch, "ok", "");

    api.set_frozen(true);
    let frozen_at = Timestamp::now();
    let since: Timestamp =
        wait_for("the outage to show", || watch.status()["stale_since"].as_str()?.parse().ok());
    assert!((started_at..=frozen_at).contains(&since), "{since}, frozen at {frozen_at}");
    assert_eq!(watch.metrics().sum(SOURCE_UP, &[]), 0.0);

    api.set_frozen(false);
    report_health(&api, "UNHEALTHY");
    wait_for_backend(&watch, "failing", "lb-failing");
    assert!(watch.status()["stale_since"].is_null());
}

#[test]
fn a_right_that_is_taken_away_ends_the_all_clear() {
    let api = ApiServer::start();
    api.kubectl(&["create", "namespace", "shop"]);
    let replicas = Replicas::new(&api);
    replicas.add_ready(&api, 0);
    replicas.put_behind_alb(&api);
    let watch = start_watch(&install(&api), &["--events=false"]);
    wait_for_backend(&watch, "ok", "");

    let patch = json!([{"op": "replace", "path": "/rules/0/resources", "value": ["services"]}]);
    api.kubectl(&["patch", "clusterrole/probelens-watch", "--type=json", "-p", &patch.to_string()]);
    wait_for_backend(&watch, "unknown", "not-judged");
    assert_eq!(watch.metrics().sum(SOURCE_UP, &[]), 0.0);
}

#[test]
fn a_missing_right_is_named_and_namespaces_are_chosen() {
    let api = plain_cluster();
    // HEALTHY would show that a pod passes, even one that cannot be listed.
    report_health(&api, "Unknown");
    let user = format!("--user={LIMITED_USER}");
    let grant = |name: &str, resources: &str| {
        let resources = format!("--resource={resources}");
        api.kubectl(&["create", "role", name, "-n", "shop", "--verb=list,watch", &resources]);
        api.kubectl(&[
            "create",
            "rolebinding",
            name,
            "-n",
            "shop",
            &format!("--role={name}"),
            &user,
        ]);
    };
    grant("some", "ingresses,services,networkpolicies,events");
    let flags = ["--namespace=shop", "--probe=never", "--events=false"];
    let watch = start_watch(&api.limited_kubeconfig(), &flags);
    let names_gap = || watch.status()["gaps"].to_string().contains("you list pods in shop");
    wait_until("the gap", names_gap);
    let backend = watch.status()["backends"][0].clone();
    assert_eq!((&backend["service"], &backend["reason"]), (&json!("web"), &json!("not-judged")));

    grant("pods", "pods");
    wait_until("the gap to close", || !names_gap());
    assert_eq!(watch.status()["backends"][0]["workloads"], json!(["web"]));

    let without = start_watch(&api.admin_kubeconfig(), &["--exclude-namespace=shop"]);
    wait_until("the first verdicts", || without.status()["is_loading"] == false);
    assert_eq!(without.status()["backends"], json!([]));
}

//! From a fault to an alert and an Event, and from the page's fix to their end.

use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};

use super::{
    deploy_shop, install, install_backend_configs, report_health, run_pod, start_watch,
    wait_for_backend,
};
use crate::cluster::apiserver::ApiServer;
use crate::prometheus::{Alertmanager, Prometheus, Webhook};
use crate::support::command::finish;
use crate::support::{http, wait_for, wait_until};

/// Pastes each block of the page into a terminal, or into `kubectl apply`.
fn apply_fix_from(page: &str, api: &ApiServer) {
    let blocks = page.split("<pre").skip(1).map(|rest| {
        let text = rest.split_once('>').unwrap().1.split_once("</pre>").unwrap().0;
        text.replace("&quot;", "\"").replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    });
    let mut applied = 0;
    for block in blocks {
        if block.starts_with("kubectl") {
            let mut shell = Command::new("sh");
            shell.env("KUBECONFIG", api.admin_kubeconfig()).env("KUBECACHEDIR", api.folder());
            finish(shell.args(["-ec", &block]), "").success();
            applied += 1;
        } else if block.contains("apiVersion:") {
            api.apply(&block);
            applied += 1;
        }
    }
    assert_ne!(applied, 0, "{page}");
}

fn only_alert(webhook: &Webhook) -> Value {
    let mut notification = wait_for("a notification", || webhook.receive());
    assert_eq!(notification["alerts"].as_array().unwrap().len(), 1, "{notification:#}");
    notification["alerts"][0].take()
}

#[test]
fn an_app_that_logs_nothing_gets_one_alert_which_the_pages_fix_resolves() {
    let api = ApiServer::start();
    install_backend_configs(&api);
    let app = Prometheus::as_app();
    deploy_shop(&api, app.port);
    report_health(&api, "HEALTHY");
    let watch = start_watch(&install(&api), &[]);
    wait_for_backend(&watch, "ok", "");
    let webhook = Webhook::start();
    let alertmanager = Alertmanager::start(webhook.port());
    let _prometheus = Prometheus::with_quick_rules(&[watch.port], &[alertmanager.port]);

    report_health(&api, "UNHEALTHY");
    let alert = only_alert(&webhook);
    assert_eq!(alert["status"], "firing");
    for (label, want) in [
        ("alertname", "ProbelensBackendFailing"),
        ("frontend", "ingress/front"),
        ("target_namespace", "shop"),
        ("target_service", "web"),
        ("target_workload", "web"),
        ("reason", "stale-check"),
    ] {
        assert_eq!(alert["labels"][label], want, "{alert:#}");
    }
    let described = wait_for("the Event", || {
        let text = api.kubectl(&["describe", "-n", "shop", "ingress/front"]);
        Some(text).filter(|text| text.contains("StaleCheck"))
    });
    assert!(described.contains("probelens check -n shop svc/web"), "{described}");

    apply_fix_from(&http::get(watch.port, "/").body, &api);
    wait_for_backend(&watch, "unknown", "awaiting-load-balancer");
    report_health(&api, "HEALTHY");
    wait_for_backend(&watch, "ok", "");
    let end = only_alert(&webhook);
    assert_eq!((&end["status"], &end["labels"]), (&"resolved".into(), &alert["labels"]));
}

#[test]
fn an_app_on_localhost_gets_its_events_once_however_often_watch_restarts() {
    let api = ApiServer::start();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    deploy_shop(&api, port);
    // This pod is Ready by a probe from inside, and its app does not listen at its address.
    api.kubectl(&["delete", "-n", "shop", "pod/web-0", "--force"]);
    run_pod(
        &api,
        json!({"namespace": "shop", "name": "web-1", "labels": {"app": "web"}}),
        json!({"name": "app", "image": "app", "readinessProbe": {"exec": {"command": ["true"]}}}),
    );
    let address = json!({"podIP": "127.0.0.2", "podIPs": [{"ip": "127.0.0.2"}]});
    api.set_status("shop", "pod/web-1", address);
    report_health(&api, "UNHEALTHY");
    let kubeconfig = install(&api);
    let wait_for_events = |count| wait_until("Events", || api.audited("create", "events") >= count);

    let mut watch = start_watch(&kubeconfig, &[]);
    wait_for_backend(&watch, "failing", "wrong-target-port");
    wait_for_events(2);
    assert!(watch.process.terminate().success());

    // The second Ingress comes later than any repeat would have, so its Event ends the wait.
    let watch = start_watch(&kubeconfig, &[]);
    wait_for_backend(&watch, "failing", "wrong-target-port");
    let class = "--annotation=kubernetes.io/ingress.class=gce";
    api.kubectl(&["create", "ingress", "other", "-n", "shop", "--default-backend=zero:80", class]);
    wait_until("the other Event", || {
        api.events("kind").iter().any(|row| row.contains("MissingService"))
    });
    let want = [
        "Ingress Warning MissingService",
        "Ingress Warning WrongTargetPort",
        "Service Warning WrongTargetPort",
    ];
    assert_eq!(api.events("kind"), want);
    drop(watch);

    report_health(&api, "HEALTHY");
    let _watch = start_watch(&kubeconfig, &["--probe=never"]);
    wait_for_events(5);
    let recoveries =
        || api.events("kind").iter().filter(|row| row.ends_with("BackendHealthy")).count();
    wait_until("the recovery", || recoveries() == 2);
    assert_eq!(api.audited("create", "events"), 5);
}

//! Cluster mode. No controller runs, so the tests write what GKE's would.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::gke;
use crate::cluster::apiserver::{ADMIN_TOKEN, ApiServer, LIMITED_USER};
use crate::cluster::node::Node;
use crate::support::command::{Finished, binary, finish, probelens};
use crate::support::http::{GOOGLE_HC, KUBE_PROBE};
use crate::support::process::free_port;
use crate::support::setup::{CHECK_NAME, ON_INGRESS, findings, web};
use crate::support::wait_until;

const READY_PROBE: &str = "httpGet: {path: /ready, port: 8080}";

fn check(kubeconfig: &str, flags: &[&str]) -> Finished {
    finish(binary().env("KUBECONFIG", kubeconfig).arg("check").args(flags), "")
}

fn report(kubeconfig: &str, flags: &[&str]) -> (i32, Value) {
    let finished = check(kubeconfig, &[flags, &["--format=json"]].concat());
    (finished.code, finished.json())
}

/// A Ready pod whose readiness gate ended with `gate`.
fn add_pod(api: &ApiServer, probe: &str, gate: &str) {
    let pod = web().probe(probe).pod("web-0").only("Pod");
    api.apply(pod.add("Pod.spec", "nodeName", "node-1").text());
    let condition = |name, reason| json!({"type": name, "status": "True", "reason": reason, "lastTransitionTime": Timestamp::now()});
    let conditions =
        [condition("Ready", ""), condition("cloud.google.com/load-balancer-neg-ready", gate)];
    api.set_status("shop", "pod/web-0", json!({"phase": "Running", "conditions": conditions}));
}

/// The API server dates a pod, and a young one is not judged. So its log lies in the future.
fn log_checks(node: &Node, minutes: std::ops::Range<i64>, checks: &[(&str, &str, u16)]) {
    for second in (minutes.start * 60..minutes.end * 60).step_by(10) {
        for (agent, path, status) in checks {
            let line =
                json!({"path": path, "method": "GET", "status": status, "user_agent": agent});
            node.log_at(
                "shop/web-0/app",
                Timestamp::now() + SignedDuration::from_secs(second),
                &line.to_string(),
            );
        }
    }
}

#[test]
fn an_outage_is_explained_from_objects_events_gates_and_logs_and_its_fix_works() {
    let api = gke();
    let (node, admin) = (Node::start(&api, "node-1"), api.admin_kubeconfig());
    api.apply(web().text());
    add_pod(&api, READY_PROBE, "LoadBalancerNegTimeout");
    let by_gate = check(&admin, &["-n", "shop"]);
    assert!(by_gate.code != 0 && by_gate.stdout.contains("gave up waiting"), "{by_gate:#?}");

    api.apply(web().reported("UNHEALTHY").text());
    api.apply(
        "apiVersion: v1\nkind: Event\nmetadata: {name: front.1, namespace: shop}\ntype: Warning\nreason: Sync
message: 'Error syncing to GCP: quota exceeded'\ninvolvedObject: {kind: Ingress, name: front, namespace: shop}",
    );

    let silent = check(&admin, &["-n", "shop"]);
    assert_eq!(silent.code, 1, "{silent:?}");
    for want in ["critical[lb-failing]", CHECK_NAME, "event[Sync]", "quota exceeded"] {
        assert!(silent.stdout.contains(want), "no {want} in\n{}", silent.stdout);
    }

    log_checks(&node, 0..4, &[(KUBE_PROBE, "/ready", 200)]);
    assert_eq!(findings(&report(&admin, &["-A"]).1), ["critical lb-silent"]);

    log_checks(&node, 4..7, &[(GOOGLE_HC, "/", 302), (KUBE_PROBE, "/ready", 200)]);
    let versions = || {
        api.kubectl(&[
            "get",
            "services,ingresses,pods,backendconfigs",
            "-n",
            "shop",
            "-o",
            "jsonpath={.items[*].metadata.resourceVersion}",
        ])
    };
    let before = versions();
    let (_, found) = report(&admin, &["-n", "shop", "ingress/front"]);
    assert_eq!(findings(&found), ["critical stale-check"]);
    assert_eq!(found["backends"][0]["findings"][0]["file"], Value::Null);
    let fix = check(&admin, &["-n", "shop", "--print-fix"]).stdout;
    assert_eq!(versions(), before, "check only reads");

    api.apply(&fix);
    log_checks(&node, 7..12, &[(GOOGLE_HC, "/ready", 200), (KUBE_PROBE, "/ready", 200)]);
    assert_eq!(report(&admin, &["-n", "shop"]).0, 3, "no all-clear beside a sync error");
    api.kubectl(&["delete", "event", "front.1", "-n", "shop"]);
    let (code, after) = report(&admin, &["-n", "shop"]);
    assert_eq!(
        (code, after["backends"][0]["lb_check"]["origin"].as_str()),
        (0, Some("backend-config")),
        "{after:#}"
    );
}

#[test]
fn in_a_cluster_what_is_absent_is_critical() {
    let api = gke();
    let admin = api.admin_kubeconfig();
    let setup = web()
        .annotate("backend-config", r#"{"default":"gone"}"#)
        .no_neg()
        .add(ON_INGRESS, "networking.gke.io/v1beta1.FrontendConfig", "gone")
        .default_backend("api", "number: 80");
    api.apply(setup.text());
    let (code, found) = report(&admin, &["-n", "shop"]);
    let want = [
        "missing-backend-config",
        "missing-frontend-config",
        "missing-service",
        "no-pods",
        "wrong-service-type",
    ];
    assert_eq!((code, findings(&found)), (1, want.map(|code| format!("critical {code}")).to_vec()));
    assert_eq!([0, 1].map(|index| found["backends"][index]["lb_check"].is_null()), [true, true]);

    api.apply(&check(&admin, &["-n", "shop", "--print-fix"]).stdout);
    api.kubectl(&["create", "service", "nodeport", "api", "-n", "shop", "--tcp=80:8080"]);
    api.kubectl(&["set", "selector", "service/api", "-n", "shop", "app=web"]);
    add_pod(&api, READY_PROBE, "LoadBalancerNegReady");
    let _node = Node::start(&api, "node-1");
    assert_eq!(findings(&report(&admin, &["-n", "shop"]).1), [""; 0]);

    assert!(check(&admin, &[]).stdout.contains("in the namespace default"));
    assert_eq!([check(&admin, &[]).code, check(&admin, &["ingress/front"]).code], [3, 2]);
}

#[test]
fn a_route_is_followed_to_its_gateway_and_into_another_namespace() {
    let api = gke();
    let route = web()
        .gateway()
        .remove("HTTPRoute.metadata", "namespace")
        .add("HTTPRoute.spec.parentRefs.0", "namespace", "shop")
        .add("HTTPRoute.spec.rules.0.backendRefs.0", "namespace", "shop");
    api.apply(route.text());
    add_pod(&api, READY_PROBE, "LoadBalancerNegReady");
    // More than a page of pods, all of which sort before the one that matters.
    let filler = |index| json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": format!("a{index}")}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    let list =
        json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter((0..260).map(filler))});
    api.try_kubectl(&["create", "-n", "shop", "--validate=false", "-f", "-"], &list.to_string())
        .success();

    let (_, found) = report(&api.admin_kubeconfig(), &["httproute/front"]);
    assert_eq!(findings(&found), ["warning gateway-default-check"]);
    api.kubectl(&[
        "patch",
        "gateway/edge",
        "-n",
        "shop",
        "--type=merge",
        "-p",
        r#"{"spec":{"gatewayClassName":"istio"}}"#,
    ]);
    let foreign = check(&api.admin_kubeconfig(), &[]);
    assert!(foreign.code == 3 && foreign.stdout.contains("class is istio"), "{foreign:?}");
}

#[test]
fn missing_rights_narrow_the_answer_and_are_named() {
    let api = gke();
    let limited = api.limited_kubeconfig();
    api.apply(web().backend_config("{}").text());
    add_pod(&api, "tcpSocket: {port: 8080}", "LoadBalancerNegReady");
    let grant = |verb: &str, resource: &str| {
        let (name, user) = (format!("{verb}-{resource}"), format!("--user={LIMITED_USER}"));
        api.kubectl(&[
            "create",
            "role",
            &name,
            "-n",
            "shop",
            "--verb",
            verb,
            "--resource",
            resource,
        ]);
        api.kubectl(&["create", "rolebinding", &name, "-n", "shop", "--role", &name, &user]);
        let ask = ["auth", "can-i", verb, resource, "-n", "shop", "--as", LIMITED_USER];
        wait_until("the right to be granted", || api.try_kubectl(&ask, "").code == 0);
    };
    let expect = |flags: &[&str], code: i32, want: &[&str], note: &str| {
        let (got, found) = report(&limited, &[&["-n", "shop"], flags].concat());
        assert_eq!(
            (got, findings(&found)),
            (code, want.iter().map(|&one| one.to_owned()).collect()),
            "{found:#}"
        );
        assert!(found["notes"].to_string().contains(note), "{found:#}");
    };
    expect(&[], 3, &[], "RBAC does not let you list ingresses in shop");
    grant("get", "ingresses");
    expect(
        &["ingress/front"],
        3,
        &["info missing-service"],
        "RBAC does not let you list services in shop",
    );
    grant("list", "ingresses");
    grant("list", "services");
    expect(
        &[],
        3,
        &["info missing-backend-config", "info no-pods"],
        "RBAC does not let you list pods in shop",
    );
    grant("list", "pods");
    expect(
        &[],
        3,
        &["info missing-backend-config"],
        "RBAC does not let you list backendconfigs in shop",
    );
    grant("list", "backendconfigs");
    expect(
        &[],
        1,
        &["warning probe-not-adopted not-http"],
        "RBAC does not let you get pods/log in shop",
    );
    expect(&["-A"], 3, &[], "in all namespaces");
}

#[test]
fn it_runs_as_a_kubectl_plugin_with_contexts_and_exec_credentials() {
    // None of GKE's own kinds is installed here, which is no error.
    let api = ApiServer::start();
    api.kubectl(&["create", "namespace", "shop"]);
    api.apply(web().text());
    add_pod(&api, "httpGet: {path: /ready, port: 9000}", "LoadBalancerNegReady");
    let (version, plugin) = ("client.authentication.k8s.io/v1", api.folder().join("credentials"));
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": ADMIN_TOKEN}});
    std::fs::write(&plugin, format!("#!/bin/sh\necho '{credential}'\n")).unwrap();
    std::fs::set_permissions(&plugin, PermissionsExt::from_mode(0o755)).unwrap();
    let by_plugin = |name, command| {
        api.kubeconfig_for(name, json!({"exec": {"apiVersion": version, "command": command, "interactiveMode": "Never"}}))
    };
    let (working, absent) =
        (by_plugin("working", plugin.to_str().unwrap()), by_plugin("absent", "no-such-plugin"));

    std::os::unix::fs::symlink(
        env!("CARGO_BIN_EXE_probelens"),
        api.folder().join("kubectl-probelens"),
    )
    .unwrap();
    let kubectl = |args: &[&str]| {
        let path = format!("{}:{}", api.folder().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("kubectl");
        finish(
            command
                .env("PATH", path)
                .env("KUBECONFIG", format!("{absent}:{working}"))
                .arg("probelens")
                .args(args),
            "",
        )
    };
    for start in [&[][..], &["check"]] {
        let finished = kubectl(&[start, &["-n", "shop", "--context", "working"]].concat());
        assert!(
            finished.code == 1
                && finished.stdout.contains("kubectl --context=working -n shop annotate"),
            "{finished:#?}"
        );
    }
    assert!(kubectl(&["--help"]).success().contains("Usage: kubectl probelens"));
    assert_eq!(probelens(&["check", "-n", "shop", "--kubeconfig", &working]).code, 1);

    let refused = api.kubeconfig_for("refused", json!({"token": "wrong"}));
    let closed = api.folder().join("closed");
    let text = std::fs::read_to_string(&refused).unwrap();
    std::fs::write(&closed, text.replace(&format!(":{}", api.port), &format!(":{}", free_port())))
        .unwrap();
    for (finished, want) in [
        (kubectl(&[]), "credential plugin `no-such-plugin` failed"),
        (kubectl(&["--context=typo"]), "typo"),
        (check(&refused, &[]), "does not accept the credentials"),
        (check(closed.to_str().unwrap(), &[]), "cannot read https://127.0.0.1"),
    ] {
        assert!(finished.code == 2 && finished.stderr.contains(want), "{want}\n{finished:#?}");
    }
}

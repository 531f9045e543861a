//! What asking may do, and what becomes of the answer when it cannot be done.

use serde_json::json;

use super::apps::App;
use super::cluster::{Backend, Cluster, POD_ADDRESS, VERIFIED, faults};
use crate::cluster::apiserver::LIMITED_USER;
use crate::nginx::Nginx;
use crate::support::command::{finish, probelens};
use crate::support::process::free_port;
use crate::support::unwrapped;

#[test]
fn without_asking_the_stale_check_still_gets_its_backend_config() {
    let mut cluster = Cluster::start();
    let express = App::express();
    cluster.add(&Backend::unhealthy("web", express.port).probed("/ready"));
    let rule = json!({"apiGroups": ["*"], "verbs": ["get", "list"], "resources": [
        "pods", "pods/log", "services", "events", "ingresses", "networkpolicies", "backendconfigs",
        "frontendconfigs", "gateways", "httproutes", "healthcheckpolicies", "deployments",
        "statefulsets", "daemonsets",
    ]});
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
        "metadata": {"name": "reader"}, "rules": [rule],
    });
    cluster.api.apply(&role.to_string());
    let user = format!("--user={LIMITED_USER}");
    cluster.api.kubectl(&["create", "clusterrolebinding", "reader", "--clusterrole=reader", &user]);

    let limited = finish(cluster.command().env("KUBECONFIG", cluster.api.limited_kubeconfig()), "");
    for (finished, lack) in
        [(limited, "pods/portforward"), (cluster.check(&["--probe=never"]), "--probe")]
    {
        let report = unwrapped(&finished.stdout);
        assert_eq!(finished.code, 1, "{finished:#?}");
        assert!(report.contains(lack) && report.contains("requestPath: /ready"), "{report}");
        assert!(!report.contains(VERIFIED), "{report}");
    }
    let mut command = cluster.command();
    command.arg("--print-fix").env("KUBECONFIG", cluster.api.limited_kubeconfig());
    let fix = finish(&mut command, "").stdout;
    assert!(fix.contains("# Pod web-0 could not be asked, so no fix is verified"), "{fix}");
    assert_eq!(cluster.forwards_to("web"), 0);
}

#[test]
fn questions_are_few_and_marked_and_nothing_secret_is_shown() {
    let mut cluster = Cluster::start();
    let port = free_port();
    let server = format!(
        "log_format hosts '$request_method $http_host';
         server {{ listen 127.0.0.1:{port}; access_log access.log; access_log hosts.log hosts;
           if ($http_x_key = secret-key) {{ return 200 secret-body; }}
           return 302 http://192.0.2.99/login?secret-state; }}"
    );
    let nginx = Nginx::start(port, &server);
    let backend = Backend::unhealthy("web", port).probed("/ready?secret-query");
    cluster.add(&backend.probe_header("X-Key", "secret-key"));

    let text = cluster.check(&[]);
    assert!(unwrapped(&text.stdout).contains("X-Key header"), "{text:#?}");
    assert!((3..=20).contains(&cluster.forwards_to("web")));
    let all = [text, cluster.check(&["--format=json"]), cluster.check(&["--print-fix"])];
    assert!(!format!("{all:?}").contains("secret-"), "{all:#?}");

    let hosts = std::fs::read_to_string(nginx.folder().join("hosts.log")).unwrap();
    assert_eq!(hosts.lines().filter(|it| *it == format!("GET {POD_ADDRESS}:8080")).count(), 3);
    // In each run, one HEAD has the checker's exact user agent. No source counts a HEAD as a check.
    let others = Vec::from_iter(hosts.lines().filter(|line| !line.starts_with("GET ")));
    assert_eq!(others, vec![format!("HEAD {POD_ADDRESS}"); 3]);
    let log = nginx.access_log().display().to_string();
    let analysis = probelens(&["analyze", &log, "--format=json"]).json();
    assert_eq!(analysis["targets"][0]["checks"], json!([]), "{analysis:#}");
}

#[test]
fn a_pod_that_hangs_is_asked_the_check_twice_and_the_probe_once() {
    let mut cluster = Cluster::start();
    let express = App::express();
    cluster.add(&Backend::unhealthy("web", express.port).probed("/hang"));
    let backend = cluster.backend("web");
    assert_eq!(faults(&backend), ["slow-check"]);
    assert_eq!(cluster.forwards_to("web"), 3);
}

#[test]
fn a_target_or_a_namespace_that_is_not_there_gets_a_hint() {
    let mut cluster = Cluster::start();
    cluster.add(&Backend { app: None, ..Backend::unhealthy("checkout", 0) });
    let misspelt = cluster.check(&["deploy/chekout"]);
    assert_eq!(misspelt.code, 2);
    assert!(misspelt.stderr.contains("did you mean deploy/checkout"), "{misspelt:#?}");

    let mut command = crate::support::command::binary();
    command.env("KUBECONFIG", cluster.api.admin_kubeconfig());
    let elsewhere = finish(command.args(["check", "-n", "shpo"]), "");
    assert!(format!("{elsewhere:?}").contains("-n shop"), "{elsewhere:#?}");
}

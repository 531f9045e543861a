//! Another cloud's controller gets asking and `watch` with no code of its own.

use serde_json::{Value, json};

use super::apps::App;
use super::cluster::{Backend, Cluster};
use crate::cluster::apiserver::definition;
use crate::support::command::binary;
use crate::support::http::get;
use crate::support::process::{Process, free_port};
use crate::support::wait_until;

#[test]
fn an_alb_gets_a_verified_fix_and_is_watched() {
    let mut cluster = Cluster::start();
    let express = App::express();
    cluster.add(&Backend::unhealthy("web", express.port).probed("/ready"));
    let to_alb = [
        "kubernetes.io/ingress.class=alb",
        "alb.ingress.kubernetes.io/target-type=ip",
        "ingress.kubernetes.io/backends-",
    ];
    cluster.api.kubectl(
        &[&["annotate", "-n", "shop", "ingress/web", "--overwrite"], &to_alb[..]].concat(),
    );

    let backend = cluster.backend("web");
    let worst = &backend["findings"][0];
    assert_eq!(
        (&backend["controller"], &worst["verified"]),
        (&"aws-alb".into(), &true.into()),
        "{backend:#}"
    );
    assert!(worst["fix"].as_str().unwrap().contains("healthcheck-path=/ready"), "{worst:#}");

    assert_watch_sees_the_fix(&cluster, "aws-alb");
}

#[test]
fn an_aws_gateway_is_known_by_its_class_and_gets_a_verified_fix() {
    const GATEWAY_API: &str = "gateway.networking.k8s.io/v1";
    let mut cluster = Cluster::start();
    let express = App::express();
    let definitions = [
        definition(GATEWAY_API, "GatewayClass", "Cluster", None),
        definition("gateway.k8s.aws/v1beta1", "TargetGroupConfiguration", "Namespaced", None),
    ];
    cluster.api.install_crds(&definitions.join("\n---\n"));
    cluster.add(&Backend::unhealthy("web", express.port).probed("/ready").behind_gateway());
    let class = json!({
        "apiVersion": GATEWAY_API, "kind": "GatewayClass", "metadata": {"name": "public"},
        "spec": {"controllerName": "gateway.k8s.aws/alb"},
    });
    let configuration = json!({
        "apiVersion": "gateway.k8s.aws/v1beta1", "kind": "TargetGroupConfiguration",
        "metadata": {"name": "web", "namespace": "shop"},
        "spec": {"targetReference": {"name": "web"}, "defaultConfiguration": {
            "targetType": "ip", "healthCheckConfig": {"healthCheckPath": "/gone"},
        }},
    });
    cluster.api.apply(&format!("{class}\n{configuration}"));
    let patch = r#"--patch={"spec":{"gatewayClassName":"public"}}"#;
    cluster.api.kubectl(&["patch", "-n", "shop", "gateway/web", "--type=merge", patch]);

    let backend = cluster.backend("web");
    assert_eq!(backend["findings"][0]["verified"], true, "{backend:#}");
    assert_watch_sees_the_fix(&cluster, "aws-gateway-alb");
}

#[test]
fn an_update_that_application_gateway_refuses_is_seen_on_its_controllers_pod() {
    let mut cluster = Cluster::start();
    let express = App::express();
    cluster.add(&Backend::unhealthy("web", express.port).probed("/ready"));
    let class = "kubernetes.io/ingress.class=azure/application-gateway";
    cluster.api.kubectl(&["annotate", "-n", "shop", "ingress/web", "--overwrite", class]);
    cluster.check(&[]).success();

    let event = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": "one", "namespace": "kube-system"},
        "type": "Warning", "reason": "FailedApplyingAppGwConfig", "message": "a probe is invalid",
        "involvedObject": {"kind": "Pod", "name": "ingress-appgw-1", "namespace": "kube-system"},
    });
    cluster.api.apply(&event.to_string());
    let finished = cluster.check(&[]);
    assert!(finished.code == 3 && finished.stdout.contains("a probe is invalid"), "{finished:#?}");
}

fn assert_watch_sees_the_fix(cluster: &Cluster, controller: &str) {
    let port = free_port();
    let mut watch = binary();
    watch.env("KUBECONFIG", cluster.api.admin_kubeconfig());
    watch.args(["watch", "--probe=never", &format!("--listen=127.0.0.1:{port}")]);
    let _watch = Process::serve(&mut watch, port);
    let is_watched_as = |verdict: &str| {
        let status: Value = serde_json::from_str(&get(port, "/status").body).unwrap();
        status["backends"][0]["controller"] == controller
            && status["backends"][0]["verdict"] == verdict
    };
    wait_until("watch finds the risk", || is_watched_as("at-risk"));

    cluster.api.apply(&cluster.check(&["--print-fix"]).stdout);
    wait_until("watch sees the fix", || is_watched_as("ok"));
    cluster.check(&["deploy/web"]).success();
}

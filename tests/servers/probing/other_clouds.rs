//! Another cloud's controller gets asking and `watch` with no code of its own.

use serde_json::Value;

use super::apps::App;
use super::cluster::{Backend, Cluster};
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

    let port = free_port();
    let mut watch = binary();
    watch.env("KUBECONFIG", cluster.api.admin_kubeconfig());
    watch.args(["watch", "--probe=never", &format!("--listen=127.0.0.1:{port}")]);
    let _watch = Process::serve(&mut watch, port);
    let is_watched_as = |verdict: &str| {
        let status: Value = serde_json::from_str(&get(port, "/status").body).unwrap();
        status["backends"][0]["controller"] == "aws-alb"
            && status["backends"][0]["verdict"] == verdict
    };
    wait_until("watch finds the risk", || is_watched_as("at-risk"));

    cluster.api.apply(&cluster.check(&["--print-fix"]).stdout);
    wait_until("watch sees the fix", || is_watched_as("ok"));
    cluster.check(&["deploy/web"]).success();
}

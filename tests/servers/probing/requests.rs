//! What probelens sends is what each real checker sends, and it accepts what the kubelet accepts.

use std::process::Command;

use serde_json::{Value, json};

use super::apps::nginx_with_tls;
use super::cluster::{Backend, Cluster, POD_ADDRESS, PORT, faults};
use crate::nginx::Nginx;
use crate::support::command::probelens;
use crate::support::process::{Process, free_port};
use crate::support::unwrapped;

const NLB: &str = "service.beta.kubernetes.io/aws-load-balancer-";

fn nginx(rest_of_listen: &str) -> (Nginx, u16) {
    let port = free_port();
    (Nginx::start(port, &format!("server {{ listen 127.0.0.1:{port} {rest_of_listen} }}")), port)
}

fn connected(name: &'static str, port: u16) -> Backend {
    Backend { probe: json!({"tcpSocket": {"port": PORT}}), ..Backend::unhealthy(name, port) }
}

fn annotate(cluster: &Cluster, object: &str, annotations: &[&str]) {
    cluster
        .api
        .kubectl(&[&["annotate", "-n", "shop", object, "--overwrite"], annotations].concat());
}

fn set_policy(cluster: &Cluster, name: &str, config: Value) {
    let target = json!({"group": "", "kind": "Service", "name": name});
    let policy = json!({
        "apiVersion": "networking.gke.io/v1", "kind": "HealthCheckPolicy",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"targetRef": target, "default": {"config": config}},
    });
    cluster.api.apply(&policy.to_string());
}

#[track_caller]
fn assert_passes(cluster: &Cluster, name: &str) {
    let backend = cluster.backend(name);
    assert_eq!(backend["pods"][0]["passing"], true, "{backend:#}");
}

#[track_caller]
fn assert_fails(cluster: &Cluster, name: &str, words: &str) {
    let backend = cluster.backend(name);
    assert!(!faults(&backend).is_empty() && backend.to_string().contains(words), "{backend:#}");
}

#[test]
fn a_policys_proxy_header_and_tcp_request_are_sent() {
    let mut cluster = Cluster::start();
    let (_proxied, proxied) = nginx("proxy_protocol; return 200;");
    let (_plain, plain) = nginx("; return 200;");
    for (name, port) in [("proxied", proxied), ("plain", plain)] {
        cluster.add(&connected(name, port).behind_gateway());
        let check = json!({"portSpecification": "USE_SERVING_PORT", "proxyHeader": "PROXY_V1"});
        set_policy(&cluster, name, json!({"type": "HTTP", "httpHealthCheck": check}));
    }
    assert_passes(&cluster, "proxied");
    assert_fails(&cluster, "plain", "cannot read the PROXY header");

    let expect = |response: &str| {
        let check = json!({
            "portSpecification": "USE_SERVING_PORT",
            "request": "GET / HTTP/1.0\r\n\r\n", "response": response,
        });
        set_policy(&cluster, "plain", json!({"type": "TCP", "tcpHealthCheck": check}));
    };
    expect("HTTP/1.1 200");
    assert_passes(&cluster, "plain");
    expect("PONG");
    assert_fails(&cluster, "plain", "not the text that the check expects");
}

#[test]
fn an_nlb_sends_a_binary_proxy_header_and_its_own_address_as_host() {
    let mut cluster = Cluster::start();
    let rule = format!(
        r#"proxy_protocol; if ($host = {POD_ADDRESS}) {{ return 403; }}
           if ($http_host !~ ":80$") {{ return 404; }} return 200;"#
    );
    let (_nginx, port) = nginx(&rule);
    cluster.add(&connected("web", port));
    cluster.api.kubectl(&["delete", "-n", "shop", "ingress/web"]);
    let settings = [
        format!("{NLB}type=nlb-ip"),
        format!("{NLB}healthcheck-protocol=http"),
        format!("{NLB}target-group-attributes=proxy_protocol_v2.enabled=true"),
    ];
    annotate(&cluster, "service/web", &settings.each_ref().map(String::as_str));
    let output = cluster.check(&["--provider=aws", "--format=json"]).json();
    assert_eq!(output["backends"][0]["pods"][0]["passing"], true, "{output:#}");
}

#[test]
fn application_gateway_asks_for_its_host_and_verifies_the_certificate() {
    let mut cluster = Cluster::start();
    let (_nginx, port) = nginx_with_tls();
    cluster.add(&connected("web", port));
    let set = |setting: &str| {
        annotate(&cluster, "ingress/web", &[&format!("appgw.ingress.kubernetes.io/{setting}")]);
    };
    let class = "kubernetes.io/ingress.class=azure/application-gateway";
    annotate(&cluster, "ingress/web", &[class, "ingress.kubernetes.io/backends-"]);
    set("backend-protocol=https");
    assert_fails(&cluster, "web", "is self-signed");
    set("appgw-trusted-root-certificate=own");
    assert_eq!(faults(&cluster.backend("web")), [""; 0]);
    set("health-probe-hostname=other.example.com");
    assert_fails(&cluster, "web", "is not for other.example.com");
}

/// `probe` against OpenSSL's own server, with a key of this kind.
fn probe_openssl(key: &[&str], server: &[&str]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    let openssl = |arguments: &[&[&str]]| {
        let mut command = Command::new("openssl");
        command.current_dir(&folder).args(arguments.concat());
        command
    };
    let request = ["req", "-x509", "-nodes", "-subj", "/CN=web", "-keyout", "key", "-out", "cert"];
    assert!(openssl(&[&request, key]).output().unwrap().status.success());
    let port = free_port();
    let address = format!("127.0.0.1:{port}");
    let serve = ["s_server", "-www", "-key", "key", "-cert", "cert", "-accept", &address];
    let _server = Process::serve(&mut openssl(&[&serve, server]), port);
    let finished = probelens(&["probe", &format!("https://{address}/"), "--timeout=1m"]);
    (finished.code, unwrapped(&(finished.stdout + &finished.stderr)))
}

#[test]
fn tls_that_probelens_cannot_speak_is_not_the_apps_fault() {
    let (code, words) =
        probe_openssl(&["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-521"], &[]);
    assert_eq!(code, 0, "{words}");

    let only_cbc = ["-tls1_2", "-cipher", "ECDHE-RSA-AES128-SHA"];
    let (code, words) = probe_openssl(&["-newkey", "rsa:2048"], &only_cbc);
    assert!(code > 1 && words.contains("cipher in common with probelens"), "{code}: {words}");

    let (code, words) = probe_openssl(&["-newkey", "rsa:2048"], &["-tls1_2", "-Verify", "1"]);
    assert_eq!(code, 1, "{words}");
}

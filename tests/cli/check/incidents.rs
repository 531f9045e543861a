//! Publicly reported outages, each rebuilt as the smallest set-up with the same cause.
//!
//! Those that happened on another cloud are rebuilt on GKE.

use crate::support::check::{check, file_with, report, with_fix};
use crate::support::http::{GOOGLE_HC, KUBE_PROBE};
use crate::support::setup::{CONTAINER, HTTP_GET, PROBE, Setup, access_log, findings, web, yaml};

/// Checks the findings, and that the printed fix holds `cure` and leaves none.
#[track_caller]
fn reveals(manifests: Setup, seen: &[(&str, &str, u16)], want: &str, cure: &str) {
    let (_file, log) = file_with(&access_log(seen));
    let flags: &[&str] = if seen.is_empty() { &[] } else { &["--logs", &log] };
    assert_eq!(findings(&report(&manifests, flags).1).join(", "), want);
    let fixed = with_fix(&manifests, flags);
    assert!(fixed[manifests.text().len()..].contains(cure), "{fixed}");
    check(fixed, &[]).success();
}

#[test]
fn keycloak_moved_health_to_a_management_port() {
    let setup = web().health_port().set(HTTP_GET, "path", "/health/ready").set(
        "Deployment",
        "kind",
        "StatefulSet",
    );
    reveals(
        setup,
        &[],
        "warning probe-not-adopted other-port",
        "requestPath: /health/ready\n    port: 9000",
    );
}

#[test]
fn istios_gateway_answers_for_health_on_its_status_port_only() {
    let gateway = || {
        web()
            .set(CONTAINER, "name", "istio-proxy")
            .set(CONTAINER, "ports", yaml("[{containerPort: 8080}, {containerPort: 15020}]"))
            .probe("httpGet: {path: /healthz/ready, port: 15020}")
    };
    reveals(gateway(), &[], "warning probe-not-adopted other-port", "port: 15020");
    let same_path = gateway().health_check("requestPath: /healthz/ready");
    reveals(
        same_path,
        &[(GOOGLE_HC, "/healthz/ready", 404)],
        "critical wrong-check-port other-port",
        "port: 15020",
    );
}

#[test]
fn vault_had_an_exec_probe() {
    let setup = web().probe("exec: {command: [vault, status]}");
    reveals(setup, &[], "warning probe-not-adopted not-http", "kind: BackendConfig");
}

#[test]
fn a_tcp_probe_is_not_inherited_but_the_liveness_path_serves() {
    let setup = web().probe("tcpSocket: {port: 8080}").add(
        CONTAINER,
        "livenessProbe",
        yaml("{httpGet: {path: /live, port: app}}"),
    );
    reveals(setup, &[], "warning probe-not-adopted not-http", "requestPath: /live");
}

#[test]
fn jenkins_grafana_and_oauth2_proxy_put_the_root_behind_a_login() {
    for status in [403, 302] {
        reveals(
            web().no_probe().instance_group(),
            &[(GOOGLE_HC, "/", status)],
            "critical lb-failing",
            "kind: BackendConfig",
        );
    }
}

#[test]
fn oauth2_proxy_as_a_sidecar_has_no_probe_of_its_own() {
    let proxy = "{name: proxy, image: oauth2-proxy, ports: [{containerPort: 4180}]}";
    let setup = web().first_container(proxy).target_port(4180);
    reveals(setup, &[], "warning probe-not-adopted other-port", "port: 8080");
}

#[test]
fn grafana_and_jupyterhub_were_behind_a_balancer_that_reads_no_probes() {
    for path in ["/api/health", "/jupyterhub/hub/health"] {
        reveals(
            web().set(HTTP_GET, "path", path).gateway(),
            &[],
            "warning gateway-default-check",
            path,
        );
    }
}

#[test]
fn weaviate_answered_204_which_no_manifest_can_fix() {
    let (_file, log) =
        file_with(&access_log(&[(GOOGLE_HC, "/ready", 204), (KUBE_PROBE, "/ready", 204)]));
    assert_eq!(findings(&report(web(), &["--logs", &log]).1), ["critical status-mismatch"]);
    let printed = check(web(), &["--logs", &log, "--print-fix"]);
    assert!(
        printed.stdout.is_empty() && printed.stderr.contains("no manifest fixes status-mismatch")
    );
}

#[test]
fn grpc_with_mutual_tls_had_an_exec_probe() {
    let setup = web()
        .probe("exec: {command: [grpc_health_probe]}")
        .annotate("app-protocols", r#"{"web":"HTTP2"}"#);
    reveals(setup, &[], "warning probe-not-adopted not-http", "kind: BackendConfig");
}

#[test]
fn argo_cd_was_checked_over_tls_on_a_plain_port() {
    reveals(
        web().health_check("type: HTTPS, requestPath: /ready"),
        &[],
        "critical protocol-mismatch",
        "type: HTTP\n",
    );
}

#[test]
fn the_probe_came_after_the_check() {
    let seen = [(GOOGLE_HC, "/", 200), (KUBE_PROBE, "/ready", 200)];
    reveals(web(), &seen, "critical stale-check", "requestPath: /ready");
}

#[test]
fn a_slow_probe_broke_the_sync() {
    reveals(
        web().add(PROBE, "timeoutSeconds", 30),
        &[],
        "critical timeout-exceeds-interval",
        "checkIntervalSec: 30",
    );
}

#[test]
fn local_traffic_failed_the_other_nodes_while_the_log_looked_fine() {
    let setup = web().instance_group().add("Service.spec", "externalTrafficPolicy", "Local");
    let seen = [(GOOGLE_HC, "/ready", 200), (KUBE_PROBE, "/ready", 200)];
    reveals(setup, &seen, "warning local-traffic-policy", "externalTrafficPolicy: Cluster");
}

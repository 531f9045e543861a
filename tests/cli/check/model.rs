//! What is predicted, and what is found. A false alarm is as bad as a miss.

use serde_json::json;

use crate::support::check::{check, report};
use crate::support::scenarios::{Scenario, faulty};
use crate::support::setup::{
    BACKEND, BACKEND_CONFIG, CONTAINER, NEG, ON_INGRESS, ON_SERVICE, POD_LABELS, POD_METADATA,
    PROBE, SERVICE_PORT, Setup, findings, web, yaml,
};

#[test]
fn each_mistake_gives_exactly_its_findings_each_with_a_place_and_a_fix() {
    let mut misses = Vec::new();
    for (manifests, want) in faulty() {
        let (code, report) = report(&manifests, &[]);
        let found = findings(&report).join(", ");
        if (code, found.as_str()) != (1, want) {
            misses.push(format!("exit {code} with `{found}`, and not `{want}`, for\n{manifests}"));
        }
        let holders = report["backends"].as_array().unwrap().iter().chain([&report]);
        for found in holders.flat_map(|holder| holder["findings"].as_array().unwrap()) {
            assert_eq!(found["file"], "<stdin>");
            assert!(found["line"].as_u64() > Some(1) && found["fix"] != "", "{found}");
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn a_wrong_protocol_is_placed_where_it_was_set() {
    for (manifests, written) in
        [(web().health_check("type: HTTPS"), "type: HTTPS"), (web().tls_probe(), "targetPort")]
    {
        let (_, report) = report(&manifests, &[]);
        let line = report["backends"][0]["findings"][0]["line"].as_u64().unwrap() as usize;
        assert!(manifests.text().lines().nth(line - 1).unwrap().contains(written), "{report}");
    }
}

#[test]
fn correct_set_ups_have_no_findings() {
    let host_header = "httpGet: {path: ready, port: app, httpHeaders: [{name: Host, value: shop}]}";
    let istio = || web().add(POD_LABELS, "sidecar.istio.io/inject", "true");
    let keeps_probes = |no| yaml(&format!("{{sidecar.istio.io/rewriteAppHTTPProbers: '{no}'}}"));
    let helper = "{name: sql, image: sql, readinessProbe: {exec: {command: [x]}}}";
    let local = || web().add("Service.spec", "externalTrafficPolicy", "Local");
    let probe = "HTTP /ready readiness-probe";
    let config = "HTTP /ready backend-config";
    let policy = "HTTP /ready health-check-policy";
    for (manifests, want) in [
        (web(), probe),
        (web().no_class(), probe),
        (web().class("gce-internal"), probe),
        (web().add("Ingress.spec", "ingressClassName", "gce"), probe),
        (web().backend_port("name: web"), probe),
        (web().target_port("app"), probe),
        (web().set(SERVICE_PORT, "name", "https"), probe),
        (web().set(ON_SERVICE, NEG, r#"{"Ingress": true}"#), probe),
        (web().no_neg().service_type("NodePort"), probe),
        (web().first_container(helper), probe),
        (web().probe(host_header), probe),
        (web().annotate("app-protocols", "null"), probe),
        (web().set(SERVICE_PORT, "name", "grpc-web"), probe),
        (
            web().health_check("requestPath: /lb").set(
                ON_SERVICE,
                BACKEND_CONFIG,
                r#"{"default":"own","ports":{"80":null}}"#,
            ),
            probe,
        ),
        (
            web()
                .no_probe()
                .push(CONTAINER, "ports", yaml("{containerPort: 8443}"))
                .health_check("requestPath: /ready, port: 8443, type: HTTP"),
            config,
        ),
        (web().add(PROBE, "timeoutSeconds", 10), probe),
        (web().instance_group().add(PROBE, "timeoutSeconds", 30), probe),
        (web().backend_config("{timeoutSec: 3600, cdn: {enabled: true}, future: 1}"), probe),
        (web().health_check("checkIntervalSec: 5"), probe),
        (istio().add(POD_METADATA, "annotations", keeps_probes("false")), probe),
        (istio().add(POD_METADATA, "annotations", keeps_probes("False")), probe),
        (web().twin("web-canary", "example.com/web-canary:2"), probe),
        (web().twin("spot", "mirror.example.com:5000/web@sha256:00"), probe),
        (local().service_type("NodePort"), probe),
        (local().instance_group().set("Deployment", "kind", "DaemonSet"), probe),
        (web().network_policy("{}"), probe),
        (web().network_policy("{ports: [{port: app}]}"), probe),
        (web().network_policy("{ports: [{port: 8000, endPort: 9000}]}"), probe),
        (
            web().network_policy(
                "{from: [{ipBlock: {cidr: 35.191.0.0/17}}, {ipBlock: {cidr: 35.191.128.0/17}}]}",
            ),
            probe,
        ),
        (
            web().network_policy("{from: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8]}}]}"),
            probe,
        ),
        (
            web().network_policy("").remove("NetworkPolicy.spec", "ingress").add(
                "NetworkPolicy.spec",
                "policyTypes",
                yaml("[Egress]"),
            ),
            probe,
        ),
        (
            web().network_policy("").add(
                "NetworkPolicy.spec.podSelector",
                "matchExpressions",
                yaml("[{key: tier, operator: Exists}]"),
            ),
            probe,
        ),
        (
            web().instance_group().network_policy("{from: [{ipBlock: {cidr: 10.128.0.0/20}}]}"),
            probe,
        ),
        (
            web().tls_probe().annotate("app-protocols", r#"{"web":"HTTPS"}"#),
            "HTTPS /ready readiness-probe",
        ),
        (
            web()
                .tls_probe()
                .remove(SERVICE_PORT, "name")
                .annotate("app-protocols", r#"{"":"HTTP2"}"#),
            "HTTP2 /ready readiness-probe",
        ),
        (istio().health_check("requestPath: /ready"), config),
        (web().probe("exec: {command: [x]}").health_check("requestPath: /ready"), config),
        (web().no_probe().health_check("requestPath: '/ready?full=1'"), config),
        (web().health_port().health_check("requestPath: /ready, port: 9000, type: HTTP"), config),
        (
            web()
                .health_port()
                .set(CONTAINER, "ports", yaml("[{containerPort: 9000}]"))
                .health_check("requestPath: /ready, port: 9000"),
            config,
        ),
        (web().instance_group().health_check("requestPath: /ready, port: 30080"), config),
        (
            web().health_check("requestPath: /ready").rename(
                ON_SERVICE,
                BACKEND_CONFIG,
                "beta.cloud.google.com/backend-config",
            ),
            config,
        ),
        (
            web().health_check("requestPath: /ready").set(
                ON_SERVICE,
                BACKEND_CONFIG,
                r#"{"default":"x","ports":{"80":"own"}}"#,
            ),
            config,
        ),
        (
            web()
                .health_port()
                .annotate("app-protocols", r#"{"web":"HTTP2"}"#)
                .health_check("requestPath: /ready, port: 9000, type: HTTP"),
            config,
        ),
        (
            web().probe("httpGet: {port: 8080}").undeclared_ports().no_neg().gateway(),
            "HTTP / default",
        ),
        (web().http_policy("requestPath: /ready"), policy),
        (
            web()
                .health_port()
                .http_policy("requestPath: /ready, port: 9000, portSpecification: USE_FIXED_PORT"),
            policy,
        ),
        (web().policy("config: {type: TCP, tcpHealthCheck: {}}"), "TCP - health-check-policy"),
    ] {
        let (code, report) = report(&manifests, &[]);
        let check = &report["backends"][0]["lb_check"];
        let words =
            ["protocol", "path", "origin"].map(|key| check[key].as_str().unwrap_or("-")).join(" ");
        assert_eq!((code, findings(&report), words.as_str()), (0, vec![], want), "\n{manifests}");
    }
}

/// Set-ups with their findings, and with the origin of their check.
pub fn doubtful() -> Vec<(Setup, &'static str, &'static str)> {
    let unannotated = || web().no_neg();
    let config = || web().health_check("checkIntervalSec: 5");
    vec![
        (web().without("Service"), "info missing-service", "unknown"),
        (web().without("Deployment"), "info no-pods", "unknown"),
        (
            config().without("BackendConfig").undeclared_ports(),
            "info missing-backend-config",
            "unknown",
        ),
        (config().without("Deployment"), "info no-pods, info timeout-exceeds-interval", "unknown"),
        (
            web().add(ON_INGRESS, "networking.gke.io/v1beta1.FrontendConfig", "tls"),
            "info missing-frontend-config",
            "readiness-probe",
        ),
        (unannotated(), "info wrong-service-type", "readiness-probe"),
        (
            unannotated().service_type("NodePort").add(PROBE, "timeoutSeconds", 11),
            "info timeout-exceeds-interval",
            "readiness-probe",
        ),
        (web().no_probe(), "info no-readiness-probe", "default"),
        (
            web().probe("httpGet: {path: /, port: 8080}").undeclared_ports(),
            "info probe-not-adopted port-undeclared",
            "default",
        ),
        (
            web().health_port().health_check("requestPath: /live"),
            "info path-mismatch other-port",
            "backend-config",
        ),
        (
            web().probe("exec: {command: [sh, -c, 'curl -f http://localhost:8080']}"),
            "info probe-not-adopted not-http",
            "default",
        ),
        // These are other objects, and no slips.
        (web().set(BACKEND, "name", "web2"), "info missing-service", "unknown"),
        (web().set("Service.spec", "selector", yaml("{app: api}")), "info no-pods", "unknown"),
    ]
}

#[test]
fn what_files_cannot_show_is_only_info() {
    for (manifests, want, origin) in doubtful() {
        let (code, report) = report(&manifests, &[]);
        let status = if origin == "unknown" { 3 } else { 0 };
        assert_eq!((code, findings(&report).join(", ").as_str()), (status, want), "\n{manifests}");
        assert_eq!(report["backends"][0]["lb_check"]["origin"], origin, "\n{manifests}");
        assert_eq!(check(&manifests, &["--print-fix"]).stdout, "");
    }
}

#[test]
fn no_check_is_predicted_where_gke_would_make_none() {
    for manifests in [
        web().class("GCE"),
        web().backend_port("number: 81"),
        web().service_type("ExternalName"),
        web().health_check("type: TCP"),
        web().annotate("backend-config", "{"),
    ] {
        let (code, report) = report(&manifests, &[]);
        assert_eq!((code, &report["backends"][0]["lb_check"]), (1, &json!(null)), "\n{manifests}");
    }
}

pub fn without_edit() -> Vec<Scenario> {
    let second_path = |path: &str| {
        web().prepend("Ingress.spec.rules.0.http", "paths", yaml(&format!("{{{path}}}")))
    };
    let other = "backend: {service: {name: api, port: {number: 80}}}";
    vec![
        (
            second_path(&format!("path: '/*', pathType: ImplementationSpecific, {other}")),
            "critical invalid-ingress duplicate-path, info missing-service",
        ),
        (
            second_path("path: /a, pathType: Prefix, backend: {resource: {kind: Bucket, name: b}}"),
            "critical invalid-ingress resource-backend, info invalid-ingress stopped",
        ),
        (
            web().backend_config("{iap: {enabled: true}}").class("gce-regional-external"),
            "critical invalid-health-check",
        ),
        (
            web().set("Service.spec", "selector", yaml("{app: web, leader: 'true'}")),
            "warning no-pods one-label",
        ),
        (
            web()
                .probe("grpc: {port: 8080}")
                .set(SERVICE_PORT, "name", "grpc")
                .health_check("requestPath: /ready"),
            "warning protocol-mismatch grpc",
        ),
    ]
}

#[test]
fn what_only_the_user_can_decide_gets_no_edit() {
    for (manifests, want) in without_edit() {
        assert_eq!(findings(&report(&manifests, &[]).1).join(", "), want, "\n{manifests}");
        assert_eq!(check(&manifests, &["--print-fix"]).stdout, "");
    }
}

#[test]
fn a_grpc_probe_of_the_serving_port_shows_a_fault_of_the_check_and_one_of_users_requests() {
    let manifests = web().probe("grpc: {port: 8080}");
    assert_eq!(
        findings(&report(&manifests, &[]).1),
        ["warning probe-not-adopted not-http", "warning protocol-mismatch grpc"]
    );
    let fix = check(&manifests, &["--print-fix"]).stdout;
    assert!(fix.contains("kind: BackendConfig"), "{fix}");
    assert!(fix.contains("# no manifest fixes protocol-mismatch"), "{fix}");
}

#[test]
fn an_error_stops_the_other_backends_of_its_ingress_only() {
    let broken = || web().default_backend("web", "number: 81");
    let error = "critical invalid-ingress no-such-port";
    assert_eq!(findings(&report(broken(), &[]).1), [error, "info invalid-ingress stopped"]);

    let spec = "{defaultBackend: {service: {name: web, port: {number: 80}}}}";
    let shared = broken().and("networking.k8s.io/v1", "Ingress", "other", spec);
    assert_eq!(findings(&report(shared, &[]).1), [error]);
}

#[test]
fn the_oldest_pod_decides_and_istios_rewrite_is_undone() {
    let pod = |name: &str, day: u8, probe: &str| {
        let created = format!("2026-01-0{day}T00:00:00Z");
        let pod = web().probe(&format!("httpGet: {probe}")).pod(name).only("Pod");
        pod.as_in_cluster().add("Pod.metadata", "creationTimestamp", created)
    };
    let rest = || web().without("Deployment");
    let pods =
        pod("a", 2, "{path: /new, port: 8080}").and_all(pod("b", 1, "{path: /old, port: 8080}"));
    assert_eq!(report(rest().and_all(pods), &[]).1["backends"][0]["lb_check"]["path"], "/old");

    let kept = r#"{"/app-health/app/readyz":{"httpGet":{"path":"/ready","port":8080}}}"#;
    let proxy =
        json!({"name": "istio-proxy", "env": [{"name": "ISTIO_KUBE_APP_PROBERS", "value": kept}]});
    let rewritten = pod("a", 1, "{path: /app-health/app/readyz, port: 15020}");
    let injected = rest().and_all(rewritten.push("Pod.spec", "containers", proxy));
    assert_eq!(findings(&report(&injected, &[]).1), ["warning probe-not-adopted mesh-rewrite"]);
    assert!(check(&injected, &["--print-fix"]).stdout.contains("requestPath: /ready\n---"));
}

#[test]
fn other_controllers_are_named_and_not_judged() {
    let broken = || web().probe("tcpSocket: {port: 8080}");
    for manifests in [
        broken().class("nginx"),
        broken().no_class().add("Ingress.spec", "ingressClassName", "traefik"),
        broken().gateway().set("Gateway.spec", "gatewayClassName", "istio"),
        // Nothing shows whose Gateway this is, since GKE gives Istio's Services a NEG too.
        broken().gateway().without("Gateway"),
    ] {
        let (code, report) = report(&manifests, &[]);
        assert_eq!((code, &report["backends"]), (3, &json!([])));
        assert!(
            report["notes"][0].as_str().unwrap().contains("shop/front was seen and not judged")
        );
    }
    assert_eq!(check(web().without("Ingress"), &[]).code, 3);
}

#[test]
fn findings_are_accepted_by_flag_or_annotation() {
    let broken = || web().health_port();
    let key = "probelens.io/ignore";
    let codes = "shared-selector, probe-not-adopted";
    let on_workload =
        broken().add("Deployment.metadata", "annotations", json!({key: "probe-not-adopted"}));
    for (manifests, flags) in [
        (broken(), &["--ignore", "probe-not-adopted"][..]),
        (broken().add(ON_SERVICE, key, codes), &[]),
        (broken().add(ON_INGRESS, key, codes), &[]),
        (on_workload, &[]),
    ] {
        assert!(check(&manifests, flags).success().contains("1 finding accepted"));
    }
    let typo = check(broken().add(ON_SERVICE, key, "probe-not-adoptd"), &[]);
    assert!(typo.code == 1 && typo.stdout.contains("`probe-not-adopted`?"), "{typo:?}");
    assert_eq!(check(broken(), &["--ignore=shared-selector"]).code, 1);
}

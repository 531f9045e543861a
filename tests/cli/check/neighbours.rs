//! Other containers, ports, Services and clusters neither mislead a diagnosis nor suffer from a fix.

use serde_json::json;

use crate::support::check::{check, file_with, report, with_fix};
use crate::support::http::{GOOGLE_HC, KUBE_PROBE};
use crate::support::setup::{
    BACKEND_CONFIG, CHECK_NAME, CONTAINER, HEALTH, HTTP_GET, ON_INGRESS, ROUTE_RULE, Setup,
    access_log, findings, web, yaml,
};

fn beside(setup: Setup, name: &str, path: &str) -> Setup {
    let probe = format!("readinessProbe: {{httpGet: {{path: {path}, port: 9000}}}}");
    let container =
        format!("{{name: {name}, image: a, ports: [{{containerPort: 9000}}], {probe}}}");
    setup.first_container(&container)
}

fn printed_fix(setup: Setup) -> String {
    check(setup, &["--print-fix"]).stdout
}

#[test]
fn another_containers_probe_is_not_taken_for_the_apps() {
    let unlisted = || web().no_probe().undeclared_ports().health_check("requestPath: /ready");
    for name in ["otel-collector", "unheard-of"] {
        assert_eq!(check(beside(unlisted(), name, "/"), &[]).code, 0, "{name}");
    }
    let only_liveness = || web().rename(CONTAINER, "readinessProbe", "livenessProbe");
    assert_eq!(check(beside(only_liveness(), "nginx-exporter", "/metrics"), &[]).code, 0);
    let fix = printed_fix(beside(only_liveness(), "hotel", "/up"));
    assert!(fix.contains("requestPath: /ready") && !fix.contains("9000"), "{fix}");
}

#[test]
fn a_policy_that_another_port_needs_is_left_alone() {
    let manifests = beside(web(), "admin", "/admin")
        .push("Service.spec", "ports", yaml("{name: admin, port: 9000}"))
        .http_policy("portSpecification: USE_SERVING_PORT, requestPath: /ready")
        .push(ROUTE_RULE, "backendRefs", yaml("{name: web, port: 9000}"));
    assert_eq!(check(&manifests, &["--print-fix"]).stdout, "");
    assert!(check(&manifests, &["--format=json"]).stdout.contains("a Service of its own"));
}

#[test]
fn a_config_of_a_service_whose_ingress_is_elsewhere_is_copied() {
    let annotations = json!({BACKEND_CONFIG: r#"{"default":"own"}"#});
    let setup = web()
        .health_port()
        .backend_config("{timeoutSec: 40}")
        .and("v1", "Service", "api", "{ports: [{port: 80}]}")
        .add("Service/api.metadata", "annotations", annotations);
    let fix = printed_fix(setup);
    assert!(fix.contains("name: web-health-check") && !fix.contains("name: own"), "{fix}");
}

#[test]
fn a_config_of_a_port_whose_ingress_may_be_elsewhere_is_copied() {
    let setup = web().health_port().backend_config("{timeoutSec: 40}");
    let fix = printed_fix(setup.push("Service.spec", "ports", yaml("{name: admin, port: 81}")));
    assert!(fix.contains("name: web-health-check") && !fix.contains("name: own"), "{fix}");
}

#[test]
fn a_misplaced_config_is_not_spread_over_every_service() {
    let setup = web()
        .add(ON_INGRESS, BACKEND_CONFIG, r#"{"default":"own"}"#)
        .default_backend("api", "number: 80")
        .and("v1", "Service", "api", "{type: NodePort, ports: [{port: 80}]}");
    assert_eq!((check(&setup, &[]).code, printed_fix(setup)), (1, String::new()));
}

#[test]
fn a_misplaced_copy_of_one_services_config_is_not_given_to_another() {
    let value = r#"{"default":"api"}"#;
    let setup = web()
        .add(ON_INGRESS, BACKEND_CONFIG, value)
        .default_backend("api", "number: 80")
        .and("v1", "Service", "api", "{type: NodePort, ports: [{port: 80}]}")
        .add("Service/api.metadata", "annotations", json!({BACKEND_CONFIG: value}));
    let (code, found) = report(&setup, &["svc/web"]);
    assert_eq!((code, &found["backends"][0]["lb_check"]["path"]), (0, &json!("/ready")), "{found}");
    assert!(
        !check(&setup, &["--print-fix", "--warn=invalid-annotation"])
            .stdout
            .contains("kind: Service")
    );
}

#[test]
fn a_misplaced_config_is_kept_while_a_service_is_unseen() {
    let setup = web().add(ON_INGRESS, BACKEND_CONFIG, r#"{"default":"own"}"#);
    let setup = setup.default_backend("api", "number: 80");
    assert_eq!((check(&setup, &[]).code, printed_fix(setup)), (1, String::new()));
}

#[test]
fn a_malformed_annotation_keeps_each_ports_config() {
    let fix = |value| printed_fix(web().annotate("backend-config", value));
    let misspelt = fix(r#"{"port":{"http":"public","admin":"iap"}}"#);
    assert!(misspelt.contains(r#"{"ports":{"http":"public","admin":"iap"}}"#), "{misspelt}");
    for of_one_port in [r#"{"port":{"web":"iap"}}"#, r#"{"web":"iap"}"#] {
        assert!(fix(of_one_port).contains(r#"{"ports":{"web":"iap"}}"#), "{of_one_port}");
    }
    assert!(fix(r#"{"default":{"name":"iap"}}"#).contains(r#"{"default":"iap"}"#));
    assert_eq!(fix(r#"["public","iap"]"#), "");
    assert_eq!(fix(r#"{"ports":[{"80":"iap"}]}"#), "");
}

#[test]
fn a_pattern_becomes_a_prefix_only_if_it_takes_no_other_requests() {
    let with_path = |path: &str| {
        let first = "Ingress.spec.rules.0.http.paths.0";
        web().set(first, "path", path).set(first, "pathType", "ImplementationSpecific")
    };
    assert_eq!(check(with_path("/api/*"), &[]).code, 0);
    for path in ["/api*", "/api/(.*)", "/api(/|$)(.*)"] {
        assert!(printed_fix(with_path(path)).contains("path: /api\n"), "{path}");
    }
    for path in ["/*.png", "/*.*", "/a/*/b", "/a/*/*", "/v[0-9]/.*"] {
        let setup = with_path(path);
        assert_eq!((check(&setup, &[]).code, printed_fix(setup)), (1, String::new()), "{path}");
    }
    let contested = with_path("/api*").prefix("/api", "api");
    assert_eq!((check(&contested, &[]).code, printed_fix(contested)), (1, String::new()));
}

#[test]
fn settings_that_are_attached_to_nothing_are_named() {
    let config = |setup: Setup| setup.and("cloud.google.com/v1", "BackendConfig", "prod-own", "{}");
    for (manifests, name) in [
        (config(web().no_probe()), "BackendConfig shop/prod-own"),
        (
            config(web().annotate("backend-config", r#"{"default":"own"}"#)),
            "BackendConfig shop/prod-own",
        ),
        (
            web().policy("").set("HealthCheckPolicy.spec.targetRef", "name", "wbe"),
            "HealthCheckPolicy shop/own",
        ),
    ] {
        let (_, found) = report(manifests, &[]);
        assert!(
            found["backends"][0]["findings"][0]["message"].to_string().contains(name),
            "{found}"
        );
    }
}

#[test]
fn a_job_that_shares_the_labels_is_relabelled_and_the_server_is_not() {
    let spec = "{template: {metadata: {labels: {app: web}}, spec: {containers: [{name: a, image: certs}]}}}";
    let manifests = web().and("batch/v1", "Job", "make-certs", spec);
    let fix = check(&manifests, &["--print-fix"]).stdout;
    assert!(fix.contains("kind: Job") && !fix.contains("kind: Deployment"), "{fix}");
    check(with_fix(&manifests, &[]), &[]).success();
}

#[test]
fn another_clusters_check_is_not_compared() {
    let live = |name, path| json!({"kind": "compute#healthCheck", "name": name, "httpHealthCheck": {"requestPath": path}});
    let list = json!([live("k8s1-89abcdef-shop-web-80-0d441a47", "/"), live(CHECK_NAME, "/ready")]);
    let (_file, path) = file_with(&list.to_string());
    assert_eq!(check(web().reported("HEALTHY"), &["--health-check", &path]).code, 0);
    let (code, found) = report(web(), &["--health-check", &path]);
    assert!(code == 0 && found["notes"].to_string().contains("neither is compared"), "{found}");
}

#[test]
fn a_gateways_fix_follows_a_grpc_probe_and_a_host_header() {
    let fix = printed_fix(web().probe("grpc: {port: 8080, service: shop}").gateway());
    assert!(fix.contains("type: GRPC") && fix.contains("grpcServiceName: shop"), "{fix}");
    let with_host =
        web().add(HTTP_GET, "httpHeaders", yaml("[{name: Host, value: shop.example.com}]"));
    assert!(printed_fix(with_host.gateway()).contains("host: shop.example.com"));
}

#[test]
fn a_regional_gateway_needs_its_proxy_subnet_admitted() {
    let setup =
        web().network_policy("").gateway().set("Gateway.spec", "gatewayClassName", "gke-l7-rilb");
    assert!(check(setup, &["--format=json"]).stdout.contains("proxy-only subnet"));
}

#[test]
fn a_query_that_only_the_probe_sends_is_named_but_not_shown() {
    let setup =
        web().set(HTTP_GET, "path", "/ready?standby=hunter2").health_check("requestPath: /ready");
    let (_file, log) =
        file_with(&access_log(&[(KUBE_PROBE, "/ready", 200), (GOOGLE_HC, "/ready", 429)]));
    assert_eq!(findings(&report(&setup, &[]).1), ["info path-mismatch query"]);
    let (_, found) = report(&setup, &["--logs", &log]);
    assert_eq!(findings(&found), ["critical status-mismatch", "warning path-mismatch query"]);
    assert!(!found.to_string().contains("hunter2"));
}

#[test]
fn what_is_only_doubtful_is_info() {
    for (manifests, want) in [
        (
            web().probe("tcpSocket: {port: 8080}").reported("HEALTHY"),
            "info probe-not-adopted not-http",
        ),
        (web().http_policy("port: 8080, requestPath: /ready"), "info invalid-health-check"),
    ] {
        assert_eq!(findings(&report(manifests, &[]).1), [want]);
    }
}

#[test]
fn a_sign_of_failure_is_never_an_all_clear() {
    let with_pod = |condition: &str| {
        web().pod("web-0").add("Pod", "status", json!({"conditions": [yaml(condition)]}))
    };
    let gate = "{type: cloud.google.com/load-balancer-neg-ready, reason: LoadBalancerNegTimeout}";
    let event = yaml("{type: Warning, reason: Sync, involvedObject: {kind: Ingress, name: front}}");
    let default =
        json!({"k8s1-01234567-kube-system-default-http-backend-80-c1a8d914": "UNHEALTHY"});
    for manifests in [
        with_pod(gate),
        with_pod("{type: Ready, status: 'False'}"),
        with_pod("{type: Ready, status: Unknown}"),
        web().and("v1", "Event", "front.1", "{}").merge("Event", &event),
        web().add(ON_INGRESS, HEALTH, default.to_string()),
        web().reported("UNHEALTHY").without("Service"),
        web().reported("UNHEALTHY").without("Deployment"),
    ] {
        assert_eq!(check(&manifests, &["--ignore=no-pods"]).code, 3, "{manifests}");
    }
    assert_eq!(check(with_pod("{type: Ready, status: 'True'}"), &[]).code, 0);
}

#[test]
fn a_check_that_moves_to_another_port_is_let_through_there() {
    for rules in ["", "{ports: [{port: 8080}]}"] {
        let fixed = with_fix(web().health_port().network_policy(rules), &[]);
        assert_eq!(findings(&report(&fixed, &[]).1), [""; 0], "{fixed}");
    }
}

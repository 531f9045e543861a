//! A fix must work, and must leave the rest as it was.

use serde_json::json;

use crate::support::check::{check, report, with_fix};
use crate::support::scenarios::faulty;
use crate::support::setup::{
    BACKEND_CONFIG, CONTAINER, HTTP_GET, ON_SERVICE, PROBE, SERVICE_PORT, Setup, findings, web,
    web_file, yaml,
};
use crate::support::unwrapped;

#[test]
fn every_printed_fix_clears_its_findings() {
    for (manifests, _) in faulty() {
        // Google's status on the Ingress is from before the fix.
        let fixed = Setup::parse(&with_fix(&manifests, &[])).report_pending();
        let (code, report) = report(&fixed, &[]);
        assert_eq!(code, 0, "{:?} in\n{fixed}", findings(&report));
    }
}

#[test]
fn an_existing_config_keeps_its_settings_and_secrets_stay_out_of_the_report() {
    let spec = "{securityPolicy: {name: armor}, customRequestHeaders: {headers: ['X-Key: \
        hunter2']}}";
    let manifests = web().health_port().backend_config(spec);
    let fix = check(&manifests, &["--print-fix"]).stdout;
    assert!(
        fix.contains("name: armor") && fix.contains("hunter2") && !fix.contains("kind: Service"),
        "{fix}"
    );
    for flags in [&[][..], &["--format=json"]] {
        let report = check(manifests.as_in_cluster(), flags).stdout;
        assert!(
            report.contains("patch backendconfig own") && !report.contains("hunter2"),
            "{report}"
        );
        let report = check(&manifests, flags).stdout;
        assert!(report.contains("requestPath: /ready") && !report.contains("hunter2"), "{report}");
    }
}

#[test]
fn a_probes_query_is_never_shown_and_its_loss_is_told() {
    let manifests = web().health_port().set(HTTP_GET, "path", "/ready?token=hunter2");
    for flags in [&[][..], &["--format=json"], &["--print-fix"]] {
        let finished = check(&manifests, flags);
        let all = finished.stdout + &finished.stderr;
        assert!(all.contains("query is left out") && !all.contains("hunter2"), "{all}");
    }
}

#[test]
fn a_query_that_a_fix_keeps_is_printed_only_in_the_manifests() {
    for fields in ["path: '/ready?token=hunter2'", "requestPath: 'ready?token=hunter2'"] {
        let manifests = web().health_check(fields);
        for input in [manifests.as_in_cluster(), manifests.clone()] {
            for flags in [&[][..], &["--format=json"], &["--format=sarif"], &["--format=github"]] {
                let report = check(&input, flags).stdout;
                assert!(report.contains("--print-fix") && !report.contains("hunter2"), "{report}");
            }
        }
        let fix = check(&manifests, &["--print-fix"]);
        assert!(fix.stdout.contains(r#"requestPath: "/ready?token=hunter2""#), "{fix:?}");
        assert!(!fix.stderr.contains("hunter2"), "{fix:?}");
    }
}

#[test]
fn the_path_of_a_curl_probe_is_taken_unless_it_sends_a_login_or_a_header() {
    for (flag, is_taken) in
        [("--user-agent=x", true), ("--user=a:b", false), ("--user a:b", false), ("-HA:b", false)]
    {
        let probe = format!("exec: {{command: [sh, -c, 'curl {flag} http://localhost:8080/up']}}");
        let text = check(web().probe(&probe).reported("UNHEALTHY"), &[]).stdout;
        assert_eq!(text.contains("requestPath: /up"), is_taken, "{text}");
    }
}

#[test]
fn ports_that_share_a_config_get_a_copy_each() {
    let admin = "{name: admin, image: a, readinessProbe: {httpGet: {path: /admin, port: 9000}}}";
    let manifests = web()
        .undeclared_ports()
        .first_container(admin)
        .push("Service.spec", "ports", yaml("{name: admin, port: 9000}"))
        .default_backend("web", "name: admin")
        .backend_config("{iap: {enabled: true}}");
    let fix = check(&manifests, &["--print-fix"]).stdout;
    assert_eq!(fix.matches("iap:\n    enabled: true").count(), 2, "{fix}");
    assert!(fix.contains(
        r#"{"default":"own","ports":{"web":"web-80-health-check","admin":"web-9000-health-check"}}"#
    ));
    let (code, report) = report(with_fix(&manifests, &[]), &[]);
    let path = |index: usize| &report["backends"][index]["lb_check"]["path"];
    assert_eq!((code, path(0).as_str(), path(1).as_str()), (0, Some("/ready"), Some("/admin")));
}

#[test]
fn a_placeholder_that_is_left_in_is_a_finding() {
    let manifests = web().probe("tcpSocket: {port: 8080}");
    let printed = check(&manifests, &["--print-fix"]);
    assert!(printed.stderr.contains("Only you know that path"));
    let (_, report) = report(format!("{manifests}---\n{}", printed.stdout), &[]);
    assert_eq!(findings(&report), ["critical invalid-health-check"]);
}

#[test]
fn hostile_names_stay_text() {
    let manifests = web().health_port().named("w'$(id)\x1b[2J: b");
    assert!(!check(&manifests, &[]).stdout.contains('\x1b'));
    let report = check(manifests.as_in_cluster(), &[]).stdout;
    assert!(
        !report.contains('\x1b') && report.contains(r"service 'w'\''$(id)\u{1b}[2J: b' "),
        "{report}"
    );
    assert_eq!(check(with_fix(&manifests, &[]), &[]).code, 0);
}

#[test]
fn a_removal_is_a_command_since_apply_may_not_make_it() {
    let manifests = web().health_check("port: 80").as_in_cluster();
    let command =
        r#"patch backendconfig own --type=merge -p '{"spec":{"healthCheck":{"port":null}}}'"#;
    assert!(check(&manifests, &[]).stdout.contains(command));
    assert!(check(&manifests, &["--print-fix"]).stderr.contains(command));
}

#[test]
fn a_change_to_a_file_is_yaml_at_its_place() {
    let manifests = web().health_check("port: 80").target_port("http");
    let line_of = |text| manifests.text().lines().position(|line| line.contains(text)).unwrap() + 1;
    let report = unwrapped(&check(&manifests, &[]).stdout);
    for step in [
        format!(
            "In <stdin>:{}, set this in `spec.ports[0]` of Service shop/web: targetPort: 8080",
            line_of("targetPort")
        ),
        format!(
            "In <stdin>:{}, remove `spec.healthCheck.port` from BackendConfig",
            line_of("healthCheck")
        ),
    ] {
        assert!(report.contains(&step) && !report.contains("kubectl"), "no {step} in {report}");
    }
}

#[test]
fn a_change_to_helms_output_names_the_template() {
    let rendered = web_file().health_port().before(21, "# Source: shop/templates/service.yaml\n");
    let report = unwrapped(&check(rendered.text(), &[]).stdout);
    assert!(
        report.contains("In the template shop/templates/service.yaml, set this in Service"),
        "{report}"
    );
}

#[test]
fn a_printed_service_leaves_out_what_the_server_assigned() {
    let fix = |address: &str| {
        let assigned =
            json!({"clusterIP": address, "clusterIPs": [address], "ipFamilies": ["IPv4"]});
        let manifests = web().health_port().merge("Service.spec", &assigned);
        check(manifests.as_in_cluster(), &["--print-fix"]).stdout
    };
    let printed = fix("10.0.2.253");
    assert!(printed.contains("kind: Service"));
    assert!(!printed.contains("clusterIP") && !printed.contains("ipFamilies"), "{printed}");
    assert!(fix("None").contains("clusterIP: None"));
}

#[test]
fn every_form_of_the_report_has_the_whole_fix() {
    // Once the protocol is right, GKE copies a timeout that is longer than the probe's period.
    let manifests = web().tls_probe().add(PROBE, "timeoutSeconds", 15);
    for flags in [&[][..], &["--format=json"], &["--print-fix"]] {
        assert!(check(&manifests, flags).stdout.contains("checkIntervalSec: 15"), "{flags:?}");
    }
}

#[test]
fn a_fix_moves_the_check_that_exists_too() {
    let manifests = web().target_port(8081).backend_config("{timeoutSec: 40}").set(
        ON_SERVICE,
        BACKEND_CONFIG,
        r#"{"ports":{"8081":"own"}}"#,
    );
    assert!(check(&manifests, &["--print-fix"]).stdout.contains("requestPath: /ready"));
}

#[test]
fn a_port_that_gets_a_name_keeps_its_config() {
    let manifests = web()
        .tls_probe()
        .remove(SERVICE_PORT, "name")
        .health_check("requestPath: /ready")
        .set(ON_SERVICE, BACKEND_CONFIG, r#"{"default":"other","ports":{"":"own"}}"#);
    let fix = check(&manifests, &["--print-fix"]).stdout;
    assert!(fix.contains(r#"{"default":"other","ports":{"https":"own"}}"#), "{fix}");
}

#[test]
fn the_path_that_an_exec_probe_fetches_is_the_one_to_check() {
    let manifests = web().probe("exec: {command: [wget, -q, 'localhost:8080/up']}");
    assert!(check(manifests, &["--print-fix"]).stdout.contains("requestPath: /up"));
}

#[test]
fn a_routes_port_is_corrected_in_its_mirror_and_not_in_its_parent() {
    let mirror = "{type: RequestMirror, requestMirror: {backendRef: {name: web, port: 8080}}}";
    let rule = format!("filters: [{mirror}], backendRefs: [{{name: web, port: 8080, weight: 1}}]");
    let manifests = web()
        .gateway()
        .without("Gateway")
        .set("HTTPRoute.spec", "parentRefs", yaml("[{name: web, port: 8080}]"))
        .set("HTTPRoute.spec", "rules", yaml(&format!("[{{{rule}}}]")));
    let fix = unwrapped(&check(manifests, &["--print-fix", "--provider=gke"]).stdout);
    assert!(fix.contains("parentRefs: - name: web port: 8080 "), "{fix}");
    assert_eq!(fix.matches("port: 8080").count(), 1, "{fix}");
}

#[test]
fn a_named_port_is_not_left_beside_the_serving_port() {
    let fix = check(web().http_policy("portName: app"), &["--print-fix"]).stdout;
    assert!(fix.contains("USE_SERVING_PORT") && !fix.contains("portName: app"), "{fix}");
}

#[test]
fn each_duplicated_host_has_the_fix() {
    let paths = "http: {paths: [{path: /a, backend: {service: {name: web, port: {number: 80}}}}]}";
    let rule = |host: &str| format!("{{host: {host}, {paths}}}");
    let setup = web().rule(&rule("shop.example.com")).rule(&rule("b")).rule(&rule("b"));
    let printed = check(setup, &["--print-fix"]);
    assert!(printed.stdout.contains("kind: Ingress"), "{printed:?}");
    assert!(!printed.stderr.contains("no manifest fixes"), "{printed:?}");
}

#[test]
fn a_check_with_a_path_of_its_own_is_not_moved_to_a_probe_that_needs_a_header() {
    let probe = "httpGet: {path: /app-up, port: 8080, httpHeaders: [{name: Authorization, value: \
        x}]}";
    let printed =
        check(web().probe(probe).health_check("requestPath: /proxy-up"), &["--print-fix"]);
    assert_eq!((printed.code, printed.stdout.as_str()), (0, ""));
}

#[test]
fn a_plain_grpc_port_behind_tls_gets_h2c_with_its_grpc_check() {
    let grpc = web().gateway().probe("grpc: {port: 8080}").add(
        "Service.spec.ports.0",
        "appProtocol",
        "HTTP2",
    );
    let fix = check(grpc, &["--print-fix"]).stdout;
    assert!(fix.contains("appProtocol: kubernetes.io/h2c") && fix.contains("type: GRPC"), "{fix}");
}

#[test]
fn a_selector_is_not_narrowed_by_a_label_that_replicas_may_lack() {
    let pod = |name: &str, owner: &str, label: &str| {
        let owner = yaml(&format!("[{{kind: StatefulSet, name: {owner}, controller: true}}]"));
        let image = format!("example.com/{}:1", owner[0]["name"].as_str().unwrap());
        let pod = web().set(CONTAINER, "image", image).pod(name).only("Pod");
        let labels = yaml(&format!("{{app: web, {label}}}"));
        pod.set("Pod.metadata", "labels", labels).add("Pod.metadata", "ownerReferences", owner)
    };
    let (zone_a, zone_b) = ("topology.kubernetes.io/zone: a", "topology.kubernetes.io/zone: b");
    for (pods, key, is_used) in [
        (vec![("web", "tier: front"), ("web", "tier: front"), ("mail", "")], "tier", true),
        (vec![("web", "role: follower"), ("web", "role: leader"), ("mail", "")], "role", false),
        (vec![("web", zone_a), ("mail", zone_b)], "zone", false),
    ] {
        let mut manifests = web().without("Deployment");
        for (number, (owner, label)) in pods.into_iter().enumerate() {
            manifests = manifests.and_all(pod(&format!("{owner}-{number}"), owner, label));
        }
        let text = check(&manifests, &[]).stdout;
        assert!(text.contains("shared-selector"), "{text}");
        assert_eq!(text.contains(&format!("{key}=")), is_used, "{text}");
    }
}

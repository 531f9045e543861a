//! `--mode proxy`.

use std::io::Write;
use std::net::TcpListener;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{container, named, refusal};
use crate::support::agent::codes;
use crate::support::check::report;
use crate::support::http::{self, GOOGLE_HC, KUBE_PROBE};
use crate::support::injected::{WORKLOADS, inject, object, sidecar, start};
use crate::support::process::free_port;
use crate::support::scenarios::faulty;
use crate::support::setup::{CONTAINER_PORT, Setup, findings, web, web_file, yaml};
use crate::support::{fixture, wait_until};

const PROXY: &[&str] = &["--mode=proxy"];
const ADMIN_RULE: &str =
    "{http: {paths: [{path: /, backend: {service: {name: web, port: {number: 90}}}}]}}";

/// Each backend's check, and the findings.
fn prediction(manifests: impl AsRef<[u8]>) -> (Vec<Value>, Vec<String>) {
    let (_, report) = report(manifests, &[]);
    let backends = report["backends"].as_array().unwrap().iter();
    (backends.map(|one| one["lb_check"].clone()).collect(), findings(&report))
}

/// A second container, whose port is a backend too.
fn with_admin(probe: &str) -> Setup {
    with_unrouted_admin(probe).rule(ADMIN_RULE)
}

fn with_unrouted_admin(probe: &str) -> Setup {
    let admin = format!(
        "{{name: admin, image: a, ports: [{{name: admin, containerPort: 9000}}], {probe}}}"
    );
    named().first_container(&admin).push(
        "Service.spec",
        "ports",
        yaml("{name: admin, port: 90, targetPort: admin}"),
    )
}

#[test]
fn the_check_and_the_findings_stay_as_they_were() {
    let auth_wall = std::fs::read_to_string(fixture("cases/auth-wall/manifests.yaml")).unwrap();
    let with = |more: &str| named().probe(&format!("httpGet: {{path: /ready, port: app, {more}}}"));
    for (setup, want) in [
        (Setup::parse(&auth_wall), "/ping readiness-probe"),
        (named(), "/ready readiness-probe"),
        (with("httpHeaders: [{name: Host, value: shop.test}]"), "/ready readiness-probe"),
        (
            with("scheme: HTTPS").annotate("app-protocols", r#"{"web":"HTTPS"}"#),
            "/ready readiness-probe",
        ),
        (with("httpHeaders: [{name: A, value: b}]"), "/ default"),
        (with("host: 10.0.0.1"), "/ default"),
        (named().probe("grpc: {port: 8080}"), "/ default"),
        (named().probe("exec: {command: [ok]}"), "/ default"),
        (named().no_probe(), "/ default"),
        (named().health_port(), "/ default"),
        (named().health_check("requestPath: /lb"), "/lb backend-config"),
        (named().http_policy("requestPath: /ready"), "/ready health-check-policy"),
    ] {
        let output = inject(&setup, PROXY).success();
        assert!(sidecar(&object(&output, "Deployment")).is_some());
        let (before, after) = (prediction(&setup), prediction(&output));
        assert_eq!(before, after, "{output}");
        assert_eq!(["path", "origin"].map(|key| after.0[0][key].as_str().unwrap()).join(" "), want);
    }
}

fn with_named_target_ports(setup: Setup) -> Setup {
    let mut ports = setup.get("Service.spec.ports").clone();
    for port in ports.as_array_mut().unwrap().iter_mut().filter(|port| port["targetPort"] == 8080) {
        port["targetPort"] = "app".into();
    }
    setup.set("Service.spec", "ports", ports)
}

#[test]
fn the_check_stays_in_every_faulty_set_up_that_takes_the_proxy() {
    let mut compared = 0;
    for (setup, _) in faulty() {
        let manifests = with_named_target_ports(setup);
        let finished = inject(&manifests, PROXY);
        if finished.code == 0 {
            assert_eq!(
                prediction(&manifests).0,
                prediction(&finished.stdout).0,
                "{}",
                finished.stdout
            );
            compared += 1;
        } else {
            assert!(finished.stderr.contains("targetPort"), "{}\n{manifests}", finished.stderr);
        }
    }
    assert!(compared > faulty().len() / 2, "{compared}");
}

#[test]
fn two_probes_that_gke_copies_cannot_both_be_kept() {
    let setup = with_admin("readinessProbe: {httpGet: {path: /up, port: admin}}");
    assert!(refusal(&setup, PROXY).contains("would change the check that GKE derives for port 80"));
    let pinned = setup.health_check("requestPath: /ready, checkIntervalSec: 10, timeoutSec: 1");
    for kept in [pinned, with_admin("readinessProbe: {tcpSocket: {port: admin}}")] {
        assert_eq!(prediction(&kept).0, prediction(inject(&kept, PROXY).success()).0);
    }
}

#[test]
fn the_apps_own_probes_and_hooks_go_on_asking_it() {
    let deployment = object(&inject(WORKLOADS, PROXY).success(), "Deployment");
    let [app, proxy] = [0, 1].map(|at| &deployment["spec"]["template"]["spec"]["containers"][at]);
    assert_eq!(app["ports"], json!([{"name": "direct-8080", "containerPort": 8080}]));
    for handler in
        ["readinessProbe/httpGet", "livenessProbe/tcpSocket", "lifecycle/preStop/httpGet"]
    {
        assert_eq!(app.pointer(&format!("/{handler}/port")).unwrap(), "direct-8080");
    }
    let probe = json!({"httpGet": {"path": "/ready", "port": "http"}, "periodSeconds": 5});
    assert_eq!(proxy["readinessProbe"], probe);
    assert!(proxy["args"].as_array().unwrap().contains(&json!("--proxy-drain=59s")));
}

#[test]
fn a_numbered_target_port_is_refused_with_the_two_steps() {
    let unnamed = web_file().set(17, "ports: [{containerPort: 8080}]").text();
    insta::assert_snapshot!(refusal(&unnamed, PROXY));
    let followed = web().set(CONTAINER_PORT, "name", "http").target_port("http");
    assert_eq!(container(&followed, PROXY)["ports"][0]["name"], "http");

    assert!(refusal(web().without("Ingress"), PROXY).contains("targetPort: app"));
    assert!(
        refusal(named().without("Service"), PROXY).contains("must hold the workload's Service")
    );
    // No load balancer uses this one.
    let inner =
        named().and("v1", "Service", "inner", "{selector: {app: web}, ports: [{port: 8080}]}");
    assert_eq!(inject(inner, PROXY).code, 0);
}

#[test]
fn a_check_on_a_fixed_port_is_not_taken_for_a_silent_one() {
    let finished = inject(named().health_check("port: 8080"), PROXY);
    assert!(finished.stderr.contains("goes past the proxy unseen"), "{finished:?}");
    assert!(finished.stdout.contains("--ignore=lb-silent"));
    let on_nodes = web().instance_group().target_port("app");
    for seen in [named(), on_nodes.health_check("port: 30080")] {
        assert!(!inject(seen, PROXY).success().contains("--ignore"));
    }
}

#[test]
fn the_injected_proxy_dials_the_pods_address_and_outlives_the_app() {
    let (app_port, port) = (free_port(), free_port());
    let app = TcpListener::bind(("127.0.0.2", app_port)).unwrap();
    let listener = socket2::Socket::from(app.try_clone().unwrap());
    std::thread::spawn(move || {
        for mut stream in app.incoming().map_while(Result::ok) {
            let status =
                if http::read_request(&stream).0.starts_with("GET /ready ") { 200 } else { 403 };
            write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
                .unwrap();
        }
    });
    let setup = named().substitute(8080, app_port);
    let moves = [("=19401=", &*format!("=127.0.0.1:{port}="))];
    let mut agent = start(&container(&setup, PROXY), "web-0", &moves, &[]);
    assert_eq!(http::get_as(KUBE_PROBE, port, "/ready").status, 200);
    assert_eq!(http::get_as(GOOGLE_HC, port, "/").status, 403);
    wait_until("both findings", || {
        codes(&agent.wait_for_verdict("diverge")["findings"])
            == ["path-mismatch", "status-mismatch"]
    });

    agent.process.signal(Signal::TERM);
    wait_until("the signal to arrive", || agent.process.output().contains("until the app stops"));
    assert_eq!(http::get(port, "/ready").status, 200);
    listener.shutdown(std::net::Shutdown::Both).unwrap();
    assert!(agent.process.wait().success());
}

#[test]
fn a_guess_at_the_backends_is_told() {
    let warns = |setup: Setup| inject(setup, PROXY).stderr.contains("every Service is taken");
    assert_eq!((warns(named()), warns(named().without("Ingress"))), (false, true));
}

#[test]
fn an_ingress_of_another_class_tells_which_services_are_used() {
    let nginx = named().class("nginx");
    let setup =
        nginx.and("v1", "Service", "inner", "{selector: {app: web}, ports: [{port: 5432}]}");
    assert_eq!(container(&setup, PROXY)["ports"][0]["name"], "app");
}

#[test]
fn a_second_run_keeps_the_numbers_of_the_proxys_ports() {
    let unrouted = with_unrouted_admin("readinessProbe: {tcpSocket: {port: admin}}");
    let once = inject(unrouted, PROXY).success();
    let ports = container(&Setup::parse(&once).rule(ADMIN_RULE), PROXY)["ports"].take();
    assert_eq!(ports[0], json!({"name": "admin", "containerPort": 19402}));
    assert_eq!(ports[1], json!({"name": "app", "containerPort": 19401}));
}

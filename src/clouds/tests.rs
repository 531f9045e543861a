//! The whole check that each controller beyond GKE's two predicts, with its timing and its Host.

use super::{add_to, topology};
use crate::k8s::{Store, load};
use crate::lb::TargetMode;
use crate::model::check::{Check, CheckFields, Timing};
use crate::model::probers::Provider;

const READY: &str = "readinessProbe: {httpGet: {path: /ready, port: 8080}}";
const DECLARED: &str = "ports: [{containerPort: 8080}]";
const WEB: &str = "name: web, port: 80, targetPort: 8080, nodePort: 30080";
const BACKEND: &str = "{service: {name: web, port: {number: 80}}}";

fn service(annotations: &str, spec: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Service, metadata: {{name: web, annotations: {{{annotations}}}}}, \
         spec: {{selector: {{app: web}}, {spec}}}}}"
    )
}

fn ingress(class: &str, annotations: &str, spec: &str) -> String {
    format!(
        "{{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {{name: web, annotations: \
         {{kubernetes.io/ingress.class: {class}, {annotations}}}}}, spec: {{{spec}}}}}"
    )
}

fn pod(container: &str) -> String {
    format!(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: web, labels: {{app: web}}}}, \
         spec: {{containers: [{{name: app, {container}}}]}}}}"
    )
}

/// `ALB/` and its like stand for prefixes.
fn store_of(provider: Option<Provider>, objects: &[String]) -> Store {
    let text = objects
        .join("\n---\n")
        .replace("ALB/", "alb.ingress.kubernetes.io/")
        .replace("NLB/", "service.beta.kubernetes.io/aws-load-balancer-")
        .replace("AZURE/", "service.beta.kubernetes.io/")
        .replace("AGIC/", "appgw.ingress.kubernetes.io/");
    let input = load("test", text.as_bytes(), None);
    assert_eq!(input.errors, []);
    let mut store = Store::default();
    store.provider = provider;
    for object in input.objects {
        add_to(&mut store, object).unwrap();
    }
    store
}

/// The first backend's check, as "HTTP / pod:8080 15/5 200-200".
fn predicted(provider: Option<Provider>, objects: &[String]) -> String {
    let store = store_of(provider, objects);
    let topology = topology(&store, None);
    let modelled = topology.model();
    let prediction = modelled[0].1.model.as_ref().unwrap().prediction();
    if !prediction.is_created {
        return "none".to_owned();
    }
    let Check { protocol, path, port, host, timing, accepted_statuses, .. } = &prediction.check;
    let place = match prediction.mode {
        TargetMode::Pods => format!("pod:{}", prediction.checked_port().unwrap()),
        _ => format!("node:{}", port.or(prediction.target.port.node_port).unwrap()),
    };
    let timing = format!("{}/{}", timing.interval_seconds, timing.timeout_seconds);
    let Some(path) = path else { return format!("{protocol} {place} {timing}") };
    let host = host.as_deref().unwrap_or_default();
    format!("{protocol} {host}{path} {place} {timing} {accepted_statuses:?}")
}

#[test]
fn an_alb_takes_its_check_from_the_ingress_and_then_the_service() {
    let alb = |on_ingress: &str, on_service: &str, spec: &str| {
        let ingress = ingress("alb", on_ingress, &format!("defaultBackend: {BACKEND}"));
        predicted(None, &[ingress, service(on_service, spec), pod(&format!("{DECLARED}, {READY}"))])
    };
    let plain = &format!("ports: [{{{WEB}}}]");
    let node_port = &format!("type: NodePort, {plain}");
    let with_admin =
        |target| format!("ports: [{{{WEB}}}, {{name: admin, port: 81, targetPort: {target}}}]");
    let ip = "ALB/target-type: ip";

    assert_eq!(alb(ip, "", plain), "HTTP / pod:8080 15/5 [200..=200]");
    assert_eq!(alb("", "", plain), "none");
    assert_eq!(
        alb(
            &format!("{ip}, ALB/healthcheck-path: /a, ALB/success-codes: 200-399"),
            "ALB/healthcheck-path: /b",
            plain
        ),
        "HTTP /b pod:8080 15/5 [200..=399]"
    );
    assert_eq!(
        alb("ALB/healthcheck-port: '8080'", "", node_port),
        "HTTP / node:8080 15/5 [200..=200]"
    );
    assert_eq!(
        alb("ALB/healthcheck-port: web", "", node_port),
        "HTTP / node:30080 15/5 [200..=200]"
    );
    assert_eq!(alb(ip, "ALB/healthcheck-port: admin", &with_admin("metrics")), "none");
    assert_eq!(
        alb(ip, "ALB/healthcheck-port: admin", &with_admin("9090")),
        "HTTP / pod:9090 15/5 [200..=200]"
    );
}

#[test]
fn an_nlb_connects_unless_it_asks_kube_proxy() {
    let nlb = |annotations, spec| {
        let spec = format!(
            "type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb, ports: [{{{WEB}}}], {spec}"
        );
        predicted(None, &[service(annotations, &spec)])
    };
    assert_eq!(
        nlb("NLB/nlb-target-type: ip, NLB/healthcheck-path: /ready", ""),
        "TCP pod:8080 10/10"
    );
    assert_eq!(
        nlb("", "externalTrafficPolicy: Local, healthCheckNodePort: 32000"),
        "HTTP /healthz node:32000 10/6 [200..=399]"
    );
}

#[test]
fn azure_probes_over_http_only_if_told_or_by_app_protocol() {
    let azure = |annotations, port| {
        let status = "name: status, port: 15021, nodePort: 31021";
        let spec = format!("type: LoadBalancer, ports: [{{{WEB}, {port}}}, {{{status}}}]");
        predicted(Some(Provider::Azure), &[service(annotations, &spec)])
    };
    assert_eq!(azure("", "appProtocol: http"), "HTTP / node:30080 5/5 [200..=200]");
    assert_eq!(
        azure("AZURE/azure-load-balancer-health-probe-request-path: /ready", ""),
        "TCP node:30080 5/5"
    );
    assert_eq!(
        azure(
            "AZURE/port_80_health-probe_port: status, AZURE/port_80_health-probe_request-path: /ready",
            "appProtocol: http"
        ),
        "HTTP /ready node:31021 5/5 [200..=200]"
    );
}

#[test]
fn application_gateway_takes_the_rule_and_then_a_probe() {
    let gateway = |annotations, spec: &str, container: &str| {
        let ingress = ingress("azure/application-gateway", annotations, spec);
        predicted(None, &[ingress, service("", &format!("ports: [{{{WEB}}}]")), pod(container)])
    };
    let rule = |host, path| {
        format!("rules: [{{{host} http: {{paths: [{{path: '{path}', backend: {BACKEND}}}]}}}}]")
    };
    let live = "readinessProbe: {exec: {command: [ok]}}, livenessProbe: {httpGet: {path: /live, port: 9000}}";

    assert_eq!(
        gateway("", &rule("host: shop.example,", "/api/*"), READY),
        "HTTP shop.example/api/ pod:8080 30/30 [200..=399]"
    );
    assert_eq!(
        gateway("", &rule("", "/"), &format!("{DECLARED}, {live}")),
        "HTTP localhost/live pod:9000 10/1 [200..=399]"
    );
    assert_eq!(
        gateway(
            "AGIC/health-probe-path: /ready",
            &format!("defaultBackend: {BACKEND}"),
            &format!("{DECLARED}, {READY}")
        ),
        "HTTP localhost/ pod:8080 30/30 [200..=399]"
    );
}

#[test]
fn a_gke_load_balancer_checks_only_nodes() {
    let gke = |spec| {
        let spec = format!("type: LoadBalancer, ports: [{{{WEB}}}], {spec}");
        predicted(Some(Provider::Gke), &[service("", &spec)])
    };
    assert_eq!(gke(""), "HTTP /healthz node:10256 8/1 [200..=200]");
    assert_eq!(
        gke("externalTrafficPolicy: Local, healthCheckNodePort: 32000"),
        "HTTP /healthz node:32000 3/1 [200..=200]"
    );
}

#[test]
fn the_command_for_a_standalone_neg_makes_the_whole_change() {
    let exposed = r#"cloud.google.com/neg: '{"exposed_ports": {"80": {}}}'"#;
    let store = store_of(None, &[service(exposed, &format!("ports: [{{{WEB}}}]"))]);
    let topology = topology(&store, None);
    let change = CheckFields {
        host: Some("shop.example.com".to_owned()),
        ..CheckFields::of_timing(Timing { interval_seconds: 10, timeout_seconds: 7 })
    };
    let fix = topology.model()[0].1.model.as_ref().unwrap().set_check(&change);
    let want = "gcloud compute health-checks update http CHECK --host=shop.example.com \
                --check-interval=10s --timeout=7s";
    assert!(format!("{:?}", fix.steps).contains(want), "{fix:?}");
}

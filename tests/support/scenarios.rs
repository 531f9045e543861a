//! Set-ups that are wrong, with exactly what each must give. Two suites apply their fixes.

use serde_json::json;

use super::setup::{
    BACKEND, BACKEND_CONFIG, CONTAINER, CONTAINER_PORT, INGRESS_PATH, NEG, ON_INGRESS, ON_SERVICE,
    POD, POD_LABELS, PROBE, ROUTE_RULE, SERVICE_PORT, Setup, web, yaml,
};

/// A set-up, and its findings, sorted and separated by commas.
pub type Scenario = (Setup, &'static str);

pub fn faulty() -> Vec<Scenario> {
    [probes(), protocols(), settings(), policies(), services(), ingresses(), reach(), names()]
        .concat()
}

fn probes() -> Vec<Scenario> {
    let with = |more: &str| web().probe(&format!("httpGet: {{path: /ready, port: 8080, {more}}}"));
    let sidecar = web()
        .add(CONTAINER, "restartPolicy", "Always")
        .rename(POD, "containers", "initContainers")
        .add(POD, "containers", yaml("[{name: main, image: main}]"));
    vec![
        (web().probe("tcpSocket: {port: 8080}"), "warning probe-not-adopted not-http"),
        (web().health_port().probe("grpc: {port: 9000}"), "warning probe-not-adopted not-http"),
        (with("host: 127.0.0.1"), "warning probe-not-adopted has-host"),
        (
            with("httpHeaders: [{name: User-Agent, value: x}]"),
            "warning probe-not-adopted has-headers",
        ),
        (
            with("httpHeaders: [{name: X-Trace, value: x}]"),
            "info probe-only-header, warning probe-not-adopted has-headers",
        ),
        (web().add("Deployment.spec", "replicas", 0), "warning probe-not-adopted no-replicas"),
        (
            web()
                .prepend("Service.spec", "ports", yaml("{name: quic, port: 80, protocol: UDP}"))
                .backend_port("name: web"),
            "warning probe-not-adopted other-port",
        ),
        (web().health_check("requestPath: ''"), "warning path-mismatch"),
        (web().undeclared_ports(), "warning probe-not-adopted port-undeclared"),
        (web().health_port(), "warning probe-not-adopted other-port"),
        (web().health_port().instance_group(), "warning probe-not-adopted other-port"),
        (
            web().health_port().backend_config("{timeoutSec: 40}"),
            "warning probe-not-adopted other-port",
        ),
        (sidecar, "warning probe-not-adopted native-sidecar"),
        (
            web().add(POD_LABELS, "sidecar.istio.io/inject", "true"),
            "warning probe-not-adopted mesh-rewrite",
        ),
        (web().no_probe().reported("UNHEALTHY"), "warning no-readiness-probe"),
        (web().health_check("requestPath: /other"), "warning path-mismatch"),
        (web().health_check("requestPath: /ready/"), "warning path-mismatch"),
    ]
}

fn protocols() -> Vec<Scenario> {
    let on_443 = || web().set(CONTAINER, "ports", yaml("[{containerPort: 443}]")).target_port(443);
    // That GKE does not copy a probe of another scheme is the same fault.
    let mismatch = "critical protocol-mismatch";
    vec![
        (web().tls_probe(), mismatch),
        (web().tls_probe().remove(SERVICE_PORT, "name"), mismatch),
        (web().annotate("app-protocols", r#"{"web":"HTTP2"}"#), mismatch),
        (web().health_check("type: HTTPS"), mismatch),
        (
            web().health_port().substitute(8080, 8443),
            "warning probe-not-adopted other-port, warning protocol-mismatch likely",
        ),
        (web().tls_probe().add(PROBE, "timeoutSeconds", 15), mismatch),
        (
            web().no_probe().set(SERVICE_PORT, "name", "grpc"),
            "info no-readiness-probe, warning protocol-mismatch grpc",
        ),
        (
            web().no_probe().set(SERVICE_PORT, "name", "grpc-api").gateway(),
            "info no-readiness-probe, warning protocol-mismatch grpc",
        ),
        (
            web().tls_probe().health_check("type: HTTPS, requestPath: /ready"),
            "critical protocol-mismatch traffic",
        ),
        (on_443().no_probe(), "info no-readiness-probe, warning protocol-mismatch likely"),
        (on_443().probe("httpGet: {path: /ready, port: 443}"), "warning protocol-mismatch likely"),
        (
            web().no_probe().set(CONTAINER_PORT, "name", "https"),
            "info no-readiness-probe, warning protocol-mismatch likely",
        ),
        (
            web().tls_probe().annotate("app-protocols", r#"{"80":"HTTP2"}"#),
            "critical invalid-annotation port-not-named, critical protocol-mismatch",
        ),
    ]
}

fn settings() -> Vec<Scenario> {
    let (timing, invalid, port) = (
        "critical timeout-exceeds-interval",
        "critical invalid-health-check",
        "critical wrong-check-port",
    );
    vec![
        (web().add(PROBE, "timeoutSeconds", 11), timing),
        (web().health_check("checkIntervalSec: 5, timeoutSec: 6"), timing),
        (web().health_check("timeoutSec: 11"), timing),
        (web().undeclared_ports().health_check("requestPath: /ready, checkIntervalSec: 5"), timing),
        (
            web()
                .undeclared_ports()
                .instance_group()
                .health_check("requestPath: /ready, checkIntervalSec: 30"),
            timing,
        ),
        (web().health_check("type: http"), invalid),
        (web().health_check("type: TCP"), invalid),
        (web().health_check("path: /ready"), invalid),
        (web().health_check("host: shop.example.com"), invalid),
        (web().health_check("requestPath: ready"), invalid),
        (web().health_check("port: '8080'"), invalid),
        (web().health_check("port: app"), invalid),
        (web().health_check("checkIntervalSec: 0"), invalid),
        (web().backend_config("{healthcheck: {requestPath: /ready}}"), invalid),
        (web().backend_config("{requestPath: /ready}"), invalid),
        (web().health_check("requestPath: ready, timeoutSec: 30"), invalid),
        (
            web().health_check("timeoutSec: 30, typo: 1"),
            "critical invalid-health-check, critical timeout-exceeds-interval",
        ),
        (web().health_check("unhealthyThreshold: 12"), "warning invalid-health-check"),
        (web().backend_config("{sessionAffinity: {affinityType: ClientIP}}"), invalid),
        (web().backend_config("{sessionAffinity: {affinityCookieTtlSec: 604800}}"), invalid),
        (web().backend_config("{logging: {enable: true, sampleRate: 100}}"), invalid),
        (web().backend_config("{iap: {enabled: true}, cdn: {enabled: true}}"), invalid),
        (
            web().health_port().health_check("requestPath: /ready"),
            "warning wrong-check-port other-port",
        ),
        (web().health_check("port: 80"), port),
        (web().instance_group().health_check("port: 8080"), port),
        (web().health_check("port: 9999"), "warning wrong-check-port"),
        (
            web().health_port().health_check("requestPath: /ready").reported("UNHEALTHY"),
            "critical wrong-check-port other-port",
        ),
    ]
}

fn policies() -> Vec<Scenario> {
    let invalid = "critical invalid-health-check";
    let ready = "config: {type: HTTP, httpHealthCheck: {portSpecification: USE_SERVING_PORT, requestPath: /ready}}";
    vec![
        (web().gateway(), "warning gateway-default-check"),
        (web().gateway().without("Gateway").substitute("edge", "gke-edge"), "warning gateway-default-check"),
        (web().health_port().gateway(), "warning gateway-default-check"),
        (
            web().probe("grpc: {port: 8080, service: web}").gateway(),
            "warning gateway-default-check, warning protocol-mismatch grpc",
        ),
        (web().health_check("requestPath: /ready").gateway(), "warning gateway-default-check"),
        (web().tls_probe().gateway(), "critical protocol-mismatch, warning gateway-default-check"),
        (web().tls_probe().policy(ready), "critical protocol-mismatch"),
        (web().policy("checkIntervalSec: 15"), "warning path-mismatch"),
        (
            web().http_policy("portSpecification: USE_SERVING_PORT, requestPath: /live"),
            "warning path-mismatch",
        ),
        (web().policy(&format!("timeoutSec: 10, {ready}")), "critical timeout-exceeds-interval"),
        (
            web().http_policy("portSpecification: USE_FIXED_PORT, port: 80, requestPath: /ready"),
            "critical wrong-check-port",
        ),
        (web().http_policy("portSpecification: USE_FIXED_PORT, requestPath: /ready"), invalid),
        (web().http_policy("portSpecification: USE_SERVING_PORT, path: /ready"), invalid),
        (web().policy(&format!("healthyThreshold: 11, {ready}")), invalid),
        (web().policy(ready).remove("HealthCheckPolicy.spec.targetRef", "group"), invalid),
        (
            web().policy("config: {type: HTTP, httpsHealthCheck: {port: 8080, portName: app, requestPath: /ready}}"),
            invalid,
        ),
        (
            web().policy(ready).set(ROUTE_RULE, "backendRefs", yaml("[{name: web, port: 8080}]")),
            "critical invalid-ingress no-such-port",
        ),
    ]
}

fn services() -> Vec<Scenario> {
    let (malformed, ignored) =
        ("critical invalid-annotation malformed", "critical invalid-annotation ignored");
    let configured = || web().health_check("requestPath: /ready");
    let config = |text: &str| configured().set(ON_SERVICE, BACKEND_CONFIG, text);
    let neg = |text: &str| web().set(ON_SERVICE, NEG, text);
    vec![
        (config("own"), malformed),
        (config("{'default':'own'}"), malformed),
        (config(r#"{"default":"own""#), malformed),
        (config(r#"{"web":"own"}"#), malformed),
        (configured().set(ON_SERVICE, BACKEND_CONFIG, yaml("{default: own}")), malformed),
        (config(r#"{"ports":{"8080":"own"}}"#), ignored),
        (
            configured().rename(ON_SERVICE, BACKEND_CONFIG, "cloud.google.com/backendconfig"),
            ignored,
        ),
        (web().annotate("app-protocols", r#"{"web":"http"}"#), malformed),
        (neg(r#"{"ingress": "true"}"#), malformed),
        (neg(r#"{"exposed_ports": {"80": {}}}"#), "critical wrong-service-type"),
        (web().no_neg().class("gce-internal"), "critical invalid-annotation neg-required"),
        (web().target_port("http"), "critical wrong-check-port target-port"),
        (
            web().set("Service.spec", "ports", yaml("[{port: 80}]")),
            "warning wrong-check-port target-port",
        ),
        (neg(r#"{"ingress": true, "exposed_ports": [80]}"#), malformed),
        (
            web()
                .instance_group()
                .remove(SERVICE_PORT, "nodePort")
                .service_type("LoadBalancer")
                .add("Service.spec", "allocateLoadBalancerNodePorts", false),
            "critical wrong-service-type",
        ),
        (web().twin("admin", "example.com/admin:1"), "warning shared-selector"),
        (
            web().twin("worker", "example.com/web:1").add(POD_LABELS, "role", "web").set(
                CONTAINER,
                "image",
                "example.com/site:1",
            ),
            "warning shared-selector",
        ),
    ]
}

fn ingresses() -> Vec<Scenario> {
    let frontend_config = "networking.gke.io/v1beta1.FrontendConfig";
    let first_rule = "Ingress.spec.rules.0";
    let http_apart = json!({"http": web().get(first_rule)["http"]});
    let paths = "http: {paths: [{path: /a, pathType: Prefix, backend: {service: {name: web, port: {name: web}}}}]}";
    vec![
        (
            web().no_class().add("Ingress.spec", "ingressClassName", "gce"),
            "critical ignored-ingress",
        ),
        (web().class("GCE"), "critical ignored-ingress"),
        (web().class("gce-intenral"), "critical ignored-ingress"),
        (
            web().set(INGRESS_PATH, "path", "/*"),
            "critical invalid-ingress wildcard-path, info invalid-ingress stopped",
        ),
        (web().backend_port("number: 8080"), "critical invalid-ingress no-such-port"),
        (web().backend_port("name: http"), "critical invalid-ingress no-such-port"),
        (
            web().rule(&format!("{{host: shop.example.com, {paths}}}")),
            "critical invalid-ingress duplicate-host",
        ),
        (
            web().remove(first_rule, "http").push("Ingress.spec", "rules", http_apart),
            "critical invalid-ingress rule-without-http",
        ),
        (web().rule("host: other.example.com"), "critical invalid-ingress rule-without-http"),
        (
            web().add(ON_INGRESS, frontend_config, "tls").class("gce-internal"),
            "critical invalid-ingress internal-frontend-config",
        ),
        (
            web().add(ON_INGRESS, BACKEND_CONFIG, r#"{"default":"own"}"#).and(
                "cloud.google.com/v1",
                "BackendConfig",
                "own",
                "{}",
            ),
            "critical invalid-annotation on-ingress",
        ),
    ]
}

fn names() -> Vec<Scenario> {
    let config = |name: &str| {
        web().health_check("requestPath: /ready").set("BackendConfig.metadata", "name", name)
    };
    vec![
        (config("prod-own"), "warning missing-backend-config like-name"),
        (config("onw"), "warning missing-backend-config like-name"),
        (web().set(BACKEND, "name", "wbe"), "warning missing-service like-name"),
        (
            web().http_policy("portSpecification: USE_SERVING_PORT, requestPath: /ready").set(
                "HealthCheckPolicy.spec.targetRef",
                "name",
                "wbe",
            ),
            "warning missing-service like-name",
        ),
        (web().set("Service.spec", "selector", yaml("{app: wbe}")), "warning no-pods one-label"),
    ]
}

fn reach() -> Vec<Scenario> {
    let blocks = "warning network-policy-blocks";
    let google = "from: [{ipBlock: {cidr: 35.191.0.0/16}}, {ipBlock: {cidr: 130.211.0.0/22}}]";
    let local = || web().instance_group().add("Service.spec", "externalTrafficPolicy", "Local");
    vec![
        (web().network_policy(""), blocks),
        (web().network_policy("{from: [{namespaceSelector: {}}]}"), blocks),
        (web().network_policy(&format!("{{{google}, ports: [{{port: 80}}]}}")), blocks),
        (
            web().network_policy("{from: [{ipBlock: {cidr: 0.0.0.0/0, except: [35.191.0.0/17]}}]}"),
            blocks,
        ),
        (web().instance_group().network_policy(&format!("{{{google}}}")), blocks),
        (web().instance_group().network_policy(""), blocks),
        (local(), "warning local-traffic-policy"),
        (local().service_type("LoadBalancer"), "warning local-traffic-policy"),
    ]
}

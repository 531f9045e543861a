//! Set-ups that are wrong, with exactly what each must give. Both suites apply their fixes.

use super::setup::{CLASS, NEG, PORTS, PROBE, SERVICE_PORT, Setup, web};

/// A set-up, and its findings, sorted and separated by commas.
pub type Scenario = (Setup, &'static str);

pub fn faulty() -> Vec<Scenario> {
    [probes(), protocols(), settings(), policies(), services(), ingresses(), reach(), names()]
        .concat()
}

fn probes() -> Vec<Scenario> {
    let with = |more: &str| web().probe(&format!("httpGet: {{path: /ready, port: 8080, {more}}}"));
    let sidecar = web()
        .with(
            "      containers:",
            "      containers: [{name: main, image: main}]\n      initContainers:",
        )
        .add(PORTS, "restartPolicy: Always");
    vec![
        (web().probe("tcpSocket: {port: 8080}"), "warning probe-not-adopted not-http"),
        (web().probe("grpc: {port: 8080}"), "warning probe-not-adopted not-http"),
        (with("host: 127.0.0.1"), "warning probe-not-adopted has-host"),
        (
            with("httpHeaders: [{name: User-Agent, value: x}]"),
            "warning probe-not-adopted has-headers",
        ),
        (
            with("httpHeaders: [{name: X-Trace, value: x}]"),
            "info probe-only-header, warning probe-not-adopted has-headers",
        ),
        (
            web().with("spec:\n  selector:", "spec:\n  replicas: 0\n  selector:"),
            "warning probe-not-adopted no-replicas",
        ),
        (
            web()
                .with(
                    "    - {name: web, port: 80",
                    "    - {name: quic, port: 80, protocol: UDP}\n    - {name: web, port: 80",
                )
                .with("number: 80", "name: web"),
            "warning probe-not-adopted other-port",
        ),
        (web().health_check("requestPath: ''"), "warning path-mismatch"),
        (web().with(PORTS, ""), "warning probe-not-adopted port-undeclared"),
        (web().health_port(), "warning probe-not-adopted other-port"),
        (web().health_port().instance_group(), "warning probe-not-adopted other-port"),
        (
            web().health_port().backend_config("{timeoutSec: 40}"),
            "warning probe-not-adopted other-port",
        ),
        (sidecar, "warning probe-not-adopted native-sidecar"),
        (
            web().with("labels: {app: web", "labels: {app: web, sidecar.istio.io/inject: 'true'"),
            "warning probe-not-adopted mesh-rewrite",
        ),
        (web().no_probe().reported("UNHEALTHY"), "warning no-readiness-probe"),
        (web().health_check("requestPath: /other"), "warning path-mismatch"),
        (web().health_check("requestPath: /ready/"), "warning path-mismatch"),
    ]
}

fn protocols() -> Vec<Scenario> {
    let on_443 = || {
        web()
            .with(PORTS, "ports: [{containerPort: 443}]")
            .with("targetPort: 8080", "targetPort: 443")
    };
    let both = "critical protocol-mismatch, warning probe-not-adopted scheme";
    vec![
        (web().tls_probe(), both),
        (web().tls_probe().with("name: web, port: 80", "port: 80"), both),
        (web().annotate("app-protocols", r#"{"web":"HTTP2"}"#), both),
        (web().health_check("type: HTTPS"), "critical protocol-mismatch"),
        (
            Setup(web().health_port().0.replace("8080", "8443")),
            "warning probe-not-adopted other-port, warning protocol-mismatch likely",
        ),
        (web().tls_probe().add("httpGet", "timeoutSeconds: 15"), both),
        (
            web().no_probe().with("name: web, port: 80", "name: grpc, port: 80"),
            "info no-readiness-probe, warning protocol-mismatch grpc",
        ),
        (
            web().no_probe().with("name: web, port: 80", "name: grpc-api, port: 80").gateway(),
            "info no-readiness-probe, warning protocol-mismatch grpc",
        ),
        (
            web().tls_probe().health_check("type: HTTPS, requestPath: /ready"),
            "critical protocol-mismatch traffic",
        ),
        (on_443().no_probe(), "info no-readiness-probe, warning protocol-mismatch likely"),
        (on_443().probe("httpGet: {path: /ready, port: 443}"), "warning protocol-mismatch likely"),
        (
            web().no_probe().with("name: app, c", "name: https, c"),
            "info no-readiness-probe, warning protocol-mismatch likely",
        ),
        (
            web().tls_probe().annotate("app-protocols", r#"{"80":"HTTP2"}"#),
            "critical invalid-annotation port-not-named, critical protocol-mismatch, warning probe-not-adopted scheme",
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
        (web().add(PROBE, "timeoutSeconds: 11"), timing),
        (web().health_check("checkIntervalSec: 5, timeoutSec: 6"), timing),
        (web().health_check("timeoutSec: 11"), timing),
        (web().with(PORTS, "").health_check("requestPath: /ready, checkIntervalSec: 5"), timing),
        (
            web()
                .with(PORTS, "")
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
        (web().gateway().without("Gateway"), "warning gateway-default-check"),
        (web().health_port().gateway(), "warning gateway-default-check"),
        (
            web().probe("grpc: {port: 8080, service: web}").gateway(),
            "warning gateway-default-check",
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
        (web().policy(ready).with("group: '', ", ""), invalid),
        (
            web().policy("config: {type: HTTP, httpsHealthCheck: {port: 8080, portName: app, requestPath: /ready}}"),
            "critical invalid-health-check, critical invalid-health-check",
        ),
        (
            web().policy(ready).with("name: web, port: 80}", "name: web, port: 8080}"),
            "critical invalid-ingress no-such-port",
        ),
    ]
}

fn services() -> Vec<Scenario> {
    let (malformed, ignored) =
        ("critical invalid-annotation malformed", "critical invalid-annotation ignored");
    let config =
        |text| web().health_check("requestPath: /ready").with(r#"'{"default":"own"}'"#, text);
    vec![
        (config("own"), malformed),
        (config(r#""{'default':'own'}""#), malformed),
        (config(r#"'{"default":"own"'"#), malformed),
        (config(r#"'{"web":"own"}'"#), malformed),
        (config("{default: own}"), malformed),
        (config(r#"'{"ports":{"8080":"own"}}'"#), ignored),
        (
            web().health_check("requestPath: /ready").with("backend-config", "backendconfig"),
            ignored,
        ),
        (web().annotate("app-protocols", r#"{"web":"http"}"#), malformed),
        (web().with(r#""ingress": true"#, r#""ingress": "true""#), malformed),
        (
            web().with(r#""ingress": true"#, r#""exposed_ports": {"80": {}}"#),
            "critical wrong-service-type",
        ),
        (
            web().with(NEG, "a: b").with("class: gce", "class: gce-internal"),
            "critical invalid-annotation neg-required",
        ),
        (
            web().with("targetPort: 8080", "targetPort: http"),
            "critical wrong-check-port target-port, warning probe-not-adopted other-port",
        ),
        (
            web().with(SERVICE_PORT, "{port: 80}"),
            "warning probe-not-adopted other-port, warning wrong-check-port target-port",
        ),
        (web().with("true}", r#"true, "exposed_ports": [80]}"#), malformed),
        (
            web()
                .instance_group()
                .with(", nodePort: 30080", "")
                .with("NodePort", "LoadBalancer\n  allocateLoadBalancerNodePorts: false"),
            "critical wrong-service-type",
        ),
        (web().twin("admin", "example.com/admin:1"), "warning shared-selector"),
        (
            web()
                .twin("worker", "example.com/web:1")
                .with("labels: {app: web", "labels: {app: web, role: web")
                .with("image: example.com/web:1", "image: example.com/site:1"),
            "warning shared-selector",
        ),
    ]
}

fn ingresses() -> Vec<Scenario> {
    let frontend_config = "networking.gke.io/v1beta1.FrontendConfig: tls";
    let paths = "http: {paths: [{path: /a, pathType: Prefix, backend: {service: {name: web, port: {name: web}}}}]}";
    vec![
        (
            web().with(CLASS, "a: b").with("  rules:", "  ingressClassName: gce\n  rules:"),
            "critical ignored-ingress",
        ),
        (web().with("class: gce", "class: GCE"), "critical ignored-ingress"),
        (web().with("class: gce", "class: gce-intenral"), "critical ignored-ingress"),
        (
            web().with("- path: /", "- path: /*"),
            "critical invalid-ingress wildcard-path, info invalid-ingress stopped",
        ),
        (web().with("number: 80", "number: 8080"), "critical invalid-ingress no-such-port"),
        (web().with("number: 80", "name: http"), "critical invalid-ingress no-such-port"),
        (
            web().rule(&format!("{{host: shop.example.com, {paths}}}")),
            "critical invalid-ingress duplicate-host",
        ),
        (web().with("      http:", "    - http:"), "critical invalid-ingress rule-without-http"),
        (web().rule("host: other.example.com"), "critical invalid-ingress rule-without-http"),
        (
            web().add(CLASS, frontend_config).with("class: gce", "class: gce-internal"),
            "critical invalid-ingress internal-frontend-config",
        ),
        (
            web().add(CLASS, r#"cloud.google.com/backend-config: '{"default":"own"}'"#).and(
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
    let config = |name| web().health_check("requestPath: /ready").with("name: own,", name);
    vec![
        (config("name: prod-own,"), "warning missing-backend-config like-name"),
        (config("name: onw,"), "warning missing-backend-config like-name"),
        (
            web().with("service: {name: web", "service: {name: wbe"),
            "warning missing-service like-name",
        ),
        (
            web()
                .http_policy("portSpecification: USE_SERVING_PORT, requestPath: /ready")
                .with("Service, name: web", "Service, name: wbe"),
            "warning missing-service like-name",
        ),
        (web().with("selector: {app: web}", "selector: {app: wbe}"), "warning no-pods one-label"),
    ]
}

fn reach() -> Vec<Scenario> {
    let blocks = "warning network-policy-blocks";
    let google = "from: [{ipBlock: {cidr: 35.191.0.0/16}}, {ipBlock: {cidr: 130.211.0.0/22}}]";
    let local = || web().instance_group().add("type: NodePort", "externalTrafficPolicy: Local");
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
        (local().with("NodePort", "LoadBalancer"), "warning local-traffic-policy"),
    ]
}

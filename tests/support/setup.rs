//! Variations on one correct set-up.

use serde_json::Value;

pub const NEG: &str = r#"cloud.google.com/neg: '{"ingress": true}'"#;
pub const PROBE: &str = "httpGet: {path: /ready, port: 8080}";
pub const PORTS: &str = "ports: [{name: app, containerPort: 8080}]";
pub const SERVICE_PORT: &str = "{name: web, port: 80, targetPort: 8080}";
pub const CLASS: &str = "kubernetes.io/ingress.class: gce";

#[derive(Debug, Clone)]
pub struct Setup(pub String);

impl AsRef<[u8]> for Setup {
    fn as_ref(&self) -> &[u8] {
        self.0.as_bytes()
    }
}

pub fn web() -> Setup {
    Setup(include_str!("../fixtures/manifests/web.yaml").to_owned())
}

impl Setup {
    #[track_caller]
    pub fn with(self, from: &str, to: &str) -> Self {
        assert!(self.0.contains(from), "no {from} in\n{}", self.0);
        Self(self.0.replacen(from, to, 1))
    }

    /// Adds a line after the one that holds `after`, indented alike.
    #[track_caller]
    pub fn add(self, after: &str, line: &str) -> Self {
        let found = self.0.lines().find(|old| old.contains(after)).expect(after).to_owned();
        let margin = &found[..found.len() - found.trim_start().len()];
        self.with(&found, &format!("{found}\n{margin}{line}"))
    }

    pub fn and(self, api_version: &str, kind: &str, name: &str, spec: &str) -> Self {
        let metadata = format!("metadata: {{name: {name}, namespace: shop}}");
        Self(format!(
            "{}---\napiVersion: {api_version}\nkind: {kind}\n{metadata}\nspec: {spec}\n",
            self.0
        ))
    }

    #[track_caller]
    pub fn without(self, kind: &str) -> Self {
        let kept: Vec<_> = self
            .0
            .split("---\n")
            .filter(|one| !one.contains(&format!("\nkind: {kind}\n")))
            .collect();
        assert!(kept.len() < self.0.split("---\n").count(), "no {kind}");
        Self(kept.join("---\n"))
    }

    pub fn probe(self, probe: &str) -> Self {
        self.with(PROBE, probe)
    }

    pub fn no_probe(self) -> Self {
        self.with("readinessProbe:", "").with(PROBE, "")
    }

    pub fn tls_probe(self) -> Self {
        self.probe("httpGet: {path: /ready, port: 8080, scheme: HTTPS}")
    }

    /// Moves the readiness probe to a second port.
    pub fn health_port(self) -> Self {
        self.with("8080}]", "8080}, {containerPort: 9000}]")
            .probe("httpGet: {path: /ready, port: 9000}")
    }

    /// Annotates the Service with `cloud.google.com/KEY`.
    pub fn annotate(self, key: &str, json: &str) -> Self {
        self.add("cloud.google.com/neg", &format!("cloud.google.com/{key}: '{json}'"))
    }

    pub fn backend_config(self, spec: &str) -> Self {
        self.annotate("backend-config", r#"{"default":"own"}"#).and(
            "cloud.google.com/v1",
            "BackendConfig",
            "own",
            spec,
        )
    }

    pub fn health_check(self, fields: &str) -> Self {
        self.backend_config(&format!("{{healthCheck: {{{fields}}}}}"))
    }

    pub fn instance_group(self) -> Self {
        self.with(r#""ingress": true"#, r#""ingress": false"#)
            .with("ClusterIP", "NodePort")
            .with("targetPort: 8080", "targetPort: 8080, nodePort: 30080")
    }

    /// The Ingress as GKE annotates it.
    pub fn reported(self, health: &str) -> Self {
        let backends = format!(r#"{{"{CHECK_NAME}":"{health}"}}"#);
        self.add("ingress.class", &format!("ingress.kubernetes.io/backends: '{backends}'"))
    }

    pub fn gateway(self) -> Self {
        let listeners = "listeners: [{name: http, port: 80, protocol: HTTP}]";
        let gateway = format!("{{gatewayClassName: gke-l7-global-external-managed, {listeners}}}");
        let route = "{parentRefs: [{name: edge}], rules: [{backendRefs: [{name: web, port: 80}]}]}";
        let api = "gateway.networking.k8s.io/v1";
        self.without("Ingress").and(api, "Gateway", "edge", &gateway).and(
            api,
            "HTTPRoute",
            "front",
            route,
        )
    }

    pub fn policy(self, default: &str) -> Self {
        let spec = format!(
            "{{targetRef: {{group: '', kind: Service, name: web}}, default: {{{default}}}}}"
        );
        self.gateway().and("networking.gke.io/v1", "HealthCheckPolicy", "own", &spec)
    }

    pub fn http_policy(self, fields: &str) -> Self {
        self.policy(&format!("config: {{type: HTTP, httpHealthCheck: {{{fields}}}}}"))
    }

    pub fn network_policy(self, rules: &str) -> Self {
        let spec = format!("{{podSelector: {{matchLabels: {{app: web}}}}, ingress: [{rules}]}}");
        self.and("networking.k8s.io/v1", "NetworkPolicy", "guard", &spec)
    }

    /// Adds a Deployment that the Service selects too.
    pub fn twin(self, name: &str, image: &str) -> Self {
        let twin = Self(web().0.split("---\n").next().unwrap().to_owned());
        let twin =
            twin.with("name: web", &format!("name: {name}")).with("example.com/web:1", image);
        Self(format!("{}---\n{}", self.0, twin.0))
    }

    /// Adds a rule after the first.
    pub fn rule(self, rule: &str) -> Self {
        let backend = "service: {name: web, port: {number: 80}}";
        self.with(backend, &format!("{backend}\n    - {rule}"))
    }
}

/// GKE's name for shop/web:80 on a cluster whose id starts with 01234567.
pub const CHECK_NAME: &str = "k8s1-01234567-shop-web-80-444e726b";

/// Every finding of a report as `SEVERITY CODE [REASON]`, sorted. Nearly every set-up lacks a preStop
/// delay, which has tests of its own, so that is left out.
pub fn findings(report: &Value) -> Vec<String> {
    let lists = report["backends"].as_array().unwrap().iter().chain([report]);
    let all = lists.flat_map(|holder| holder["findings"].as_array().unwrap());
    let all = all.filter(|found| found["code"] != "no-drain-delay");
    let words = |found: &Value| {
        ["severity", "code", "reason"].map(|key| found[key].as_str().unwrap_or("")).join(" ")
    };
    let mut findings: Vec<_> = all.map(|found| words(found).trim().to_owned()).collect();
    findings.sort();
    findings
}

/// An nginx log of three minutes, with each `(agent, path, status)` every ten seconds.
pub fn access_log(checks: &[(&str, &str, u16)]) -> String {
    let line = |second: u32, (agent, path, status): &(&str, &str, u16)| {
        let time = format!("11/Mar/2026:08:{:02}:{:02} +0000", second / 60, second % 60);
        format!("10.8.0.1 - - [{time}] \"GET {path} HTTP/1.1\" {status} 2 \"-\" \"{agent}\"\n")
    };
    (0..180)
        .step_by(10)
        .flat_map(|second| checks.iter().map(move |check| line(second, check)))
        .collect()
}

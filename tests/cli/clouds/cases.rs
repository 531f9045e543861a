//! Reads the set-ups in the YAML files beside this one. Their expected findings are model-labelled.
//!
//! Each is a change to one app: the Service `web` leads from port 80 to 8080, which the container
//! declares and probes at `/ready`. In a key, `ALB/` and its like stand for an annotation's prefix.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::repository_file;
use crate::support::setup::{
    BACKEND_CONFIG, CONTAINER, CONTAINER_PORT, ON_INGRESS, ON_SERVICE, POD, Setup, web, yaml,
};

pub const FILES: [&str; 9] = [
    "aws",
    "aws-groups",
    "aws-services",
    "aws-gateways",
    "azure",
    "gke",
    "gke-gateways",
    "rollouts",
    "claims",
];

const PREFIXES: [(&str, &str); 5] = [
    ("ALB/", "alb.ingress.kubernetes.io/"),
    ("NLB/", "service.beta.kubernetes.io/aws-load-balancer-"),
    ("PROBE/", "service.beta.kubernetes.io/azure-load-balancer-health-probe-"),
    ("PORT80/", "service.beta.kubernetes.io/port_80_health-probe_"),
    ("AGIC/", "appgw.ingress.kubernetes.io/"),
];

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub flags: Vec<String>,
    /// The class of an Ingress, which may be empty. With `None` there is no Ingress.
    class: Option<String>,
    /// The `controllerName` of a GatewayClass, or a class of GKE's. It adds the Gateway `edge`, with
    /// a listener for HTTP, and the HTTPRoute `web`.
    gateway: Option<String>,
    listeners: Value,
    /// Merged into the whole route.
    route: Value,
    /// The spec of a TargetGroupConfiguration, and the `config` of a HealthCheckPolicy, for `web`.
    target_group: Value,
    policy: Value,
    /// The further fields of that policy's `default`.
    beside_policy: Value,
    /// The annotations of a second Ingress `blog`, which leads to the same Service.
    on_other_ingress: Value,
    on_ingress: Value,
    on_service: Value,
    /// These are merged into the spec of each, and `null` removes a field.
    ingress: Value,
    service: Value,
    pod: Value,
    container: Value,
    also: Vec<Value>,
    /// The findings above `info`, in order of code, each as `code` or `code/reason`.
    pub faults: Vec<String>,
    pub exit: Option<i32>,
    pub says: Vec<String>,
    /// Some fields of the first backend's `lb_check`. `null` means that the field is absent.
    pub check: Value,
    /// The spec of a BackendConfig `web`, which the Service gets as its default.
    backend_config: Value,
    /// No edit of a manifest can fix it.
    pub has_only_advice: bool,
}

pub fn read(file: &str) -> Vec<Case> {
    let path = repository_file(&format!("tests/cli/clouds/{file}.yaml"));
    let text = std::fs::read_to_string(path).unwrap();
    let mut cases = yaml(&text);
    expand_prefixes(&mut cases);
    serde_json::from_value(cases).unwrap()
}

fn expand_prefixes(value: &mut Value) {
    let expanded = |text: &str| {
        let with_prefix = |(short, prefix)| Some(format!("{prefix}{}", text.strip_prefix(short)?));
        PREFIXES.into_iter().find_map(with_prefix).unwrap_or_else(|| text.to_owned())
    };
    match value {
        Value::String(text) => *text = expanded(text),
        Value::Array(items) => items.iter_mut().for_each(expand_prefixes),
        Value::Object(fields) => {
            fields.values_mut().for_each(expand_prefixes);
            let entries = std::mem::take(fields).into_iter();
            *fields = entries.map(|(key, field)| (expanded(&key), field)).collect();
        }
        _ => {}
    }
}

pub fn faults(report: &Value) -> Vec<String> {
    let lists = [report].into_iter().chain(report["backends"].as_array().unwrap());
    let findings = lists.flat_map(|holder| holder["findings"].as_array().unwrap());
    let name = |finding: &Value| {
        let parts = [&finding["code"], &finding["reason"]].map(Value::as_str);
        Vec::from_iter(parts.into_iter().flatten()).join("/")
    };
    let mut names: Vec<_> =
        findings.filter(|finding| finding["severity"] != "info").map(name).collect();
    names.sort();
    names
}

impl Case {
    pub fn flags_and<'a>(&'a self, more: &[&'a str]) -> Vec<&'a str> {
        self.flags.iter().map(String::as_str).chain(more.iter().copied()).collect()
    }

    pub fn manifests(&self) -> Setup {
        let mut setup = on_no_cloud()
            .merge(CONTAINER, &self.container)
            .merge(POD, &self.pod)
            .merge("Service.spec", &self.service)
            .merge(ON_SERVICE, &self.on_service)
            .merge("Ingress.spec", &self.ingress)
            .merge(ON_INGRESS, &self.on_ingress);
        if !self.backend_config.is_null() && self.on_service[BACKEND_CONFIG].is_null() {
            setup = setup.merge(ON_SERVICE, &json!({BACKEND_CONFIG: r#"{"default":"web"}"#}));
        }
        match self.class.as_deref() {
            None => setup = setup.without("Ingress"),
            Some("") => {}
            Some(class) => setup = setup.add("Ingress.spec", "ingressClassName", class),
        }
        let others = self.gateway_objects().into_iter().chain(self.settings_objects());
        setup.and_all(Setup::of(Vec::from_iter(others.chain(self.also.clone()))))
    }

    fn gateway_objects(&self) -> Vec<Value> {
        const API: &str = "gateway.networking.k8s.io/v1";
        let Some(class) = self.gateway.as_deref() else { return Vec::new() };
        let is_controller = class.contains('/');
        let listeners = match &self.listeners {
            Value::Null => json!([{"name": "http", "protocol": "HTTP", "port": 80}]),
            listeners => listeners.clone(),
        };
        let name = if is_controller { "public" } else { class };
        let gateway = object(
            API,
            "Gateway",
            "edge",
            json!({"gatewayClassName": name, "listeners": listeners}),
        );
        let rules = json!([{"backendRefs": [{"name": "web", "port": 80}]}]);
        let mut route = object(
            API,
            "HTTPRoute",
            "web",
            json!({"parentRefs": [{"name": "edge"}], "rules": rules}),
        );
        overlay(&mut route, &self.route);
        let class = object(API, "GatewayClass", name, json!({"controllerName": class}));
        [gateway, route].into_iter().chain(is_controller.then_some(class)).collect()
    }

    fn settings_objects(&self) -> Vec<Value> {
        let mut objects = Vec::new();
        if !self.target_group.is_null() {
            let mut spec = json!({"targetReference": {"name": "web"}});
            overlay(&mut spec, &self.target_group);
            objects.push(object(
                "gateway.k8s.aws/v1beta1",
                "TargetGroupConfiguration",
                "web",
                spec,
            ));
        }
        if !self.backend_config.is_null() {
            let spec = self.backend_config.clone();
            objects.push(object("cloud.google.com/v1", "BackendConfig", "web", spec));
        }
        if !self.policy.is_null() {
            let target = json!({"group": "", "kind": "Service", "name": "web"});
            let mut spec = json!({"targetRef": target, "default": {"config": self.policy}});
            overlay(&mut spec["default"], &self.beside_policy);
            objects.push(object("networking.gke.io/v1", "HealthCheckPolicy", "web", spec));
        }
        if !self.on_other_ingress.is_null() {
            let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
            let spec = json!({"ingressClassName": self.class, "defaultBackend": backend});
            let mut ingress = object("networking.k8s.io/v1", "Ingress", "blog", spec);
            ingress["metadata"]["annotations"] = self.on_other_ingress.clone();
            objects.push(ingress);
        }
        objects
    }
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn overlay(base: &mut Value, changes: &Value) {
    for (key, change) in changes.as_object().into_iter().flatten() {
        if base[key].is_object() && change.is_object() {
            overlay(&mut base[key], change);
        } else {
            base[key] = change.clone();
        }
    }
}

/// The usual set-up with nothing that tells its cloud, all named `web` and in no namespace.
fn on_no_cloud() -> Setup {
    web()
        .no_neg()
        .no_class()
        .remove("*.metadata", "namespace")
        .remove(CONTAINER_PORT, "name")
        .set(CONTAINER, "image", "web")
        .set("Ingress.metadata", "name", "web")
        .remove("Ingress.spec.rules.0", "host")
}

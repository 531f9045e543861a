//! Reads the set-ups in the YAML files beside this one. Their expected findings are model-labelled.
//!
//! Each is a change to one app: the Service `web` leads from port 80 to 8080, which the container
//! declares and probes at `/ready`. In a key, `ALB/` and its like stand for an annotation's prefix.

use serde::Deserialize;
use serde_json::Value;

use crate::support::repository_file;
use crate::support::setup::{
    CONTAINER, CONTAINER_PORT, ON_INGRESS, ON_SERVICE, POD, Setup, web, yaml,
};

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
        match self.class.as_deref() {
            None => setup = setup.without("Ingress"),
            Some("") => {}
            Some(class) => setup = setup.add("Ingress.spec", "ingressClassName", class),
        }
        setup.and_all(Setup::of(self.also.clone()))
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

//! Reads the set-ups in the YAML files beside this one. Their expected findings are model-labelled.
//!
//! Each is a change to one app: the Service `web` leads from port 80 to 8080, which the container
//! declares and probes at `/ready`. In a key, `ALB/` and its like stand for an annotation's prefix.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::repository_file;

const PREFIXES: [(&str, &str); 5] = [
    ("ALB/", "alb.ingress.kubernetes.io/"),
    ("NLB/", "service.beta.kubernetes.io/aws-load-balancer-"),
    ("PROBE/", "service.beta.kubernetes.io/azure-load-balancer-health-probe-"),
    ("PORT80/", "service.beta.kubernetes.io/port_80_health-probe_"),
    ("AGIC/", "appgw.ingress.kubernetes.io/"),
];

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Setup {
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

pub fn read(file: &str) -> Vec<Setup> {
    let path = repository_file(&format!("tests/cli/clouds/{file}.yaml"));
    let text = std::fs::read_to_string(path).unwrap();
    let text = PREFIXES.iter().fold(text, |text, (short, prefix)| text.replace(short, prefix));
    serde_saphyr::from_str(&text).unwrap()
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

impl Setup {
    pub fn flags_and<'a>(&'a self, more: &[&'a str]) -> Vec<&'a str> {
        self.flags.iter().map(String::as_str).chain(more.iter().copied()).collect()
    }

    pub fn manifests(&self) -> String {
        Vec::from_iter(self.objects().iter().map(Value::to_string)).join("\n---\n")
    }

    fn objects(&self) -> Vec<Value> {
        let labels = json!({"app": "web"});
        let container = json!({
            "name": "app", "image": "web", "ports": [{"containerPort": 8080}],
            "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}},
        });
        let pod = merged(json!({"containers": [merged(container, &self.container)]}), &self.pod);
        let workload = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
        let service =
            json!({"selector": labels, "ports": [{"name": "web", "port": 80, "targetPort": 8080}]});
        let mut objects = vec![
            object("apps/v1", "Deployment", &Value::Null, &workload),
            object("v1", "Service", &self.on_service, &merged(service, &self.service)),
        ];
        if let Some(class) = &self.class {
            let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
            let mut spec = json!({"rules": [{"http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}]});
            if !class.is_empty() {
                spec["ingressClassName"] = json!(class);
            }
            objects.push(object(
                "networking.k8s.io/v1",
                "Ingress",
                &self.on_ingress,
                &merged(spec, &self.ingress),
            ));
        }
        objects.extend(self.also.iter().cloned());
        objects
    }
}

fn object(version: &str, kind: &str, annotations: &Value, spec: &Value) -> Value {
    let mut object =
        json!({"apiVersion": version, "kind": kind, "metadata": {"name": "web"}, "spec": spec});
    if !annotations.is_null() {
        object["metadata"]["annotations"] = annotations.clone();
    }
    object
}

fn merged(mut base: Value, changes: &Value) -> Value {
    let fields = base.as_object_mut().unwrap();
    fields.extend(changes.as_object().cloned().unwrap_or_default());
    fields.retain(|_, value| !value.is_null());
    base
}

//! The container, and what it adds to its pod.
//!
//! A sidecar that only observes has no probes, since they would count towards the pod's readiness.

use serde_json::{Value as Json, json};

use super::json::{all_containers, items, items_mut, push};
use super::workload::{Workload, name_of};
use super::{InjectOptions, Injection, SidecarMode, resources};
use crate::k8s::conventions::OWN_CONTAINER;
use crate::model::observation::RequestPath;
use crate::yaml::json::{slot, take};

/// The chart's scrape objects select this label, and the port that has the container's name.
const LABEL: &str = "probelens.io/sidecar";
/// Tells an injected sidecar from one that was written by hand.
const INJECTED_ANNOTATION: &str = "probelens.io/injected";
/// How the name of each volume that is added for logs starts.
pub const LOG_VOLUME_PREFIX: &str = "probelens-logs";
const TOKEN_VOLUME: &str = "probelens-token";
const TOKEN_FOLDER: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub const STATUS_PORT: u16 = 19400;
const IMAGE_USER: i64 = 65532;

/// What a mode adds to the container.
#[derive(Debug, Default)]
pub struct Sidecar {
    pub args: Vec<String>,
    pub env: Vec<Json>,
    pub ports: Vec<Json>,
    pub mounts: Vec<Json>,
    pub readiness_probe: Option<Json>,
    /// The user to run as, in place of the image's own. It is never root.
    pub user: Option<i64>,
}

impl<'a> Injection<'a> {
    pub fn with_log_api(workload: Workload<'a>) -> Self {
        let sidecar = Sidecar { args: vec!["--follow-pod".to_owned()], ..Sidecar::default() };
        Self { workload, sidecar }
    }

    /// The workload's whole object, with the sidecar.
    pub fn object(&self, options: &InjectOptions) -> Json {
        let mut template = self.workload.template.clone();
        let mut container = self.sidecar.container(&self.workload, options);
        if options.needs_api_server() {
            push(&mut template, &["spec", "volumes"], token_volume());
            let mount = json!({"name": TOKEN_VOLUME, "mountPath": TOKEN_FOLDER, "readOnly": true});
            push(&mut container, &["volumeMounts"], mount);
        }
        // It goes last, so that the app stays kubectl's default container, and the first whose probe
        // a load balancer's controller looks at.
        let list = if options.is_native { "initContainers" } else { "containers" };
        push(&mut template, &["spec", list], container);
        *slot(&mut template, &["metadata", "labels", LABEL]) = "true".into();
        *slot(&mut template, &["metadata", "annotations", INJECTED_ANNOTATION]) = "true".into();
        self.workload.with_template(template)
    }
}

impl Sidecar {
    fn container(&self, workload: &Workload<'_>, options: &InjectOptions) -> Json {
        let port = workload.free_ports(STATUS_PORT).next().unwrap_or(STATUS_PORT);
        let mut args = [&["run".to_owned()], &self.args[..]].concat();
        args.push(format!("--target-workload={}", name_of(workload.object)));
        if port != STATUS_PORT {
            args.push(format!("--listen={port}"));
        }
        match (options.mode, options.raises_events) {
            (SidecarMode::LogApi, true) => {}
            (SidecarMode::LogApi, false) => args.push("--events=false".to_owned()),
            (_, true) => args.push("--events".to_owned()),
            // It will not read its pod from the API server, so it must be told the paths.
            (_, false) => args.extend(readiness_flags(workload)),
        }
        let names = [
            from_field("PROBELENS_TARGET_NAMESPACE", "metadata.namespace"),
            from_field("PROBELENS_TARGET_POD", "metadata.name"),
        ];
        let status_port = json!({"name": OWN_CONTAINER, "containerPort": port});
        let mut container = json!({
            "name": OWN_CONTAINER,
            "image": options.image,
            // A registry's outage must not keep a pod from restarting.
            "imagePullPolicy": "IfNotPresent",
            "restartPolicy": options.is_native.then_some("Always"),
            "args": args,
            "env": ([&names, &self.env[..]].concat()),
            "ports": ([&self.ports[..], &[status_port]].concat()),
            "readinessProbe": self.readiness_probe,
            "resources": resources::for_sidecar(&workload.template["spec"], options.mode),
            "securityContext": self.security_context(options.mode),
            "volumeMounts": (!self.mounts.is_empty()).then_some(&self.mounts),
        });
        if let Some(fields) = container.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        container
    }

    fn security_context(&self, mode: SidecarMode) -> Json {
        let mut context = json!({
            "runAsNonRoot": true,
            "runAsUser": self.user.unwrap_or(IMAGE_USER),
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        });
        if mode == SidecarMode::Capture {
            // Kubernetes gives an added capability to no process but root's.
            context["runAsNonRoot"] = false.into();
            context["runAsUser"] = 0.into();
            context["capabilities"]["add"] = json!(["NET_RAW"]);
        }
        context
    }
}

fn readiness_flags(workload: &Workload<'_>) -> impl Iterator<Item = String> {
    let probes =
        workload.pod.containers.iter().filter_map(|app| app.readiness.as_ref()?.http.as_ref());
    let mut paths = Vec::from_iter(probes.map(|http| RequestPath::new(&http.target)));
    // The flag would split such a path in two. With no flag, the kubelet's paths are assumed.
    if paths.iter().any(|path| path.as_str().contains(',')) {
        paths.clear();
    }
    paths.into_iter().map(|path| format!("--readiness-path={path}"))
}

pub fn from_field(variable: &str, field: &str) -> Json {
    json!({"name": variable, "valueFrom": {"fieldRef": {"fieldPath": field}}})
}

/// What Kubernetes mounts by itself, unless the pod or its ServiceAccount turns that off.
/// This one reaches the sidecar alone, and works either way.
fn token_volume() -> Json {
    let namespace = json!({"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}});
    let sources = json!([
        {"serviceAccountToken": {"path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]);
    json!({"name": TOKEN_VOLUME, "projected": {"sources": sources}})
}

/// The container that an earlier run added to a pod's template.
pub fn injected(template: &Json) -> Option<&Json> {
    if template["metadata"]["annotations"][INJECTED_ANNOTATION].is_null() {
        return None;
    }
    all_containers(&template["spec"]).find(|container| container["name"] == OWN_CONTAINER)
}

/// The whole object of a workload that has lost its sidecar, and gets no other.
pub fn unmarked(workload: &Workload<'_>) -> Json {
    let mut template = workload.template.clone();
    for (list, key) in [("labels", LABEL), ("annotations", INJECTED_ANNOTATION)] {
        take(&mut template, &["metadata", list, key]);
        if template["metadata"][list].as_object().is_some_and(|left| left.is_empty()) {
            take(&mut template, &["metadata", list]);
        }
    }
    workload.with_template(template)
}

/// Takes the container out of a pod's template, with its volumes.
pub fn remove(template: &mut Json) {
    let is_added = |name: &str| name == TOKEN_VOLUME || name.starts_with(LOG_VOLUME_PREFIX);
    let spec = slot(template, &["spec"]);
    remove_named(spec, "containers", |name| name == OWN_CONTAINER);
    remove_named(spec, "initContainers", |name| name == OWN_CONTAINER);
    remove_named(spec, "volumes", is_added);
    for container in items_mut(spec, "/containers") {
        remove_named(container, "volumeMounts", is_added);
    }
}

fn remove_named(holder: &mut Json, key: &str, is_removed: impl Fn(&str) -> bool) {
    let is_kept = |item: &&Json| !item["name"].as_str().is_some_and(&is_removed);
    let all = items(&holder[key]);
    let kept: Vec<_> = all.iter().filter(is_kept).cloned().collect();
    if kept.len() == all.len() {
        return;
    }
    if kept.is_empty() {
        take(holder, &[key]);
    } else {
        *slot(holder, &[key]) = kept.into();
    }
}

//! The container, and what it adds to its pod.
//!
//! One that only observes has no probes, since they would count towards the pod's readiness.

use serde_json::{Value as Json, json};

use super::workload::{Workload, items, items_mut, name_of, push};
use super::{Mode, Options, resources};
use crate::k8s::conventions::OWN_CONTAINER;
use crate::model::observation::RequestPath;
use crate::yaml::edit::{slot, take};

/// The chart's scrape objects select this label, and the port that has the container's name.
const LABEL: &str = "probelens.io/sidecar";
/// Tells an injected sidecar from one that was written by hand.
const MARK: &str = "probelens.io/injected";
/// Each volume that is added has a name that starts so.
pub const VOLUME_PREFIX: &str = "probelens-";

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
    /// In place of the image's own. Never root.
    pub user: Option<i64>,
}

impl Sidecar {
    pub fn on_log_api() -> Self {
        Self { args: vec!["--follow-pod".to_owned()], ..Self::default() }
    }

    /// The workload's whole object, with the sidecar.
    pub fn added_to(&self, workload: &Workload<'_>, options: &Options) -> Json {
        let (mut template, mut container) =
            (workload.template.clone(), self.container(workload, options));
        if options.mode == Mode::LogApi || options.raises_events {
            let (volume, mount) = token();
            push(&mut template, &["spec", "volumes"], volume);
            push(&mut container, &["volumeMounts"], mount);
        }
        // Last, so that the app stays kubectl's default container, and GKE's first choice of probe.
        let list = if options.is_native { "initContainers" } else { "containers" };
        push(&mut template, &["spec", list], container);
        *slot(&mut template, &["metadata", "labels", LABEL]) = "true".into();
        *slot(&mut template, &["metadata", "annotations", MARK]) = "true".into();
        workload.with_template(template)
    }

    fn container(&self, workload: &Workload<'_>, options: &Options) -> Json {
        let port = workload.free_ports(STATUS_PORT).next().unwrap_or(STATUS_PORT);
        let mut args = [&["run".to_owned()], &self.args[..]].concat();
        args.push(format!("--target-workload={}", name_of(workload.object)));
        args.extend((port != STATUS_PORT).then(|| format!("--listen={port}")));
        match (options.mode, options.raises_events) {
            (Mode::LogApi, true) => {}
            (Mode::LogApi, false) => args.push("--events=false".to_owned()),
            (_, true) => args.push("--events".to_owned()),
            // It will not read its pod from the API server.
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
            "resources": resources::beside(&workload.template["spec"], options.mode),
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": self.user.unwrap_or(IMAGE_USER),
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "volumeMounts": (!self.mounts.is_empty()).then_some(&self.mounts),
        });
        if let Some(fields) = container.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        container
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
fn token() -> (Json, Json) {
    let name = format!("{VOLUME_PREFIX}token");
    let namespace = json!({"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}});
    let sources = json!([
        {"serviceAccountToken": {"path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]);
    let folder = "/var/run/secrets/kubernetes.io/serviceaccount";
    (
        json!({"name": name, "projected": {"sources": sources}}),
        json!({"name": name, "mountPath": folder, "readOnly": true}),
    )
}

/// The container that an earlier run added to a pod's template.
pub fn injected(template: &Json) -> Option<&Json> {
    let lists = ["containers", "initContainers"].map(|list| items(&template["spec"][list]));
    let found = lists.into_iter().flatten().find(|container| container["name"] == OWN_CONTAINER);
    found.filter(|_| !template["metadata"]["annotations"][MARK].is_null())
}

/// The whole object of a workload that has lost its sidecar, and gets no other.
pub fn unmarked(workload: &Workload<'_>) -> Json {
    let mut template = workload.template.clone();
    for (list, key) in [("labels", LABEL), ("annotations", MARK)] {
        take(&mut template, &["metadata", list, key]);
        if template["metadata"][list].as_object().is_some_and(|left| left.is_empty()) {
            take(&mut template, &["metadata", list]);
        }
    }
    workload.with_template(template)
}

/// Takes the container out of a pod's template, with its volumes.
pub fn remove(template: &mut Json) {
    let is_added = |name: &str| {
        ["token", "logs"]
            .iter()
            .any(|end| name.strip_prefix(VOLUME_PREFIX).is_some_and(|rest| rest.starts_with(end)))
    };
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
    match kept.len() {
        count if count == all.len() => {}
        0 => drop(take(holder, &[key])),
        _ => *slot(holder, &[key]) = kept.into(),
    }
}

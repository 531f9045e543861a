//! The container, and what it adds to its pod.
//!
//! A sidecar that only observes has no probes, since they would count towards the pod's readiness.

use serde_json::{Value as Json, json};

use super::workload::{Workload, all_containers, name_of};
use super::{InjectOptions, Injection, SidecarMode, rbac, resources};
use crate::k8s::Object;
use crate::k8s::conventions::OWN_CONTAINER;
use crate::model::observation::RequestPath;
use crate::yaml::{Change, Node};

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

    /// The changes that give the workload's object its sidecar.
    pub fn changes(&self, options: &InjectOptions) -> Vec<Change> {
        let mut changes = Vec::new();
        if options.needs_api_server() {
            changes.push(Change::include(&["spec", "volumes"], token_volume(self.workload.object)));
        }
        // It goes last, so that the app stays kubectl's default container, and the first whose
        // probe a load balancer's controller looks at.
        let list = if options.is_native { "initContainers" } else { "containers" };
        changes.extend([
            Change::include(&["spec", list], self.sidecar.container(&self.workload, options)),
            Change::set(&["metadata", "labels", LABEL], "true"),
            Change::set(&["metadata", "annotations", INJECTED_ANNOTATION], "true"),
        ]);
        self.workload.changes_with(changes)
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
        let mut mounts = self.mounts.clone();
        if options.needs_api_server() {
            mounts.push(json!({"name": TOKEN_VOLUME, "mountPath": TOKEN_FOLDER, "readOnly": true}));
        }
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
            "volumeMounts": (!mounts.is_empty()).then_some(mounts),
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

/// What Kubernetes would mount, with the token of the sidecar's own ServiceAccount. The Secret is
/// optional, so that the app starts whatever has become of it.
fn token_volume(workload: &Object) -> Json {
    let secret = rbac::name_for(workload).name;
    let namespace = json!({"path": "namespace", "fieldRef": {"fieldPath": "metadata.namespace"}});
    let sources = json!([
        {"secret": {"name": secret, "items": [{"key": "token", "path": "token"}], "optional": true}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [namespace]}},
    ]);
    json!({"name": TOKEN_VOLUME, "projected": {"sources": sources}})
}

/// The container that an earlier run added to a pod's template.
pub fn injected(template: &Node) -> Option<&Node> {
    if template["metadata"]["annotations"][INJECTED_ANNOTATION].is_null() {
        return None;
    }
    all_containers(&template["spec"])
        .find(|container| container["name"].as_str() == Some(OWN_CONTAINER))
}

/// The changes to the object of a workload that loses its sidecar, and gets no other.
pub fn removal(workload: &Workload<'_>) -> Vec<Change> {
    let remove_mark = |(map, key)| {
        let has_others =
            workload.template["metadata"][map].entries().any(|(other, _)| other != key);
        if has_others {
            Change::remove(&["metadata", map, key])
        } else {
            Change::remove(&["metadata", map])
        }
    };
    let marks = [("labels", LABEL), ("annotations", INJECTED_ANNOTATION)];
    workload.changes_with(marks.map(remove_mark).into())
}

/// Takes the container out of a pod's template, with its volumes.
pub fn remove(workload: &mut Workload<'_>) {
    let is_added = |name: &str| name == TOKEN_VOLUME || name.starts_with(LOG_VOLUME_PREFIX);
    remove_named(workload, &["spec", "containers"], |name| name == OWN_CONTAINER);
    remove_named(workload, &["spec", "initContainers"], |name| name == OWN_CONTAINER);
    remove_named(workload, &["spec", "volumes"], is_added);
    for index in 0..workload.template["spec"]["containers"].items().len() {
        let mounts = ["spec", "containers", &index.to_string(), "volumeMounts"];
        remove_named(workload, &mounts, is_added);
    }
}

/// Removes items by their names, and the list too if that empties it.
fn remove_named(workload: &mut Workload<'_>, list: &[&str], is_removed: impl Fn(&str) -> bool) {
    let before = workload.template.at(list).clone();
    // The last goes first, so that the indexes of the others stay right.
    for (index, item) in before.items().iter().enumerate().rev() {
        if item["name"].as_str().is_some_and(&is_removed) {
            workload.edit(Change::remove(&[&index.to_string()]).under(list));
        }
    }
    if before.has_children() && !workload.template.at(list).has_children() {
        workload.edit(Change::remove(list));
    }
}

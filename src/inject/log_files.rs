//! `--mode file`: gives the sidecar the app's log files, at the paths that the app has them.

use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use serde_json::json;

use super::sidecar::{LOG_VOLUME_PREFIX, Sidecar};
use super::workload::Workload;
use super::{InjectError, Injection};
use crate::yaml::{Change, Node};

/// Where an app that mounts no folder of logs is taken to write them.
const FALLBACK: &str = "/var/log/app/*.log";

#[derive(Debug, Clone)]
pub struct LogGlob(String);

impl FromStr for LogGlob {
    type Err = String;

    /// A pattern that `run` refuses would keep the pod from starting.
    fn from_str(text: &str) -> Result<Self, String> {
        text.parse::<glob::Pattern>().map_err(|error| error.to_string())?;
        let is_direct = !Path::new(text).components().any(|part| part == Component::ParentDir);
        if !text.starts_with('/') || text.ends_with('/') || !is_direct {
            return Err("expected the full path of files, such as /var/log/nginx/*.log".to_owned());
        }
        Ok(Self(text.to_owned()))
    }
}

impl LogGlob {
    /// The deepest folder that holds every match.
    fn folder(&self) -> PathBuf {
        let parts = Path::new(&self.0).parent().into_iter().flat_map(Path::components);
        parts
            .take_while(|part| !part.as_os_str().to_string_lossy().contains(['*', '?', '[']))
            .collect()
    }
}

/// A volume that a container can write logs to.
#[derive(Debug, Clone, Copy)]
struct WritableMount<'a> {
    container: &'a Node,
    mount: &'a Node,
    path: &'a Path,
}

pub fn plan<'a>(
    workloads: Vec<Workload<'a>>,
    globs: &[LogGlob],
    warnings: &mut Vec<String>,
) -> Result<Vec<Injection<'a>>, InjectError> {
    let mut injections = Vec::new();
    for mut workload in workloads {
        let mut sidecar = Sidecar::default();
        let globs = match globs {
            [] => vec![guess(&workload, warnings)],
            given => given.to_vec(),
        };
        for glob in &globs {
            if mount_for(&workload, glob).is_none() {
                warnings.push(add_volume(&mut workload, glob)?);
            }
            if let Some(mount) = mount_for(&workload, glob) {
                sidecar.mount_read_only(&workload, mount);
            }
            sidecar.args.push(format!("--log={}", glob.0));
        }
        injections.push(Injection { workload, sidecar });
    }
    Ok(injections)
}

impl Sidecar {
    fn mount_read_only(&mut self, workload: &Workload<'_>, writable: WritableMount<'_>) {
        let WritableMount { container: app, mount, .. } = writable;
        if self.mounts.iter().any(|shared| shared["mountPath"] == mount["mountPath"].to_json()) {
            return;
        }
        let keys = ["name", "mountPath", "subPath", "subPathExpr"].into_iter();
        let fields = keys.filter_map(|key| Some((key, mount.child(key)?.to_json())));
        self.mounts.push(fields.chain([("readOnly", true.into())]).collect());

        let expression = mount["subPathExpr"].as_str().unwrap_or_default();
        let is_used = |variable: &&Node| {
            variable["name"].as_str().is_some_and(|name| expression.contains(&format!("$({name})")))
        };
        self.env.extend(app["env"].items().iter().filter(is_used).map(Node::to_json));

        // The app's own user can read its logs, whatever their mode.
        let users =
            [app, &workload.template["spec"]].map(|one| &one["securityContext"]["runAsUser"]);
        let user = users.into_iter().find_map(Node::as_int).filter(|&user| user > 0);
        self.user = self.user.or(user);
    }
}

/// The app's mounts come first.
fn writable_mounts<'a>(workload: &'a Workload<'_>) -> Vec<WritableMount<'a>> {
    let app = workload.app().map(|app| app.index);
    let mut containers: Vec<_> =
        workload.template["spec"]["containers"].items().iter().enumerate().collect();
    containers.sort_by_key(|&(index, _)| Some(index) != app);

    let mut mounts = Vec::new();
    for (index, container) in containers {
        for mount in container["volumeMounts"].items() {
            let is = |kind| is_of_kind(workload, mount, kind);
            let is_read_only = mount["readOnly"].is_true()
                || ["configMap", "secret", "projected", "downwardAPI"].into_iter().any(is);
            // Another container that mounts the node's folder is a log shipper.
            let is_log_shipper = Some(index) != app && is("hostPath");
            if let Some(path) = mount["mountPath"].as_str()
                && !is_read_only
                && !is_log_shipper
            {
                mounts.push(WritableMount { container, mount, path: Path::new(path) });
            }
        }
    }
    mounts
}

fn is_of_kind(workload: &Workload<'_>, mount: &Node, kind: &str) -> bool {
    let mut volumes = workload.template["spec"]["volumes"].items().iter();
    volumes.any(|volume| volume["name"] == mount["name"] && !volume[kind].is_null())
}

/// The innermost mount that holds the files.
fn mount_for<'a>(workload: &'a Workload<'_>, glob: &LogGlob) -> Option<WritableMount<'a>> {
    let mounts = writable_mounts(workload).into_iter();
    let holding = mounts.filter(|mount| Path::new(&glob.0).starts_with(mount.path));
    holding.min_by_key(|mount| std::cmp::Reverse(mount.path.components().count()))
}

fn is_for_logs(folder: &Path) -> bool {
    folder.iter().any(|part| part == "log" || part == "logs")
}

fn guess(workload: &Workload<'_>, warnings: &mut Vec<String>) -> LogGlob {
    // A hostPath volume is passed over, since it holds other pods' logs too.
    let is_own = |mount| !is_of_kind(workload, mount, "hostPath");
    let found = writable_mounts(workload)
        .into_iter()
        .find(|one| is_for_logs(one.path) && is_own(one.mount));
    let glob = found.and_then(|mount| mount.path.join("*.log").to_str()?.parse().ok());
    let glob = glob.unwrap_or_else(|| LogGlob(FALLBACK.to_owned()));
    warnings.push(format!(
        "{}: the sidecar reads {}. If the access log is elsewhere, name it with --log",
        workload.object, glob.0
    ));
    glob
}

/// Mounts an empty folder in the app, and returns a warning of what that hides.
fn add_volume(workload: &mut Workload<'_>, glob: &LogGlob) -> Result<String, InjectError> {
    let object = workload.object;
    let folder = glob.folder();
    if !is_for_logs(&folder) || folder == Path::new("/var/log") {
        return Err(InjectError::NoVolumeForLogs {
            object: object.to_string(),
            glob: glob.0.clone(),
            folder,
        });
    }
    let index = workload.app().map_or(0, |app| app.index);
    let app = workload.app().map(|app| app.name.clone()).unwrap_or_default();
    let name =
        format!("{LOG_VOLUME_PREFIX}-{}", workload.template["spec"]["volumes"].items().len());
    let mount = json!({"name": name, "mountPath": folder.to_string_lossy()});
    workload
        .edit(Change::include(&["spec", "containers", &index.to_string(), "volumeMounts"], mount));
    // The volume has no size limit, since the kubelet evicts a pod that exceeds one.
    workload.edit(Change::include(&["spec", "volumes"], json!({"name": name, "emptyDir": {}})));
    Ok(format!(
        "{object}: {} in the container {app} is now an empty volume. It hides what the image has \
         there, such as links to standard output, and nothing rotates the files in it",
        folder.display()
    ))
}

//! `--mode file`: gives the sidecar the app's log files, at the paths that the app has them.

use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use serde_json::{Value as Json, json};

use super::InjectError;
use super::sidecar::{Sidecar, VOLUME_PREFIX};
use super::workload::{Workload, items, push};

/// For an app that mounts no folder of logs.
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

pub fn share<'a>(
    workloads: Vec<Workload<'a>>,
    globs: &[LogGlob],
    warnings: &mut Vec<String>,
) -> Result<Vec<(Workload<'a>, Sidecar)>, InjectError> {
    let plan = |mut workload: Workload<'a>| {
        let mut sidecar = Sidecar::default();
        let globs = if globs.is_empty() { guess(&workload, warnings) } else { globs.to_vec() };
        for glob in &globs {
            if mount_for(&workload, glob).is_none() {
                warnings.push(add_volume(&mut workload, glob)?);
            }
            if let Some((app, mount)) = mount_for(&workload, glob) {
                sidecar.share(&workload, app, mount);
            }
            sidecar.args.push(format!("--log={}", glob.0));
        }
        Ok((workload, sidecar))
    };
    workloads.into_iter().map(plan).collect()
}

impl Sidecar {
    fn share(&mut self, workload: &Workload<'_>, app: &Json, mount: &Json) {
        if self.mounts.iter().any(|shared| shared["mountPath"] == mount["mountPath"]) {
            return;
        }
        let keys = ["name", "mountPath", "subPath", "subPathExpr"].into_iter();
        let fields = keys.filter_map(|key| Some((key, mount.get(key)?.clone())));
        self.mounts.push(fields.chain([("readOnly", true.into())]).collect());

        let expression = mount["subPathExpr"].as_str().unwrap_or_default();
        let is_used = |variable: &&Json| {
            variable["name"].as_str().is_some_and(|name| expression.contains(&format!("$({name})")))
        };
        self.env.extend(items(&app["env"]).iter().filter(is_used).cloned());

        // The app's own user can read its logs, whatever their mode.
        let users =
            [app, &workload.template["spec"]].map(|one| &one["securityContext"]["runAsUser"]);
        let user = users.into_iter().find_map(Json::as_i64).filter(|&user| user > 0);
        self.user = self.user.or(user);
    }
}

/// The mounts that a container can write logs to, the app's first, with their container and path.
fn mounts<'a>(workload: &'a Workload<'_>) -> impl Iterator<Item = (&'a Json, &'a Json, &'a Path)> {
    let mut containers =
        Vec::from_iter(items(&workload.template["spec"]["containers"]).iter().enumerate());
    let app = workload.app().map(|app| app.index);
    containers.sort_by_key(|&(index, _)| Some(index) != app);
    containers.into_iter().flat_map(move |(index, container)| {
        let is_written = move |mount: &&Json| {
            let is = |kind| is_of_kind(workload, mount, kind);
            // Another container that mounts the node's folder is a log shipper.
            mount["readOnly"] != true
                && !["configMap", "secret", "projected", "downwardAPI"].into_iter().any(is)
                && (Some(index) == app || !is("hostPath"))
        };
        let with_path = move |mount: &'a Json| {
            Some((container, mount, Path::new(mount["mountPath"].as_str()?)))
        };
        items(&container["volumeMounts"]).iter().filter(is_written).filter_map(with_path)
    })
}

fn is_of_kind(workload: &Workload<'_>, mount: &Json, kind: &str) -> bool {
    let mut volumes = items(&workload.template["spec"]["volumes"]).iter();
    volumes.any(|volume| volume["name"] == mount["name"] && !volume[kind].is_null())
}

fn mount_for<'a>(workload: &'a Workload<'_>, glob: &LogGlob) -> Option<(&'a Json, &'a Json)> {
    let holding = mounts(workload).filter(|(.., path)| Path::new(&glob.0).starts_with(path));
    let innermost = holding.min_by_key(|(.., path)| std::cmp::Reverse(path.components().count()));
    innermost.map(|(app, mount, _)| (app, mount))
}

fn is_for_logs(folder: &Path) -> bool {
    folder.iter().any(|part| part == "log" || part == "logs")
}

fn guess(workload: &Workload<'_>, warnings: &mut Vec<String>) -> Vec<LogGlob> {
    // A folder of the node holds other pods' logs.
    let is_own = |mount| !is_of_kind(workload, mount, "hostPath");
    let found = mounts(workload).find(|(_, mount, path)| is_for_logs(path) && is_own(mount));
    let glob = found.and_then(|(.., path)| path.join("*.log").to_str()?.parse().ok());
    let glob = glob.unwrap_or_else(|| LogGlob(FALLBACK.to_owned()));
    warnings.push(format!(
        "{}: the sidecar reads {}. If the access log is elsewhere, name it with --log",
        workload.object, glob.0
    ));
    vec![glob]
}

/// Mounts an empty folder in the app, and gives the warning that this deserves.
fn add_volume(workload: &mut Workload<'_>, glob: &LogGlob) -> Result<String, InjectError> {
    let (object, folder) = (workload.object, glob.folder());
    if !is_for_logs(&folder) || folder == Path::new("/var/log") {
        return Err(InjectError::NoVolumeForLogs {
            object: object.to_string(),
            glob: glob.0.to_string(),
            folder: folder.to_path_buf(),
        });
    }
    let (index, app) =
        workload.app().map_or((0, String::new()), |app| (app.index, app.name.clone()));
    let name =
        format!("{VOLUME_PREFIX}logs-{}", items(&workload.template["spec"]["volumes"]).len());
    let mount = json!({"name": name, "mountPath": folder.to_string_lossy()});
    push(
        &mut workload.template,
        &["spec", "containers", &index.to_string(), "volumeMounts"],
        mount,
    );
    // A size limit would have the pod evicted.
    push(&mut workload.template, &["spec", "volumes"], json!({"name": name, "emptyDir": {}}));
    Ok(format!(
        "{object}: {} in the container {app} is now an empty volume. It hides what the image has \
         there, such as links to standard output, and nothing rotates the files in it",
        folder.display()
    ))
}

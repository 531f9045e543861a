//! Finds the files to read: each once, with its pod, and older rotations first.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use crate::k8s::conventions::{log_folder, run_of_log};
use crate::model::observation::PodName;
use crate::model::text::printable;

#[derive(Debug, thiserror::Error)]
#[error("cannot read {path}")]
pub struct ReadError {
    path: PathBuf,
    source: io::Error,
}

#[derive(Debug, Default)]
pub struct SavedFile {
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    pub size: Option<u64>,
    pub pod: Option<PodName>,
    pub container: Option<Arc<str>>,
}

impl SavedFile {
    pub fn failure(&self, error: io::Error) -> ReadError {
        failure(self.name(), error)
    }

    pub fn name(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new("standard input"))
    }
}

fn failure(path: &Path, error: io::Error) -> ReadError {
    ReadError { path: path.to_owned(), source: error }
}

pub fn list(paths: &[PathBuf], errors: &mut Vec<ReadError>) -> Vec<SavedFile> {
    let mut inputs = Vec::new();
    let mut seen = HashSet::new();
    for path in paths.iter().filter(|path| path.as_os_str() != "-") {
        walk(path, true, &mut seen, &mut inputs, errors);
    }
    let plain: HashSet<_> = inputs.iter().filter_map(|input| input.path.clone()).collect();
    let has_plain_copy = |path: &Path| {
        path.extension().is_some_and(|end| end == "gz") && plain.contains(&path.with_extension(""))
    };
    inputs.retain(|input| !input.path.as_deref().is_some_and(has_plain_copy));
    inputs.sort_by_cached_key(|input| (input.pod.clone(), input.path.as_deref().map(age)));
    if paths.iter().any(|path| path.as_os_str() == "-") {
        inputs.insert(inputs.partition_point(|input| input.pod.is_none()), SavedFile::default());
    }
    inputs
}

fn walk(
    path: &Path,
    is_named: bool,
    seen: &mut HashSet<(u64, u64)>,
    inputs: &mut Vec<SavedFile>,
    errors: &mut Vec<ReadError>,
) {
    let metadata = match fs::metadata(path) {
        Ok(metadata) => metadata,
        // A link to the log of a container that has gone.
        Err(error) if !is_named && error.kind() == io::ErrorKind::NotFound => return,
        Err(error) => return errors.push(failure(path, error)),
    };
    if !seen.insert((metadata.dev(), metadata.ino())) {
        return;
    }
    if metadata.is_dir() {
        let entries =
            fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut entries: Vec<PathBuf> = match entries {
            Ok(entries) => entries,
            Err(error) => return errors.push(failure(path, error)),
        };
        entries.sort();
        for entry in entries {
            let name = entry.file_name().unwrap_or_default().to_string_lossy();
            if !name.starts_with('.') && !name.ends_with(".tmp") {
                walk(&entry, false, seen, inputs, errors);
            }
        }
    } else if is_named || metadata.is_file() {
        let origin = origin(path).or_else(|| origin(&fs::canonicalize(path).ok()?));
        let (pod, container) = origin.unzip();
        let size = metadata.is_file().then_some(metadata.len());
        inputs.push(SavedFile { path: Some(path.to_owned()), size, pod, container });
    }
}

/// The pod and container that the kubelet's paths name.
fn origin(path: &Path) -> Option<(PodName, Arc<str>)> {
    let mut upwards = path.iter().rev().map(|part| part.to_str().unwrap_or_default());
    let name = upwards.next()?;
    let named = |namespace, pod, container| {
        Some((PodName::new(namespace, pod), printable(container).into()))
    };
    // POD_NAMESPACE_CONTAINER-ID.log
    if let Some((names, id)) = name.strip_suffix(".log").and_then(|stem| stem.rsplit_once('-'))
        && id.len() >= 12
        && id.bytes().all(|byte| byte.is_ascii_hexdigit())
        && let [pod, namespace, container] = names.split('_').collect::<Vec<_>>()[..]
    {
        return named(namespace, pod, container);
    }
    // NAMESPACE_POD_UID/CONTAINER/RESTARTS.log
    run_of_log(name)?;
    let container = upwards.next()?;
    let [namespace, pod, _uid] = log_folder(upwards.next()?)?;
    named(namespace, pod, container)
}

/// Sorts `a.log.10`, `a.log.2`, `a.log-20250311` and `a.log` in that order. It matters only where
/// lines have no times.
fn age(path: &Path) -> (usize, String, bool, Reverse<u16>, String) {
    let name = path.to_string_lossy();
    let name = name.trim_end_matches(".gz");
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || ".-_".contains(c));
    let suffix = &name[stem.len()..];
    let number = suffix.trim_start_matches('.').parse().unwrap_or(0);
    (stem.len(), stem.to_owned(), suffix.is_empty(), Reverse(number), suffix.to_owned())
}

//! Reads the manifests under a folder, and passes over what only looks like one.

use std::io;
use std::path::{Path, PathBuf};

use super::kustomization::{self, Kustomization};
use super::{read_file, unreadable};
use crate::check::Skipped;
use crate::clouds;
use crate::k8s::{Input, LoadError, Store};
use crate::yaml::node::Value;
use crate::yaml::parse::parse;

/// What a template language leaves in a file that has not been rendered.
const TEMPLATE_MARKS: [&str; 5] = ["{{", "{%", "${", ": $", "<%"];

#[derive(Debug, Default)]
pub struct Folder {
    /// In order of path. Each holds at least one object.
    pub files: Vec<(PathBuf, Input)>,
    /// None of these files has been through them.
    pub kustomizations: Vec<Kustomization>,
    pub skipped: Skipped,
    pub errors: Vec<LoadError>,
}

/// Reads YAML and JSON files at any depth. Hidden entries and links to folders are left out.
pub fn read_folder(root: &Path, namespace: Option<&str>) -> Folder {
    let mut folder = Folder::default();
    let mut paths = Vec::new();
    folder.walk(root, &mut paths);

    let (kustomizations, paths): (Vec<_>, Vec<_>) =
        paths.into_iter().partition(|path| kustomization::is_one(path));

    let kustomizations: Vec<_> =
        kustomizations.iter().map(|path| folder.read_kustomization(path)).collect();
    for path in paths {
        if !kustomizations.iter().any(|one| one.has_patch_file(&path)) {
            let input = read_file(&path, namespace);
            folder.add(path, input);
        }
    }
    kustomization::leave_out_patched(&kustomizations, &mut folder);
    Folder { kustomizations, ..folder }
}

pub fn kustomizations_under(root: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    Folder::default().walk(root, &mut paths);
    paths.retain(|path| kustomization::is_one(path));
    paths
}

impl Folder {
    fn walk(&mut self, folder: &Path, paths: &mut Vec<PathBuf>) {
        if folder.join("Chart.yaml").exists() && folder.join("templates").is_dir() {
            return self.skipped.charts.push(folder.to_owned());
        }
        let mut entries = match folder.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>)
        {
            Ok(entries) => entries,
            Err(error) => return self.errors.push(unreadable(folder, error)),
        };
        entries.sort_by_key(std::fs::DirEntry::file_name);
        for entry in entries {
            let name = entry.file_name().to_string_lossy().to_lowercase();
            let path = entry.path();
            if name.starts_with('.') || name == "node_modules" {
                continue;
            }
            let is_yaml_or_json = [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end));
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.walk(&path, paths);
            } else if (is_yaml_or_json || kustomization::is_one(&path)) && path.is_file() {
                paths.push(path);
            }
        }
    }

    /// A kustomization that cannot be read is an error, since its patches would be taken for whole
    /// manifests.
    fn read_kustomization(&mut self, path: &Path) -> Kustomization {
        let mut input = read_file(path, None);
        // It need not be a Kubernetes object, so only broken YAML and a failure to read count.
        let documents = parse(&input.text);
        if documents.iter().all(Result::is_ok) {
            input.errors.retain(|error| error.line.is_none());
        }
        if is_unrendered(&input) {
            self.skipped.templates.push(path.to_owned());
        } else {
            self.errors.append(&mut input.errors);
        }
        let tree = documents.into_iter().next().and_then(Result::ok);
        Kustomization::new(path, &tree.unwrap_or(Value::Null.into()))
    }

    fn add(&mut self, path: PathBuf, mut input: Input) {
        // A file that could not be opened has no text, and its error has no line.
        let was_read = input.errors.iter().all(|error| error.line.is_some());
        let has_manifest_keys =
            ["apiVersion", "compute#"].iter().any(|key| input.text.contains(key));
        if was_read && (!has_manifest_keys || (input.objects.is_empty() && input.errors.is_empty()))
        {
            self.skipped.other_files.push(path);
        } else if is_unrendered(&input) {
            self.skipped.templates.push(path);
        } else {
            self.errors.append(&mut input.errors);
            if !input.objects.is_empty() {
                self.files.push((path, input));
            }
        }
    }
}

/// A valid manifest can hold such marks too, in an alert's text or a script.
fn is_unrendered(input: &Input) -> bool {
    if !TEMPLATE_MARKS.iter().any(|mark| input.text.contains(mark)) {
        return false;
    }
    let mut store = Store::default();
    let mut objects = input.objects.iter().cloned();
    !input.errors.is_empty() || objects.any(|object| clouds::add_to(&mut store, object).is_err())
}

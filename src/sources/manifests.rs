//! Finds and reads manifests in files, folders and standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::k8s::object::MAX_INPUT_BYTES;
use crate::k8s::{Input, LoadError, Object, Store, load};
use crate::lb;

/// Reads one file, or standard input for `-`.
pub fn read_file(path: &Path, namespace: Option<&str>) -> Input {
    let is_stdin = path == Path::new("-");
    let source: io::Result<Box<dyn Read>> = if is_stdin {
        Ok(Box::new(io::stdin()))
    } else {
        File::open(path).map(|file| Box::new(file) as _)
    };
    let mut bytes = Vec::new();
    match source.and_then(|source| source.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes))
    {
        Ok(_) => load(&name_of(path), &bytes, namespace),
        Err(error) => Input { errors: vec![unreadable(path, error)], ..Input::default() },
    }
}

/// What is under a folder.
#[derive(Debug, Default)]
pub struct Found {
    /// In order of name.
    pub files: Vec<PathBuf>,
    pub warnings: Vec<String>,
    pub errors: Vec<LoadError>,
}

/// Finds YAML and JSON files at any depth. Hidden entries and links to folders are left out.
pub fn find(folder: &Path) -> Found {
    let mut found = Found::default();
    found.walk(folder);
    found
}

impl Found {
    fn walk(&mut self, folder: &Path) {
        let shown = crate::model::text::shell_word(&folder.to_string_lossy());
        if folder.join("Chart.yaml").exists() && folder.join("templates").is_dir() {
            let cause = format!(
                "it is a Helm chart. Render it: `helm template {shown} | probelens check -f -`"
            );
            return self.errors.push(unreadable(folder, cause));
        }
        if ["kustomization.yaml", "kustomization.yml"].iter().any(|name| folder.join(name).exists())
        {
            self.warnings.push(format!(
                "{shown} is read without its kustomization. \
                 To apply it: `kubectl kustomize {shown} | probelens check -f -`"
            ));
        }
        let mut entries = match folder.read_dir().and_then(Iterator::collect::<io::Result<Vec<_>>>)
        {
            Ok(entries) => entries,
            Err(error) => return self.errors.push(unreadable(folder, error)),
        };
        entries.sort_by_key(std::fs::DirEntry::file_name);
        for entry in entries {
            let (name, path) = (entry.file_name().to_string_lossy().to_lowercase(), entry.path());
            if name.starts_with('.') || name == "node_modules" {
                continue;
            }
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                self.walk(&path);
            } else if [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end))
                && path.is_file()
            {
                self.files.push(path);
            }
        }
    }
}

pub fn unreadable(path: &Path, cause: impl ToString) -> LoadError {
    LoadError { file: name_of(path).into(), line: None, cause: cause.to_string() }
}

fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "<stdin>".to_owned() } else { path.display().to_string() }
}

/// Files and folders, as far as they could be read.
#[derive(Debug, Default)]
pub struct Loaded {
    pub store: Store,
    pub warnings: Vec<String>,
    pub errors: Vec<LoadError>,
}

pub fn load_all(paths: &[PathBuf], namespace: Option<&str>) -> Loaded {
    let mut loaded = Loaded::default();
    for path in paths {
        let found = if path.is_dir() {
            find(path)
        } else {
            Found { files: vec![path.clone()], ..Found::default() }
        };
        let errors_before = loaded.errors.len();
        loaded.warnings.extend(found.warnings);
        loaded.errors.extend(found.errors);
        let mut has_objects = false;
        for file in &found.files {
            let input = read_file(file, namespace);
            has_objects |= !input.objects.is_empty();
            loaded.errors.extend(input.errors);
            input.objects.into_iter().for_each(|object| loaded.add(object));
        }
        // An empty pipe most often means that the command before it failed.
        if !has_objects && loaded.errors.len() == errors_before {
            loaded.errors.push(unreadable(path, "it holds no Kubernetes objects"));
        }
    }
    loaded
}

impl Loaded {
    fn add(&mut self, object: Object) {
        match lb::add_to(&mut self.store, object.clone()) {
            Ok(Some(old)) if old.tree.to_json() != object.tree.to_json() => {
                if let (Some(first), Some(second)) = (old.place(0), object.place(0)) {
                    self.warnings.push(format!(
                        "{object} is at {first} and again at {second}. The later one counts"
                    ));
                }
            }
            Ok(_) => {}
            Err(error) => self.errors.push(error),
        }
    }
}

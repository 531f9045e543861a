//! Turns the arguments of `-f` into stores, one for each set of manifests that is deployed
//! together.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::kustomization::share_out_bases;
use super::{read_file, read_folder, unreadable};
use crate::check::{ManifestSet, Skipped, separate};
use crate::clouds;
use crate::k8s::{LoadError, Object, Store};
use crate::model::text::shell_word;

/// Files and folders, as far as they could be read.
#[derive(Debug, Default)]
pub struct Loaded {
    /// Never empty. Where there are several, each has the name of its folder.
    pub stores: Vec<(Option<Arc<str>>, Store)>,
    pub skipped: Skipped,
    pub warnings: Vec<String>,
    pub errors: Vec<LoadError>,
}

/// An argument that holds a single set of manifests is added to every set of the other arguments.
/// Of two objects with one name the later wins, as with kubectl.
pub fn load_all(paths: &[PathBuf], namespace: Option<&str>) -> Loaded {
    let mut loaded = Loaded::default();
    let arguments: Vec<_> = paths.iter().map(|path| loaded.read(path, namespace)).collect();

    let separate_sets = arguments.iter().filter(|sets| sets.len() > 1).flatten();
    let mut own_sets: Vec<_> = separate_sets.map(Some).collect();
    if own_sets.is_empty() {
        own_sets.push(None);
    }
    for own in own_sets {
        let mut store = Store::default();
        for sets in &arguments {
            let is_included = |set: &&ManifestSet| {
                sets.len() == 1 || own.is_some_and(|own| std::ptr::eq(own, *set))
            };
            for object in sets.iter().filter(is_included).flat_map(|set| &set.objects) {
                loaded.add(&mut store, object);
            }
        }
        loaded.stores.push((own.map(|set| set.folder.to_string_lossy().into()), store));
    }
    loaded
}

impl Loaded {
    fn read(&mut self, path: &Path, namespace: Option<&str>) -> Vec<ManifestSet> {
        if !path.is_dir() {
            let input = read_file(path, namespace);
            // An empty pipe most often means that the command before it failed.
            if input.objects.is_empty() && input.errors.is_empty() {
                self.errors.push(unreadable(path, "it holds no Kubernetes objects"));
            }
            self.errors.extend(input.errors);
            return vec![ManifestSet { folder: path.to_owned(), objects: input.objects }];
        }

        let folder = read_folder(path, namespace);
        if folder.skipped.charts == [path] {
            let shown = shell_word(&path.to_string_lossy());
            let cause = format!(
                "it is a Helm chart. Render it: `helm template {shown} | probelens check \
                    -f -`"
            );
            self.errors.push(unreadable(path, cause));
            return Vec::new();
        }
        if folder.files.is_empty() && folder.errors.is_empty() && !folder.skipped.needs_rendering()
        {
            self.errors.push(unreadable(path, "it holds no Kubernetes objects"));
        }
        self.errors.extend(folder.errors);
        self.skipped.extend(folder.skipped);
        let mut files =
            folder.files.into_iter().map(|(path, input)| (path, input.objects)).collect();
        share_out_bases(&folder.kustomizations, &mut files);
        separate(path, files)
    }

    /// An object that several sets share is added to each, but its warning or error is reported
    /// once.
    fn add(&mut self, store: &mut Store, object: &Object) {
        match clouds::add_to(store, object.clone()) {
            Ok(Some(old)) if old.tree != object.tree => {
                let Some((first, second)) = old.place(0).zip(object.place(0)) else { return };
                let warning =
                    format!("{object} is at {first} and again at {second}. The later one counts");
                if !self.warnings.contains(&warning) {
                    self.warnings.push(warning);
                }
            }
            Err(error) if !self.errors.contains(&error) => self.errors.push(error),
            Ok(_) | Err(_) => {}
        }
    }
}

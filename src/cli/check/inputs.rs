//! Gathers the manifests that `-f` names. What cannot be read is reported, and the rest is still judged.

use std::path::{Path, PathBuf};

use super::Source;
use crate::cli::output;
use crate::k8s::LoadError;
use crate::lb::gke::Inventory;
use crate::sources::manifests as files;

pub fn read(paths: &[PathBuf], namespace: Option<&str>) -> Source {
    let (mut inventory, mut errors) = (Inventory::default(), Vec::new());
    for path in paths {
        let mut found = if path.is_dir() {
            files::find(path)
        } else {
            files::Found { files: vec![path.clone()], ..Default::default() }
        };
        found.warnings.iter().for_each(|warning| output::print_warning(warning));
        let mut is_empty = true;
        for file in &found.files {
            let input = files::read_file(file, namespace);
            is_empty &= input.objects.is_empty();
            found.errors.extend(input.errors);
            found
                .errors
                .extend(input.objects.into_iter().filter_map(|object| inventory.add(object).err()));
        }
        errors.extend((is_empty && found.errors.is_empty()).then(|| no_objects(path)));
        errors.extend(found.errors);
    }
    inventory.warnings.iter().for_each(|warning| output::print_warning(warning));
    let has_errors = !errors.is_empty();
    errors.into_iter().for_each(|error| output::print_error(&error.into()));
    Source { inventory, name: "the input".to_owned(), notes: Vec::new(), has_errors, api: None }
}

/// An empty pipe most often means that the command before it failed.
fn no_objects(path: &Path) -> LoadError {
    files::unreadable(path, "it holds no Kubernetes objects")
}

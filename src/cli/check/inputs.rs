//! Gathers the manifests that `-f` names. What cannot be read is reported, and the rest is still judged.

use std::path::PathBuf;

use super::Input;
use crate::cli::output;
use crate::sources::manifests;

pub fn read(paths: &[PathBuf], namespace: Option<&str>) -> Input {
    let loaded = manifests::load_all(paths, namespace);
    loaded.warnings.iter().for_each(|warning| output::print_warning(warning));
    let has_errors = !loaded.errors.is_empty();
    loaded.errors.into_iter().for_each(|error| output::print_error(&error.into()));
    Input { store: loaded.store, name: "the input".to_owned(), has_errors, api: None }
}

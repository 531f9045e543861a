//! Finds and reads manifests in files, folders and standard input.
//!
//! A file that is named must be a manifest, or that is an error. A folder may be a whole
//! repository, so what in it is a chart, a template, a patch or no manifest at all is skipped, and
//! counted.

mod folder;
mod kustomization;
mod sets;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub use folder::{Folder, read_folder};
pub use kustomization::Overlays;
pub use sets::load_all;

use crate::k8s::{Input, LoadError, MAX_INPUT_BYTES, STANDARD_INPUT, load};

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

pub fn unreadable(path: &Path, cause: impl ToString) -> LoadError {
    LoadError { file: name_of(path).into(), line: None, cause: cause.to_string() }
}

fn name_of(path: &Path) -> String {
    if path == Path::new("-") { STANDARD_INPUT.to_owned() } else { path.display().to_string() }
}

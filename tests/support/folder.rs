//! Folders that last as long as a test.

use std::fs;

use tempfile::TempDir;

/// Each file is its path in the folder, and its text.
pub fn folder_of(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    add_files(&folder, files);
    folder
}

pub fn add_files(folder: &TempDir, files: &[(&str, &str)]) {
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

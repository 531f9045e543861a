//! Finds the files that rotation leaves beside a log.

use std::fs::Metadata;
use std::path::{Path, PathBuf};

const NOT_PLAIN: [&str; 7] = ["gz", "bz2", "xz", "zst", "zip", "lz4", "tmp"];

pub fn is_plain(path: &Path) -> bool {
    path.extension().is_none_or(|extension| !NOT_PLAIN.iter().any(|known| extension == *known))
}

/// Whether `path` is named as an older part of `log`, such as `access.log.1` or `access.log-20260311`.
pub fn is_rotation_of(path: &Path, log: &Path) -> bool {
    let name = path.as_os_str().as_encoded_bytes();
    match name.strip_prefix(log.as_os_str().as_encoded_bytes()) {
        Some([b'.' | b'-' | b'_', suffix @ ..]) => {
            matches!(suffix, b"old" | b"bak") || suffix.first().is_some_and(u8::is_ascii_digit)
        }
        _ => false,
    }
}

/// The uncompressed rotations of `log`, the least recently written first.
pub fn rotations_of(log: &Path) -> Vec<(PathBuf, Metadata)> {
    let folder = log.parent().filter(|folder| !folder.as_os_str().is_empty());
    let entries = folder.unwrap_or(Path::new(".")).read_dir().into_iter().flatten().flatten();
    let mut rotations: Vec<_> = entries
        .map(|entry| log.with_file_name(entry.file_name()))
        .filter(|path| is_rotation_of(path, log) && is_plain(path))
        .filter_map(|path| path.metadata().ok().map(|metadata| (path, metadata)))
        .collect();
    rotations.sort_by_key(|(_, metadata)| metadata.modified().ok());
    rotations
}

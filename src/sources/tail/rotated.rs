//! Finds the files that rotation leaves beside a log.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const NOT_PLAIN: [&str; 7] = ["gz", "bz2", "xz", "zst", "zip", "lz4", "tmp"];

/// A rotated file is last written at most this long after the log that replaces it.
const LONGEST_ROTATION: Duration = Duration::from_secs(150);

/// Whether it is neither compressed, nor a compression under way.
pub fn is_plain(path: &Path) -> bool {
    path.extension().is_none_or(|extension| !NOT_PLAIN.iter().any(|known| extension == *known))
}

/// Whether `path` is an older part of `log`.
pub fn is_rotation_of(path: &Path, log: &Path) -> bool {
    has_suffix(path, log) || (has_infix(path, log) && !is_written_long_after(path, log))
}

/// As in `access.log.1` or `access.log-20260311`.
fn has_suffix(path: &Path, log: &Path) -> bool {
    match bytes(path).strip_prefix(bytes(log)) {
        Some([b'.' | b'-' | b'_', suffix @ ..]) => {
            matches!(suffix, b"old" | b"bak") || suffix.first().is_some_and(u8::is_ascii_digit)
        }
        _ => false,
    }
}

/// As in `access.1.log` or `access-2026-03-11.log`. `access-1.log` and `access.8080.log` are more
/// likely a worker's or a port's own log.
fn has_infix(path: &Path, log: &Path) -> bool {
    if log.extension().is_none() || path.extension() != log.extension() {
        return false;
    }
    let (stem, log_stem) = (path.with_extension(""), log.with_extension(""));
    match bytes(&stem).strip_prefix(bytes(&log_stem)) {
        Some([b'.', b'0'..=b'9'] | [b'.', b'1'..=b'9', b'0'..=b'9']) => true,
        Some([b'.' | b'-' | b'_', date @ ..]) => {
            date.starts_with(b"20") && date.iter().filter(|byte| byte.is_ascii_digit()).count() >= 8
        }
        _ => false,
    }
}

/// Some servers write straight to dated files, and an old `log` may lie beside them.
fn is_written_long_after(path: &Path, log: &Path) -> bool {
    last_written(path).zip(last_written(log)).is_some_and(|(path, log)| {
        path.duration_since(log).is_ok_and(|later| later > LONGEST_ROTATION)
    })
}

pub fn last_written(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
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

#[cfg(test)]
mod tests {
    use std::fs::File;

    use super::*;

    #[test]
    fn rotations_are_told_from_other_logs_by_name() {
        let is_rotation = |name: &str| is_rotation_of(Path::new(name), Path::new("absent/app.log"));
        for name in ["app.log.1", "app.1.log", "app-20260311.log", "app.2026-03-11T08-14.log"] {
            assert!(is_rotation(&format!("absent/{name}")), "{name}");
        }
        for name in ["app.log", "app-1.log", "app.8080.log", "app.error.log", "app2.log"] {
            assert!(!is_rotation(&format!("absent/{name}")), "{name}");
        }
    }

    #[test]
    fn a_dated_file_that_is_written_long_after_the_log_is_a_log_of_its_own() {
        let folder = tempfile::tempdir().unwrap();
        let [log, dated] = ["app.log", "app-20260311.log"].map(|name| folder.path().join(name));
        let [file, _] = [&log, &dated].map(|path| File::create(path).unwrap());
        assert!(is_rotation_of(&dated, &log));
        file.set_modified(SystemTime::now() - 2 * LONGEST_ROTATION).unwrap();
        assert!(!is_rotation_of(&dated, &log));
    }
}

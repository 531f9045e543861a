//! Runs `check` on manifests from standard input.

use probelens::in_process::{self, Checked};
use serde_json::Value;

use super::command::{Finished, probelens_with_input};

pub fn check(manifests: impl AsRef<[u8]>, flags: &[&str]) -> Finished {
    probelens_with_input(&[&["check", "-f", "-"], flags].concat(), manifests)
}

/// The exit status and the JSON report.
pub fn report(manifests: impl AsRef<[u8]>, flags: &[&str]) -> (i32, Value) {
    let finished = check(manifests, &[flags, &["--format=json"]].concat());
    (finished.code, finished.json())
}

/// The JSON report and the printed fix, with no flags and no process, for tests of many set-ups.
pub fn check_in_process(manifests: &str) -> Checked {
    in_process::check(manifests).unwrap()
}

/// The manifests with the printed fix applied, as the later of two objects counts.
pub fn with_fix(manifests: impl AsRef<[u8]>, flags: &[&str]) -> String {
    let manifests = str::from_utf8(manifests.as_ref()).unwrap();
    let fix = check(manifests, &[flags, &["--print-fix"]].concat()).stdout;
    assert!(!fix.is_empty(), "no fix for\n{manifests}");
    format!("{manifests}\n---\n{}", with_health_path(&fix, "/healthz"))
}

/// Fills in the placeholder of a printed fix, as its user would.
pub fn with_health_path(fix: &str, path: &str) -> String {
    fix.replace("/YOUR-HEALTH-PATH", path)
}

/// A file that lasts as long as the value does, and its path.
pub fn file_with(text: &str) -> (tempfile::NamedTempFile, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let path = file.path().display().to_string();
    (file, path)
}

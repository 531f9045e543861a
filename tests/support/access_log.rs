//! An access log that a test writes itself.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use tempfile::TempDir;

use super::http::{GOOGLE_HC, KUBE_PROBE};

/// A line of the combined format, dated now.
pub fn line(agent: &str, path: &str, status: u16) -> String {
    let time = jiff::Timestamp::now().strftime("%d/%b/%Y:%H:%M:%S %z");
    format!("10.0.0.1 - - [{time}] \"GET {path} HTTP/1.1\" {status} 2 \"-\" \"{agent}\"\n")
}

/// Three checks of each checker. The kubelet's pass on `/ready`.
pub fn checks(lb_path: &str, lb_status: u16) -> String {
    (line(KUBE_PROBE, "/ready", 200) + &line(GOOGLE_HC, lb_path, lb_status)).repeat(3)
}

pub struct AccessLog(TempDir);

impl AccessLog {
    /// The file does not exist until it is written.
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn folder(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self) -> String {
        self.beside("access.log")
    }

    pub fn beside(&self, name: &str) -> String {
        self.folder().join(name).display().to_string()
    }

    pub fn append(&self, bytes: impl AsRef<[u8]>) {
        let mut file = OpenOptions::new().create(true).append(true).open(self.path()).unwrap();
        file.write_all(bytes.as_ref()).unwrap();
    }
}

/// Lines as `kubectl logs --prefix` shows them.
pub fn of_pod(pod: &str, lines: &str) -> String {
    lines.lines().map(|line| format!("[pod/{pod}/web] {line}\n")).collect()
}

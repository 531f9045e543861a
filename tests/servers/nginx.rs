//! Real nginx, in a folder of its own.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::process::Process;

pub struct Nginx {
    pub process: Process,
    folder: TempDir,
}

impl Nginx {
    /// `http` is the body of the `http` block. It must listen on `port`.
    pub fn start(port: u16, http: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        // Under root, the workers run as another user and must still reopen the log.
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o755)).unwrap();
        let config = folder.path().join("nginx.conf");
        let temp_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"))
            .concat();
        let text = format!(
            "daemon off; pid nginx.pid; error_log error.log info; events {{}}
             http {{ access_log access.log; {temp_paths} {http} }}"
        );
        std::fs::write(&config, text).unwrap();
        let mut command = Command::new("nginx");
        command.args(["-e", "stderr", "-p"]).arg(folder.path()).arg("-c").arg(config);
        Self { process: Process::serve(&mut command, port), folder }
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn access_log(&self) -> PathBuf {
        self.folder().join("access.log")
    }
}

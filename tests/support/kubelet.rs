//! Writes container logs as containerd does, and rotates them as the kubelet does.

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jiff::{SignedDuration, Timestamp};

use super::http::{BROWSER, GOOGLE_HC, KUBE_PROBE};

/// The path that the load balancer asks for, and the status that it gets.
pub type Check = Option<(&'static str, u16)>;

pub const PASSING: Check = Some(("/healthz", 200));
pub const BEHIND_LOGIN: Check = Some(("/", 302));

/// The rounds in [`past`].
pub const PAST_ROUNDS: u64 = 6;

/// Times ten seconds apart, up to a moment ago.
pub fn past() -> impl Iterator<Item = Timestamp> {
    let now = Timestamp::now();
    (0..PAST_ROUNDS as i64).rev().map(move |n| now - SignedDuration::from_secs(10 * n + 1))
}

/// nginx's lines for a user's request, a probe of /healthz and the check.
pub fn round(time: Timestamp, check: Check) -> Vec<String> {
    let line = |source: &str, path: &str, status: u16, agent: &str| {
        let time = time.strftime("%d/%b/%Y:%H:%M:%S +0000");
        format!("{source} - - [{time}] \"GET {path} HTTP/1.1\" {status} 2 \"-\" \"{agent}\"")
    };
    let mut lines = vec![
        line("35.191.9.9", "/cart", 200, BROWSER),
        line("10.8.0.1", "/healthz", 200, KUBE_PROBE),
    ];
    lines.extend(check.map(|(path, status)| line("35.191.3.4", path, status, GOOGLE_HC)));
    lines
}

pub struct ContainerLog {
    pub pod_folder: PathBuf,
    folder: PathBuf,
    restarts: u32,
    rotations: u32,
    file: File,
    check: Check,
}

impl ContainerLog {
    /// `pod` is `NAMESPACE_POD_UID`.
    pub fn create(root: &Path, pod: &str, check: Check) -> Self {
        let (pod_folder, folder) = (root.join(pod), root.join(pod).join("app"));
        fs::create_dir_all(&folder).unwrap();
        let file = open(&folder.join("0.log"));
        Self { pod_folder, folder, restarts: 0, rotations: 0, file, check }
    }

    /// Makes it an hour old, with [`PAST_ROUNDS`] of requests.
    pub fn with_past(mut self) -> Self {
        past().for_each(|time| self.write_at(time));
        let long_ago = SystemTime::now() - Duration::from_secs(3600);
        File::open(&self.pod_folder).unwrap().set_modified(long_ago).unwrap();
        self
    }

    pub fn write_round(&mut self) {
        self.write_at(Timestamp::now());
    }

    /// One round goes to the renamed file, as it can before the runtime reopens, and one to the new.
    pub fn rotate(&mut self) {
        self.rotations += 1;
        let rotated = format!("{}.log.20260311-0814{:02}", self.restarts, self.rotations);
        fs::rename(self.path(), self.folder.join(rotated)).unwrap();
        self.write_round();
        self.file = open(&self.path());
        self.write_round();
    }

    /// One round is the old container's last, and one the new one's first.
    pub fn restart(&mut self) {
        self.write_round();
        self.restarts += 1;
        self.file = open(&self.path());
        self.write_round();
    }

    fn path(&self) -> PathBuf {
        self.folder.join(format!("{}.log", self.restarts))
    }

    fn write_at(&mut self, time: Timestamp) {
        let wrap = |line: &String| format!("{time:.9} stdout F {line}\n");
        let text: String = round(time, self.check).iter().map(wrap).collect();
        self.file.write_all(text.as_bytes()).unwrap();
    }
}

fn open(path: &Path) -> File {
    OpenOptions::new().create(true).append(true).open(path).unwrap()
}

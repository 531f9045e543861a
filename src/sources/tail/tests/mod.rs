//! The tailer on real files, polled by a stepped clock.

mod hazards;
mod model;

use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use super::{LogFollower, ReadFrom};
use crate::decode::logs::{LogReader, LogSettings};
use crate::model::observation::Arrival;
use crate::model::probers::Probers;

/// A check whose path is its number.
fn line(number: u32) -> String {
    let request = format!("\"GET /{number} HTTP/1.1\" 200 2 \"-\" \"GoogleHC/1.0\"");
    format!("10.0.0.1 - - [11/Mar/2026:08:14:07 +0000] {request}\n")
}

fn write(file: &mut File, numbers: impl IntoIterator<Item = u32>) {
    file.write_all(numbers.into_iter().map(line).collect::<String>().as_bytes()).unwrap();
}

struct Rig {
    folder: TempDir,
    follower: LogFollower,
    now: Instant,
    seen: Vec<u32>,
    arrivals: Vec<Arrival>,
}

impl Rig {
    fn new(start: ReadFrom) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let settings = Arc::new(LogSettings::new(Probers::new(&[])));
        let follower = LogFollower::new(
            folder.path().join("access.log"),
            start,
            LogReader::new(settings, None),
        );
        Self { folder, follower, now: Instant::now(), seen: Vec::new(), arrivals: Vec::new() }
    }

    fn path(&self, suffix: &str) -> PathBuf {
        self.folder.path().join(format!("access.log{suffix}"))
    }

    fn open(&self) -> File {
        OpenOptions::new().create(true).append(true).open(self.path("")).unwrap()
    }

    fn rename(&self, suffix: &str) {
        fs::rename(self.path(""), self.path(suffix)).unwrap();
    }

    /// Returns the numbers that are new since the last call.
    fn poll(&mut self) -> Vec<u32> {
        self.poll_after(Duration::from_millis(1))
    }

    fn poll_after(&mut self, wait: Duration) -> Vec<u32> {
        self.now += wait;
        let before = self.seen.len();
        self.follower.poll(self.now, &mut [0; 4096], &mut |_, observation, arrival| {
            self.seen.push(observation.path.unwrap().as_str()[1..].parse().unwrap());
            self.arrivals.push(arrival);
        });
        self.seen[before..].to_vec()
    }

    /// The files of this folder that the process has open.
    #[cfg(target_os = "linux")]
    fn open_files(&self) -> usize {
        let descriptors = fs::read_dir("/proc/self/fd").unwrap().flatten();
        let targets = descriptors.filter_map(|entry| fs::read_link(entry.path()).ok());
        targets.filter(|target| target.starts_with(self.folder.path())).count()
    }
}

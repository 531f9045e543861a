//! The logs of one pod's containers, through their restarts.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::layout::{runs, subfolders};
use crate::decode::logs::{LogReader, LogSettings};
use crate::k8s::conventions::OWN_CONTAINER;
use crate::model::observation::PodName;
use crate::model::text::printable;
use crate::sources::handle::SourceHandle;
use crate::sources::node::state_of_logs;
use crate::sources::tail::{LogFollower, ReadFrom};
use crate::verdict::SourceState;

/// Further containers of a pod are not read, and that is shown as trouble.
const MAX_CONTAINERS: usize = 64;

#[derive(Debug)]
struct ContainerLog {
    follower: LogFollower,
    run: u32,
    /// The next run's log. It is opened after one more read of the present run's.
    next_log: Option<PathBuf>,
    /// False once the kubelet has cleared its log away.
    has_log: bool,
}

#[derive(Debug)]
pub struct ContainerLogs {
    by_name: BTreeMap<String, ContainerLog>,
    /// For the logs that the next scan finds.
    start: ReadFrom,
    failure: Option<String>,
    /// probelens runs in this pod.
    pub has_sidecar: bool,
}

impl ContainerLogs {
    pub fn new(start: ReadFrom) -> Self {
        Self { by_name: BTreeMap::new(), start, failure: None, has_sidecar: false }
    }

    /// Looks for new containers, and for new runs of the known ones.
    pub fn scan(&mut self, pod: &PodName, folder: &Path, settings: &Arc<LogSettings>) {
        // A folder that is not found has just been removed with its pod, which is no failure.
        let failure = self.try_scan(pod, folder, settings).err();
        let failure = failure.filter(|error| error.kind() != io::ErrorKind::NotFound);
        self.failure = failure
            .map(|error| format!("cannot read {}: {error}", printable(&folder.to_string_lossy())));
        self.by_name.retain(|_, container| container.has_log || container.follower.is_open());
    }

    fn try_scan(
        &mut self,
        pod: &PodName,
        folder: &Path,
        settings: &Arc<LogSettings>,
    ) -> io::Result<()> {
        self.by_name.values_mut().for_each(|container| container.has_log = false);
        let names = subfolders(folder)?;
        self.has_sidecar |= names.contains(OWN_CONTAINER);
        for name in names.iter().take(MAX_CONTAINERS) {
            let folder = folder.join(name);
            let runs = runs(&folder)?;
            let log_of = |run| folder.join(format!("{run}.log"));
            if let Some(container) = self.by_name.get_mut(name) {
                container.has_log = runs.last() >= Some(&container.run);
                // One run at a time, so that a short one is not passed over.
                if let Some(&run) = runs.iter().find(|&&run| run > container.run) {
                    container.run = run;
                    container.next_log = Some(log_of(run));
                }
                continue;
            }
            let first_run = match self.start {
                ReadFrom::NearEnd => runs.last(),
                ReadFrom::Beginning => runs.first(),
            };
            if let Some(&run) = first_run {
                let reader = LogReader::of_container(settings.clone(), pod, printable(name).into());
                let follower = LogFollower::new(log_of(run), self.start, reader);
                let container = ContainerLog { follower, run, next_log: None, has_log: true };
                self.by_name.insert(name.clone(), container);
            }
        }
        self.start = ReadFrom::Beginning;
        if names.len() > MAX_CONTAINERS {
            return Err(io::Error::other(format!("it has more than {MAX_CONTAINERS} containers")));
        }
        Ok(())
    }

    /// Reads a share of each log. True if more is waiting.
    pub fn read(
        &mut self,
        pod: &PodName,
        handle: &SourceHandle,
        now: Instant,
        buffer: &mut [u8],
    ) -> bool {
        for ContainerLog { follower, next_log, .. } in self.by_name.values_mut() {
            follower.poll(now, buffer, &mut |_, observation, arrival| {
                handle.observe(Some(pod), observation, arrival);
            });
            handle.count_lines(follower.take_counts());
            if let Some(log) = next_log.take() {
                follower.move_to(log);
            }
        }
        self.by_name.values().any(|container| container.follower.is_behind())
    }

    pub fn trouble(&self, now: Instant) -> Option<String> {
        let mut present = self.by_name.values().filter(|container| container.has_log);
        self.failure
            .clone()
            .or_else(|| present.find_map(|container| container.follower.trouble(now)))
    }

    pub fn state(&self, now: Instant) -> SourceState {
        let states = self.by_name.values().map(|container| container.follower.profile().into());
        SourceState { is_stalled: self.trouble(now).is_some(), ..state_of_logs(states) }
    }
}

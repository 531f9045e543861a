//! The logs of one pod's containers, through their restarts.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::layout::{runs, subfolders};
use crate::daemon::Monitor;
use crate::decode::logs::{LogReader, LogSettings};
use crate::k8s::conventions::OWN_CONTAINER;
use crate::model::observation::PodName;
use crate::model::text::printable;
use crate::sources::node::combined;
use crate::sources::tail::{Start, Stream};
use crate::verdict::SourceState;

/// Further containers of a pod are not read, and that is shown as trouble.
const MAX_CONTAINERS: usize = 64;

#[derive(Debug)]
struct Container {
    stream: Stream,
    run: u32,
    /// Where to go on, once the present run's file has had a last look.
    next_log: Option<PathBuf>,
    /// False once the kubelet has cleared its log away.
    has_log: bool,
}

#[derive(Debug)]
pub struct Containers {
    by_name: BTreeMap<String, Container>,
    /// For the logs that the next scan finds.
    start: Start,
    failure: Option<String>,
    /// probelens runs in this pod.
    pub has_sidecar: bool,
}

impl Containers {
    pub fn new(start: Start) -> Self {
        Self { by_name: BTreeMap::new(), start, failure: None, has_sidecar: false }
    }

    /// Looks for new containers, and for new runs of the known ones.
    pub fn scan(&mut self, pod: &PodName, folder: &Path, settings: &Arc<LogSettings>) {
        // What is not found was removed just now.
        let failure = self.try_scan(pod, folder, settings).err();
        let failure = failure.filter(|error| error.kind() != io::ErrorKind::NotFound);
        self.failure = failure
            .map(|error| format!("cannot read {}: {error}", printable(&folder.to_string_lossy())));
        self.by_name.retain(|_, container| container.has_log || container.stream.is_open());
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
            let (runs, log_of) = (runs(&folder)?, |run| folder.join(format!("{run}.log")));
            if let Some(container) = self.by_name.get_mut(name) {
                container.has_log = runs.last() >= Some(&container.run);
                // One run at a time, so that a short one is not passed over.
                if let Some(&run) = runs.iter().find(|&&run| run > container.run) {
                    (container.run, container.next_log) = (run, Some(log_of(run)));
                }
            } else if let Some(&run) =
                if self.start == Start::NearEnd { runs.last() } else { runs.first() }
            {
                let reader = LogReader::of_container(settings.clone(), pod, printable(name).into());
                let stream = Stream::new(log_of(run), self.start, reader);
                let container = Container { stream, run, next_log: None, has_log: true };
                self.by_name.insert(name.clone(), container);
            }
        }
        self.start = Start::Beginning;
        if names.len() > MAX_CONTAINERS {
            return Err(io::Error::other(format!("it has more than {MAX_CONTAINERS} containers")));
        }
        Ok(())
    }

    /// Reads a share of each log. True if more is waiting.
    pub fn read(
        &mut self,
        pod: &PodName,
        monitor: &Monitor,
        now: Instant,
        scratch: &mut [u8],
    ) -> bool {
        for Container { stream, next_log, .. } in self.by_name.values_mut() {
            stream.poll(now, scratch, &mut |_, observation, arrival| {
                monitor.observe(Some(pod), observation, arrival);
            });
            monitor.counters.add(stream.take_counts());
            if let Some(log) = next_log.take() {
                stream.move_to(log);
            }
        }
        self.by_name.values().any(|container| container.stream.is_behind())
    }

    pub fn trouble(&self, now: Instant) -> Option<String> {
        let mut present = self.by_name.values().filter(|container| container.has_log);
        self.failure.clone().or_else(|| present.find_map(|container| container.stream.trouble(now)))
    }

    pub fn state(&self, now: Instant) -> SourceState {
        let states = self.by_name.values().map(|container| container.stream.profile().into());
        SourceState { is_stalled: self.trouble(now).is_some(), ..combined(states) }
    }
}

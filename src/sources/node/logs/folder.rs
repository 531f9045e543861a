//! One pod's log folder, which the kubelet keeps for a while after the pod has gone.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use jiff::Timestamp;

use super::containers::Containers;
use super::layout::pod_of;
use crate::daemon::{Listing, Monitor};
use crate::decode::logs::LogSettings;
use crate::model::observation::PodName;
use crate::sources::node::awaiting_logs;
use crate::sources::node::pods::{PodRecord, Roster, workload_from_name};
use crate::sources::tail::Start;
use crate::verdict::PodFacts;

#[derive(Debug)]
pub struct PodFolder {
    pub pod: PodName,
    /// Tells which of two pods with one name is the later.
    pub created: SystemTime,
    path: PathBuf,
    uid: String,
    found_at: Instant,
    was_in_roster: bool,
    has_sidecar: bool,
    /// What stands in for the API server's facts.
    guess: PodFacts,
    start: Start,
    /// `None` while the pod is not a target.
    containers: Option<Containers>,
}

impl PodFolder {
    pub fn new(path: PathBuf, start: Start, found_at: Instant) -> Option<Self> {
        let (pod, uid) = pod_of(path.file_name()?.to_str()?)?;
        let metadata = path.metadata().ok()?;
        // It last changed when a container first started.
        let changed = metadata.modified().ok()?;
        let guess = PodFacts {
            workload: Some(workload_from_name(pod.pod()).into()),
            started: Timestamp::try_from(changed).ok(),
            ..PodFacts::default()
        };
        Some(Self {
            pod,
            created: metadata.created().unwrap_or(changed),
            uid: uid.to_owned(),
            path,
            found_at,
            was_in_roster: false,
            has_sidecar: false,
            guess,
            start,
            containers: None,
        })
    }

    fn record<'a>(&self, roster: &'a Roster) -> Option<&'a PodRecord> {
        roster.pods.get(&self.pod).filter(|record| record.uid == self.uid)
    }

    /// Whether the pod lives, and is ours to read. One that the roster lacks may only be newer.
    pub fn is_candidate(&mut self, roster: &Roster) -> bool {
        let record = self.record(roster);
        self.was_in_roster |= record.is_some();
        let is_deleted = self.was_in_roster || roster.listed_at >= Some(self.found_at);
        !self.has_sidecar && record.map_or(!is_deleted, |record| !record.has_ended)
    }

    /// Makes the pod a target, or keeps its facts up to date.
    pub fn update(&mut self, roster: &Roster, monitor: &Monitor) {
        let facts = self.record(roster).map_or(&self.guess, |record| &record.facts);
        monitor.update(&self.pod, Listing::OnNode, |tracker| {
            tracker.pod.clone_from(facts);
            if self.containers.is_none() {
                tracker.set_log_state(awaiting_logs());
            }
        });
        self.containers.get_or_insert_with(|| Containers::new(self.start));
    }

    /// Looks for new logs. A pod with a sidecar is left to that, or each fault would be told twice.
    pub fn scan(&mut self, settings: &Arc<LogSettings>, monitor: &Monitor) {
        let Some(containers) = &mut self.containers else { return };
        containers.scan(&self.pod, &self.path, settings);
        self.has_sidecar = containers.has_sidecar;
        if self.has_sidecar {
            self.leave(monitor);
        }
    }

    /// Closes the pod's logs, and drops its series.
    pub fn leave(&mut self, monitor: &Monitor) {
        self.start = Start::NearEnd;
        if self.containers.take().is_some() {
            monitor.remove(&self.pod);
        }
    }

    /// Reads a share of each log. True if more is waiting.
    pub fn read(&mut self, monitor: &Monitor, now: Instant, scratch: &mut [u8]) -> bool {
        let Some(containers) = &mut self.containers else { return false };
        let is_behind = containers.read(&self.pod, monitor, now, scratch);
        let state = containers.state(now);
        monitor.update(&self.pod, Listing::OnNode, |tracker| tracker.set_log_state(state));
        is_behind
    }

    pub fn trouble(&self, now: Instant) -> Option<String> {
        self.containers.as_ref()?.trouble(now)
    }
}

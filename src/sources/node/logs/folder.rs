//! One pod's log folder, which the kubelet keeps for a while after the pod has gone.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use jiff::Timestamp;

use super::containers::ContainerLogs;
use super::layout::pod_of;
use crate::decode::logs::LogSettings;
use crate::model::observation::PodName;
use crate::sources::handle::SourceHandle;
use crate::sources::node::pods::{PodRecord, PodStore, workload_from_name};
use crate::sources::node::state_of_logs;
use crate::sources::tail::ReadFrom;
use crate::verdict::PodFacts;

#[derive(Debug)]
pub struct PodFolder {
    pub pod: PodName,
    /// Tells which of two pods with one name is the later.
    pub created: SystemTime,
    path: PathBuf,
    uid: String,
    found_at: Instant,
    was_in_store: bool,
    has_sidecar: bool,
    /// Guessed from the folder, for as long as the API server has not told of the pod.
    guessed_facts: PodFacts,
    start: ReadFrom,
    /// `None` while the pod is not a target.
    containers: Option<ContainerLogs>,
}

impl PodFolder {
    pub fn new(path: PathBuf, start: ReadFrom, found_at: Instant) -> Option<Self> {
        let (pod, uid) = pod_of(path.file_name()?.to_str()?)?;
        let metadata = path.metadata().ok()?;
        // The folder last changed when one of its containers first started, which dates the pod.
        let changed = metadata.modified().ok()?;
        let guessed_facts = PodFacts {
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
            was_in_store: false,
            has_sidecar: false,
            guessed_facts,
            start,
            containers: None,
        })
    }

    fn record<'a>(&self, store: &'a PodStore) -> Option<&'a PodRecord> {
        store.pods.get(&self.pod).filter(|record| record.uid == self.uid)
    }

    /// Whether the pod still runs, and has no sidecar. A pod that the store lacks is taken to be
    /// new, unless the store once had it or was listed after its folder appeared.
    pub fn is_candidate(&mut self, store: &PodStore) -> bool {
        let record = self.record(store);
        self.was_in_store |= record.is_some();
        let is_deleted = self.was_in_store || store.listed_at >= Some(self.found_at);
        !self.has_sidecar && record.map_or(!is_deleted, |record| !record.has_ended)
    }

    /// Makes the pod a target, or keeps its facts up to date.
    pub fn update(&mut self, store: &PodStore, handle: &SourceHandle) {
        let facts = self.record(store).map_or(&self.guessed_facts, |record| &record.facts);
        handle.set_facts(Some(&self.pod), facts.clone());
        if self.containers.is_none() {
            handle.set_state(Some(&self.pod), state_of_logs([]));
            self.containers = Some(ContainerLogs::new(self.start));
        }
    }

    /// Looks for new logs. A pod with a sidecar is dropped, or each fault would be reported twice.
    pub fn scan(&mut self, settings: &Arc<LogSettings>, handle: &SourceHandle) {
        let Some(containers) = &mut self.containers else { return };
        containers.scan(&self.pod, &self.path, settings);
        self.has_sidecar = containers.has_sidecar;
        if self.has_sidecar {
            self.close(handle);
        }
    }

    /// Closes the pod's logs, and drops its series.
    pub fn close(&mut self, handle: &SourceHandle) {
        self.start = ReadFrom::NearEnd;
        if self.containers.take().is_some() {
            handle.remove_pod(&self.pod);
        }
    }

    /// Reads a share of each log. True if more is waiting.
    pub fn read(&mut self, handle: &SourceHandle, now: Instant, buffer: &mut [u8]) -> bool {
        let Some(containers) = &mut self.containers else { return false };
        let is_behind = containers.read(&self.pod, handle, now, buffer);
        handle.set_state(Some(&self.pod), containers.state(now));
        is_behind
    }

    pub fn trouble(&self, now: Instant) -> Option<String> {
        self.containers.as_ref()?.trouble(now)
    }
}

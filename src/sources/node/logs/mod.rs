//! `run --pod-logs`: every pod of a node, from the kubelet's log folder.

mod containers;
mod folder;
mod layout;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::watch::Receiver;

use super::PodFilter;
use super::pods::PodStore;
use crate::decode::logs::LogSettings;
use crate::model::observation::PodName;
use crate::model::text::printable;
use crate::sources::handle::SourceHandle;
use crate::sources::tail::{LogPoller, ReadFrom};
use crate::verdict::MAX_PODS;
use folder::PodFolder;

/// How often to look for new pods and containers. A new log is read from its first line.
const SCAN_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
#[error("cannot read {root}: {cause}")]
pub struct UnreadableRoot {
    root: String,
    cause: std::io::Error,
}

#[derive(Debug)]
pub struct PodLogs {
    root: PathBuf,
    filter: PodFilter,
    /// It stays empty without `--node-name`.
    store: Receiver<PodStore>,
    settings: Arc<LogSettings>,
    handle: SourceHandle,
    folders: BTreeMap<String, PodFolder>,
    start: ReadFrom,
    last_scan: Option<Instant>,
    failure: Option<String>,
}

impl PodLogs {
    /// Make it before the store is first filled, so that deleted pods' folders are known as such.
    pub fn new(
        root: PathBuf,
        filter: PodFilter,
        store: Receiver<PodStore>,
        settings: Arc<LogSettings>,
        handle: SourceHandle,
    ) -> Result<Self, UnreadableRoot> {
        let mut this = Self {
            root,
            filter,
            store,
            settings,
            handle,
            folders: BTreeMap::new(),
            start: ReadFrom::NearEnd,
            last_scan: None,
            failure: None,
        };
        this.list(Instant::now())?;
        Ok(this)
    }

    /// Brings `folders` up to date. An error leaves them as they were.
    fn list(&mut self, now: Instant) -> Result<(), UnreadableRoot> {
        let root = printable(&self.root.to_string_lossy()).into_owned();
        let names = layout::subfolders(&self.root);
        let names = names.map_err(|cause| UnreadableRoot { root: root.clone(), cause })?;
        for (_, mut gone) in self.folders.extract_if(.., |name, _| !names.contains(name)) {
            gone.close(&self.handle);
        }
        let has_pods = names.iter().any(|name| layout::pod_of(name).is_some());
        self.failure =
            (!has_pods).then(|| format!("{root} holds no folder named NAMESPACE_POD_UID"));
        for name in names {
            let Some((pod, _)) = layout::pod_of(&name) else { continue };
            if self.folders.contains_key(&name) || !self.filter.admits(&pod) {
                continue;
            }
            if self.folders.len() >= MAX_PODS {
                self.failure = Some(format!("{root} holds more than {MAX_PODS} pods"));
                break;
            }
            let folder = PodFolder::new(self.root.join(&name), self.start, now);
            self.folders.extend(folder.map(|folder| (name, folder)));
        }
        self.start = ReadFrom::Beginning;
        Ok(())
    }

    /// A StatefulSet's pod comes back under its old name, so only a name's latest folder counts.
    fn choose_targets(&mut self) {
        let store = self.store.borrow();
        let mut targets = BTreeMap::<PodName, &mut PodFolder>::new();
        for folder in self.folders.values_mut() {
            let is_outdated =
                targets.get(&folder.pod).is_some_and(|other| other.created > folder.created);
            if !folder.is_candidate(&store) || is_outdated {
                folder.close(&self.handle);
            } else if let Some(earlier) = targets.insert(folder.pod.clone(), folder) {
                earlier.close(&self.handle);
            }
        }
        // This comes last, since closing an older folder removes the pod of that name.
        for folder in targets.values_mut() {
            folder.update(&store, &self.handle);
        }
        // The watch must not wait for the disk.
        drop(store);
        for folder in targets.values_mut() {
            folder.scan(&self.settings, &self.handle);
        }
    }
}

impl LogPoller for PodLogs {
    /// Most of a node's cost is in looking at each file, not in reading it.
    const POLL_INTERVAL: Duration = Duration::from_millis(600);

    fn poll(&mut self, now: Instant, buffer: &mut [u8]) -> bool {
        if self.last_scan.is_none_or(|last| now - last >= SCAN_INTERVAL) {
            self.last_scan = Some(now);
            if let Err(failure) = self.list(now) {
                self.failure = Some(failure.to_string());
            }
            self.choose_targets();
        }
        let mut is_behind = false;
        for folder in self.folders.values_mut() {
            is_behind |= folder.read(&self.handle, now, buffer);
        }
        let of_pods = || self.folders.values().find_map(|folder| folder.trouble(now));
        let trouble = self.failure.clone().or_else(of_pods);
        self.handle.report(&self.root.to_string_lossy(), trouble);
        is_behind
    }
}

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

use super::pods::Roster;
use crate::daemon::{Monitor, SourceKind};
use crate::decode::logs::LogSettings;
use crate::model::observation::PodName;
use crate::model::text::printable;
use crate::sources::tail::{Source, Start};
use crate::verdict::MAX_PODS;
use folder::PodFolder;

/// How often to look for new pods and containers. A new log is read from its first line.
const SCAN_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub struct Namespaces {
    /// Empty for all.
    pub only: Vec<String>,
    pub except: Vec<String>,
}

impl Namespaces {
    fn admit(&self, namespace: &str) -> bool {
        let is_in = |names: &[String]| names.iter().any(|name| name == namespace);
        (self.only.is_empty() || is_in(&self.only)) && !is_in(&self.except)
    }
}

#[derive(Debug)]
pub struct PodLogs {
    root: PathBuf,
    namespaces: Namespaces,
    /// Empty for good where there is no API server.
    roster: Receiver<Roster>,
    settings: Arc<LogSettings>,
    monitor: Arc<Monitor>,
    folders: BTreeMap<String, PodFolder>,
    start: Start,
    last_scan: Option<Instant>,
    failure: Option<String>,
}

impl PodLogs {
    /// Make it before the roster is first filled, so that deleted pods' folders are known as such.
    pub fn new(
        root: PathBuf,
        namespaces: Namespaces,
        roster: Receiver<Roster>,
        settings: Arc<LogSettings>,
        monitor: Arc<Monitor>,
    ) -> anyhow::Result<Self> {
        let mut this = Self {
            root,
            namespaces,
            roster,
            settings,
            monitor,
            folders: BTreeMap::new(),
            start: Start::NearEnd,
            last_scan: None,
            failure: None,
        };
        this.list(Instant::now()).map_err(anyhow::Error::msg)?;
        Ok(this)
    }

    /// Brings `folders` up to date. An error leaves them as they were.
    fn list(&mut self, now: Instant) -> Result<(), String> {
        let root = printable(&self.root.to_string_lossy()).into_owned();
        let names = layout::subfolders(&self.root);
        let names = names.map_err(|error| format!("cannot read {root}: {error}"))?;
        for (_, mut gone) in self.folders.extract_if(.., |name, _| !names.contains(name)) {
            gone.leave(&self.monitor);
        }
        self.failure = Some(format!("{root} holds no folder named NAMESPACE_POD_UID"));
        for name in names {
            let Some((pod, _)) = layout::pod_of(&name) else { continue };
            self.failure = None;
            if self.folders.contains_key(&name) || !self.is_wanted(&pod) {
                continue;
            }
            if self.folders.len() >= MAX_PODS {
                self.failure = Some(format!("{root} holds more than {MAX_PODS} pods"));
                break;
            }
            let folder = PodFolder::new(self.root.join(&name), self.start, now);
            self.folders.extend(folder.map(|folder| (name, folder)));
        }
        self.start = Start::Beginning;
        Ok(())
    }

    fn is_wanted(&self, pod: &PodName) -> bool {
        let own = self.monitor.own_pod().or_in(pod.namespace());
        *pod != own && self.namespaces.admit(pod.namespace())
    }

    /// A StatefulSet's pod comes back under its old name, so only a name's latest folder counts.
    fn choose_targets(&mut self) {
        let roster = self.roster.borrow();
        let mut targets = BTreeMap::<PodName, &mut PodFolder>::new();
        for folder in self.folders.values_mut() {
            let is_outdated = targets.get(&folder.pod).is_some_and(|t| t.created > folder.created);
            if !folder.is_candidate(&roster) || is_outdated {
                folder.leave(&self.monitor);
            } else if let Some(earlier) = targets.insert(folder.pod.clone(), folder) {
                earlier.leave(&self.monitor);
            }
        }
        // Only now, since leaving drops whatever has the name.
        for folder in targets.values_mut() {
            folder.update(&roster, &self.monitor);
        }
        // The watch must not wait for the disk.
        drop(roster);
        for folder in targets.values_mut() {
            folder.scan(&self.settings, &self.monitor);
        }
    }
}

impl Source for PodLogs {
    /// Most of a node's cost is in looking at each file, not in reading it.
    const POLL_INTERVAL: Duration = Duration::from_millis(600);

    fn poll(&mut self, now: Instant, scratch: &mut [u8]) -> bool {
        if self.last_scan.is_none_or(|last| now - last >= SCAN_INTERVAL) {
            self.last_scan = Some(now);
            if let Err(failure) = self.list(now) {
                self.failure = Some(failure);
            }
            self.choose_targets();
        }
        let mut is_behind = false;
        for folder in self.folders.values_mut() {
            is_behind |= folder.read(&self.monitor, now, scratch);
        }
        let of_pods = || self.folders.values().find_map(|folder| folder.trouble(now));
        let trouble = self.failure.clone().or_else(of_pods);
        self.monitor.report_source(SourceKind::PodLogs, &self.root.to_string_lossy(), trouble);
        is_behind
    }
}

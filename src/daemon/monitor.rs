//! The live state of `run`: sources write to it, and exports read from it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::clock::MonotonicClock;
use super::counters::Counters;
use super::source_status::{SourceStatus, SourceStatuses};
use super::tracked_pod::{PodOrigin, TrackedPod};
use crate::model::observation::{Arrival, Observation, PodName};
use crate::model::stages::Severity;
use crate::sources::handle::{SourceKind, Update, UpdateSink};
use crate::sources::lock;
use crate::verdict::{Assessment, FindingChange, MAX_PODS, PodFacts, Tracker, VerdictConfig};

/// Findings are logged and announced this often. Exports always see the present.
const TICK: Duration = Duration::from_secs(1);

/// Everything that is exported, at one moment.
#[derive(Debug, Serialize)]
pub struct Snapshot {
    /// The worst first.
    pub targets: Vec<Assessment>,
    pub sources: Vec<SourceStatus>,
    /// From `--node-name`.
    #[serde(skip)]
    pub node: Option<String>,
    /// Add this to a time to get the wall clock's, which may have been set since the start.
    #[serde(skip)]
    pub clock_skew: SignedDuration,
}

#[derive(Debug)]
pub struct Monitor {
    clock: MonotonicClock,
    config: Arc<VerdictConfig>,
    /// The pod of the evidence that names none.
    own_pod: PodName,
    /// From `--target-workload`.
    workload: Option<Arc<str>>,
    node: Option<String>,
    targets: Mutex<BTreeMap<PodName, TrackedPod>>,
    sources: Mutex<SourceStatuses>,
    findings_changed: watch::Sender<()>,
    pub counters: Counters,
}

impl Monitor {
    pub fn new(
        config: VerdictConfig,
        own_pod: PodName,
        workload: Option<Arc<str>>,
    ) -> prometheus::Result<Self> {
        Ok(Self {
            clock: MonotonicClock::start(),
            config: Arc::new(config),
            own_pod,
            workload,
            node: None,
            targets: Mutex::default(),
            sources: Mutex::default(),
            findings_changed: watch::Sender::default(),
            counters: Counters::new()?,
        })
    }

    pub fn on_node(self, node: Option<String>) -> Self {
        Self { node, ..self }
    }

    pub fn own_pod(&self) -> &PodName {
        &self.own_pod
    }

    /// On the clock that a snapshot's times are from.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Changes whenever a finding of an exported pod appears or clears.
    pub fn subscribe(&self) -> watch::Receiver<()> {
        self.findings_changed.subscribe()
    }

    /// Locks for one pod at a time, so that a scrape of a full node holds up nothing else.
    pub fn snapshot(&self) -> Snapshot {
        let names: Vec<PodName> = lock(&self.targets).keys().cloned().collect();
        let has_other_pods = names.len() > 1;
        let assess = |name: &PodName| {
            let targets = lock(&self.targets);
            let target = targets.get(name).filter(|target| target.is_exported(has_other_pods))?;
            Some(target.tracker.assess(self.clock.now()))
        };
        let mut targets: Vec<_> = names.iter().filter_map(assess).collect();
        targets.sort_by_key(Assessment::urgency);
        Snapshot {
            targets,
            node: self.node.clone(),
            sources: lock(&self.sources).list(),
            clock_skew: self.clock.skew(),
        }
    }

    /// Shows a source as down for good. The silence of its pods then proves nothing.
    pub fn source_stopped(&self, source: SourceKind, cause: &str) {
        lock(&self.sources).report_stopped(source, cause);
        for target in lock(&self.targets).values_mut() {
            target.mark_stalled(source);
        }
    }

    /// Lets time pass for every pod, and logs the findings that appear and clear, until `stop`.
    pub async fn advance_until(&self, stop: &CancellationToken) {
        loop {
            for (pod, change) in self.advance() {
                log(&pod, &change);
                self.findings_changed.send_replace(());
            }
            if stop.run_until_cancelled(tokio::time::sleep(TICK)).await.is_none() {
                return;
            }
        }
    }

    fn advance(&self) -> Vec<(PodName, FindingChange)> {
        let mut targets = lock(&self.targets);
        let now = self.clock.now();
        targets.retain(|_, target| !target.has_expired(now));
        let has_other_pods = targets.len() > 1;
        let mut changes = Vec::new();
        for (pod, target) in targets.iter_mut() {
            if target.is_exported(has_other_pods) {
                let of_pod = target.tracker.advance(now);
                changes.extend(of_pod.into_iter().map(|change| (pod.clone(), change)));
            }
        }
        changes
    }

    fn observe(&self, pod: Option<PodName>, observation: Observation, arrival: Arrival) {
        let now = self.clock.now();
        let at = match arrival {
            Arrival::Now => now,
            Arrival::Earlier(time) => time.checked_sub(self.clock.skew()).unwrap_or(now).min(now),
        };
        let pod = pod.map(|pod| pod.or_in(self.own_pod.namespace()));
        let other_pod = pod.filter(|pod| *pod != self.own_pod);
        let had_room = self.update(other_pod, PodOrigin::NamedInLog, |target| {
            target.tracker.observe(observation, Some(at));
        });
        if !had_room {
            self.counters.drop_observations(1);
        }
    }

    fn set_facts(&self, pod: Option<PodName>, mut facts: PodFacts) {
        if pod.is_none() && self.workload.is_some() {
            facts.workload.clone_from(&self.workload);
        }
        self.update(pod, PodOrigin::OnNode, |target| target.tracker.pod = facts);
    }

    fn remove_pod(&self, source: SourceKind, pod: &PodName) {
        let mut targets = lock(&self.targets);
        let Some(target) = targets.get_mut(pod) else { return };
        target.remove_source(source);
        if !target.has_source() {
            targets.remove(pod);
        }
    }

    /// Changes what is known of a pod. A new one is added with `origin`, unless it is the own pod.
    /// False if there is no room for it.
    fn update(
        &self,
        pod: Option<PodName>,
        origin: PodOrigin,
        change: impl FnOnce(&mut TrackedPod),
    ) -> bool {
        let origin = if pod.is_some() { origin } else { PodOrigin::Own };
        let pod = pod.unwrap_or_else(|| self.own_pod.clone());
        let now = self.clock.now();
        let mut targets = lock(&self.targets);
        if targets.len() >= MAX_PODS && !targets.contains_key(&pod) {
            return false;
        }
        let target = targets.entry(pod).or_insert_with_key(|pod| {
            let mut tracker = Tracker::new(pod.clone(), self.config.clone());
            if origin != PodOrigin::OnNode {
                tracker.pod.workload.clone_from(&self.workload);
            }
            TrackedPod::new(tracker, origin, now)
        });
        target.last_updated = now;
        change(target);
        true
    }
}

impl UpdateSink for Monitor {
    fn apply(&self, source: SourceKind, update: Update) {
        match update {
            Update::Observation { pod, observation, arrival } => {
                self.observe(pod, observation, arrival);
            }
            Update::State { pod, state } => {
                self.update(pod, PodOrigin::OnNode, |target| target.set_state(source, state));
            }
            Update::Facts { pod, facts } => self.set_facts(pod, facts),
            Update::PodRemoved(pod) => self.remove_pod(source, &pod),
            Update::Status { name, error } => lock(&self.sources).report(source, &name, error),
            Update::Failed { name, error } => {
                lock(&self.sources).report_failure(source, &name, error)
            }
            Update::LinesRead(counts) => self.counters.add_lines(counts),
        }
    }
}

fn log(pod: &PodName, change: &FindingChange) {
    match change {
        FindingChange::Appeared(finding) => {
            let code = finding.rule.code;
            let message = finding.describe().message;
            if finding.severity == Severity::Critical {
                tracing::error!("{pod}: critical[{code}]: {message}");
            } else {
                tracing::warn!("{pod}: warning[{code}]: {message}");
            }
        }
        FindingChange::Cleared(finding) => {
            tracing::info!("{pod}: cleared[{}]", finding.rule.code);
        }
    }
}

//! The live state of `run`: sources write to it, and exports read from it.

mod clock;
mod counters;
mod feed;
mod sources;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;

use clock::Clock;
pub use counters::Counters;
pub use feed::Feed;
pub use sources::{SourceKind, SourceStatus};

use crate::model::findings::Severity;
use crate::model::observation::{Arrival, Observation, PodName};
use crate::verdict::{Assessment, Change, MAX_PODS, Tracker, VerdictConfig};

/// Findings are logged and announced this often. Exports always see the present.
const TICK: Duration = Duration::from_secs(1);

/// A pod that only log lines name is forgotten this long after the last of them.
const NAMED_POD_LIFETIME: SignedDuration = SignedDuration::from_mins(30);

/// A subscriber that falls further behind misses changes.
const MAX_UNREAD_CHANGES: usize = 256;

/// When a pod is exported.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    /// The sidecar's own pod: always, unless all the evidence is about other pods.
    Own,
    /// A pod on the node: while a load balancer checks it or should. Its source removes it.
    OnNode,
    /// A pod that log lines name: until they stop.
    Named,
}

#[derive(Debug)]
struct Target {
    tracker: Tracker,
    listing: Listing,
    last_fed: Timestamp,
}

type Targets = BTreeMap<PodName, Target>;

/// Everything that is exported, at one moment. This is the JSON of `/status`.
#[derive(Debug, Serialize)]
pub struct Snapshot {
    /// The worst first.
    pub targets: Vec<Assessment>,
    pub sources: Vec<SourceStatus>,
    /// Add this to a time to get the wall clock's, which may have been set since the start.
    #[serde(skip)]
    pub clock_skew: SignedDuration,
}

#[derive(Debug)]
pub struct Monitor {
    clock: Clock,
    rules: Arc<VerdictConfig>,
    /// The pod of the evidence that names none.
    own: PodName,
    workload: Option<Arc<str>>,
    targets: Mutex<Targets>,
    sources: Mutex<sources::Sources>,
    changes: broadcast::Sender<(PodName, Change)>,
    pub counters: Counters,
}

impl Monitor {
    pub fn new(
        rules: VerdictConfig,
        own: PodName,
        workload: Option<Arc<str>>,
    ) -> prometheus::Result<Self> {
        Ok(Self {
            clock: Clock::start(),
            rules: Arc::new(rules),
            own,
            workload,
            targets: Mutex::default(),
            sources: Mutex::default(),
            changes: broadcast::Sender::new(MAX_UNREAD_CHANGES),
            counters: Counters::new()?,
        })
    }

    pub fn own_pod(&self) -> &PodName {
        &self.own
    }

    /// On the clock that a snapshot's times are from.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// Records a request of a pod, or with `None` of the sidecar's own.
    pub fn observe(&self, pod: Option<&PodName>, observation: Observation, arrival: Arrival) {
        let now = self.clock.now();
        let at = match arrival {
            Arrival::Now => now,
            Arrival::Earlier(time) => time.checked_sub(self.clock.skew()).unwrap_or(now).min(now),
        };
        let pod = pod.map(|pod| pod.or_in(self.own.namespace())).filter(|pod| *pod != self.own);
        let listing = if pod.is_some() { Listing::Named } else { Listing::Own };
        self.update(pod.as_ref().unwrap_or(&self.own), listing, |tracker| {
            tracker.observe(observation, Some(at));
        });
    }

    /// Changes what is known of a pod, adding it with `listing` if it is new.
    pub fn update(&self, pod: &PodName, listing: Listing, change: impl FnOnce(&mut Tracker)) {
        let (mut targets, last_fed) = (lock(&self.targets), self.clock.now());
        if let Some(target) = targets.get_mut(pod) {
            target.last_fed = last_fed;
            change(&mut target.tracker);
        } else if targets.len() < MAX_PODS {
            let mut tracker = Tracker::new(pod.clone(), self.rules.clone());
            tracker.pod.workload = self.workload.clone().filter(|_| listing != Listing::OnNode);
            change(&mut tracker);
            targets.insert(pod.clone(), Target { tracker, listing, last_fed });
        } else {
            self.counters.drop_observation();
        }
    }

    pub fn update_own(&self, change: impl FnOnce(&mut Tracker)) {
        self.update(&self.own, Listing::Own, change);
    }

    /// Drops a pod with all its series.
    pub fn remove(&self, pod: &PodName) {
        lock(&self.targets).remove(pod);
    }

    /// Says how a source is doing. Trouble is logged when it begins, changes and ends.
    pub fn report_source(&self, kind: SourceKind, name: &str, trouble: Option<String>) {
        lock(&self.sources).report(kind, name, trouble);
    }

    /// Findings of exported pods, as they appear and clear.
    pub fn subscribe(&self) -> broadcast::Receiver<(PodName, Change)> {
        self.changes.subscribe()
    }

    pub fn snapshot(&self) -> Snapshot {
        let now = self.clock.now();
        let mut assessments: Vec<_> = {
            let targets = lock(&self.targets);
            let has_others = targets.len() > 1;
            let listed = targets.values().filter(|target| target.is_listed(has_others));
            listed.map(|target| target.tracker.assess(now)).collect()
        };
        assessments.sort_by_key(Assessment::urgency);
        let sources = lock(&self.sources).list();
        Snapshot { targets: assessments, sources, clock_skew: self.clock.skew() }
    }

    /// Lets time pass until `stop`.
    pub async fn keep_time(&self, stop: &CancellationToken) {
        loop {
            for (pod, change) in self.advance() {
                log(&pod, &change);
                // Having no subscriber is no error.
                let _ = self.changes.send((pod, change));
            }
            if stop.run_until_cancelled(tokio::time::sleep(TICK)).await.is_none() {
                return;
            }
        }
    }

    fn advance(&self) -> Vec<(PodName, Change)> {
        let (mut targets, now) = (lock(&self.targets), self.clock.now());
        targets.retain(|_, target| {
            target.listing != Listing::Named
                || now.duration_since(target.last_fed) < NAMED_POD_LIFETIME
        });
        let has_others = targets.len() > 1;
        let mut changes = Vec::new();
        for (pod, target) in targets.iter_mut().filter(|(_, target)| target.is_listed(has_others)) {
            changes.extend(target.tracker.advance(now).into_iter().map(|c| (pod.clone(), c)));
        }
        changes
    }
}

impl Target {
    fn is_listed(&self, has_others: bool) -> bool {
        match self.listing {
            Listing::Own => !has_others || self.tracker.last_time().is_some(),
            Listing::OnNode => self.tracker.is_load_balanced(),
            Listing::Named => true,
        }
    }
}

fn log(pod: &PodName, change: &Change) {
    match change {
        Change::Appeared(diagnosis) => {
            let (code, message) = (diagnosis.finding.kind.code, &diagnosis.finding.message);
            if diagnosis.finding.severity == Severity::Critical {
                tracing::error!("{pod}: critical[{code}]: {message}");
            } else {
                tracing::warn!("{pod}: warning[{code}]: {message}");
            }
        }
        Change::Cleared(diagnosis) => {
            tracing::info!("{pod}: cleared[{}]", diagnosis.finding.kind.code);
        }
    }
}

/// Observing goes on even if another thread has panicked.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

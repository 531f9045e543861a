//! Tells a rollout from a fault.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};

use super::UnknownReason;
use super::evidence::Series;
use super::situation::Situation;
use crate::model::observation::{Outcome, PodName};

/// A pod may take this long to start, or to drain.
pub const ROLLOUT_STEP: SignedDuration = SignedDuration::from_mins(2);

/// A pod and its replacement end and begin within this time of each other.
const HANDOVER: SignedDuration = SignedDuration::from_mins(5);

/// Set while a pod's failures are those of a rollout, or may well be.
pub fn phase(situation: &Situation<'_>) -> Option<UnknownReason> {
    let pod = situation.pod;
    if pod.is_terminating {
        Some(UnknownReason::Terminating)
    } else if pod.started.is_some_and(|at| situation.now.duration_since(at) < ROLLOUT_STEP) {
        Some(UnknownReason::Starting)
    } else if seems_to_start_or_drain(situation) {
        Some(UnknownReason::RecentFailure)
    } else {
        None
    }
}

/// A log does not say that a pod is starting or terminating. But such a pod answers 503 for a
/// short while, and meanwhile other pods serve.
pub fn seems_to_start_or_drain(situation: &Situation<'_>) -> bool {
    let is_briefly_unavailable = |check: &&Series| {
        check.outcome == Outcome::Status(503)
            && check.last_seen.duration_since(check.results.steady_since) <= ROLLOUT_STEP
            && !check.is_flapping(situation.config.window)
    };
    let failing = || situation.lb.iter().filter(|check| check.passing() == Some(false));
    situation.has_passing_sibling
        && failing().next().is_some()
        && failing().all(is_briefly_unavailable)
}

/// When one pod of a log had checks.
#[derive(Debug)]
pub struct Lifespan<'a> {
    pub pod: &'a PodName,
    pub checked: RangeInclusive<Timestamp>,
}

impl Lifespan<'_> {
    fn follows(&self, old: &Self) -> bool {
        self.checked.start() > old.checked.start()
            && self.checked.end() > old.checked.end()
            && self.checked.start().duration_since(*old.checked.end()).abs() <= HANDOVER
    }
}

/// The pods whose checks ended because a rollout replaced them, and not because they hung.
///
/// The pods of a new ReplicaSet have another hash in their names, and one of them began at about
/// the time when the old pod ended.
pub fn replaced_pods<'a>(lifespans: impl Iterator<Item = Lifespan<'a>>) -> BTreeSet<PodName> {
    let mut workloads: BTreeMap<_, BTreeMap<_, Vec<_>>> = BTreeMap::new();
    for lifespan in lifespans {
        if let Some((workload, revision)) = workload_and_revision(lifespan.pod) {
            let revisions = workloads.entry((lifespan.pod.namespace(), workload)).or_default();
            revisions.entry(revision).or_default().push(lifespan);
        }
    }
    let mut replaced = BTreeSet::new();
    for revisions in workloads.values() {
        for (revision, pods) in revisions {
            let others = revisions.iter().filter(|(other, _)| *other != revision);
            let newcomers = others.flat_map(|(_, pods)| pods);
            let is_replaced = |old: &&Lifespan<'_>| newcomers.clone().any(|new| new.follows(old));
            replaced.extend(pods.iter().filter(is_replaced).map(|old| old.pod.clone()));
        }
    }
    replaced
}

/// `web` and `6c9d7f5b48` of `web-6c9d7f5b48-x2lqp`.
fn workload_and_revision(name: &PodName) -> Option<(&str, &str)> {
    let (replica_set, _) = name.pod().rsplit_once('-')?;
    replica_set.rsplit_once('-')
}

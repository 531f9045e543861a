//! Counts a log's entries by backend, pod and reason.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::ops::AddAssign;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::{Entry, Event, Kind, Reason};
use crate::model::probers::Provider;

/// The entries of further backends are left out.
pub const MAX_BACKENDS: usize = 1000;

/// The entries of further pods are counted as if they named none.
const MAX_PODS: usize = 20_000;

const MAX_NAME_BYTES: usize = 128;

#[derive(Debug, Default)]
pub struct LbLog {
    /// By the cloud's name.
    pub backends: BTreeMap<String, BackendLog>,
    pub has_left_out_backends: bool,
    pods: usize,
}

#[derive(Debug, Clone, Default)]
pub struct BackendLog {
    pub provider: Provider,
    /// `None` holds the entries that name no pod.
    pub(super) pods: BTreeMap<Option<IpAddr>, PodLog>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct PodLog {
    pub served: Tally,
    pub passed_checks: Tally,
    pub failures: BTreeMap<Reason, Tally>,
}

/// How often something happened, and between which times.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct Tally {
    pub count: u64,
    pub first: Option<Timestamp>,
    pub last: Option<Timestamp>,
}

impl LbLog {
    pub fn add(&mut self, entry: &Entry<'_>) {
        let name = &entry.backend[..entry.backend.floor_char_boundary(MAX_NAME_BYTES)];
        if !self.backends.contains_key(name) && self.backends.len() < MAX_BACKENDS {
            let log = BackendLog { provider: entry.provider, pods: BTreeMap::new() };
            self.backends.insert(name.to_owned(), log);
        }
        let Some(backend) = self.backends.get_mut(name) else {
            self.has_left_out_backends = true;
            return;
        };

        let is_new = !backend.pods.contains_key(&entry.address);
        let has_room = self.pods < MAX_PODS;
        self.pods += usize::from(is_new && has_room);
        let pod =
            backend.pods.entry(if is_new && !has_room { None } else { entry.address }).or_default();
        let tally = match entry.event {
            Event::Served => &mut pod.served,
            Event::CheckPassed => &mut pod.passed_checks,
            Event::Failed(reason) => pod.failures.entry(reason).or_default(),
        };
        *tally += Tally { count: 1, first: entry.time, last: entry.time };
    }
}

impl BackendLog {
    /// Adds another log of the same backend, such as that of its checks.
    pub fn merge(&mut self, other: &Self) {
        self.provider = other.provider;
        for (address, theirs) in &other.pods {
            let pod = self.pods.entry(*address).or_default();
            pod.served += theirs.served;
            pod.passed_checks += theirs.passed_checks;
            for (reason, tally) in &theirs.failures {
                *pod.failures.entry(*reason).or_default() += *tally;
            }
        }
    }

    pub fn addresses(&self) -> impl Iterator<Item = IpAddr> {
        self.pods.keys().flatten().copied()
    }

    /// Whether it has this address, and means by it a pod that was made then. An address passes on
    /// to another pod, which is not to blame for the errors before.
    pub fn is_of_pod(&self, address: IpAddr, created: Option<Timestamp>) -> bool {
        self.pods.get(&Some(address)).is_some_and(|pod| {
            let last_failure = pod.failures.values().filter_map(|tally| tally.last).max();
            let last = last_failure.or(pod.served.last.max(pod.passed_checks.last));
            created.zip(last).is_none_or(|(created, last)| created <= last)
        })
    }

    /// There are none in a log that was filtered for errors.
    pub fn served(&self) -> Tally {
        self.pods.values().map(|pod| pod.served).sum()
    }

    pub fn requests(&self) -> Tally {
        self.pods.values().map(PodLog::requests).sum()
    }

    pub fn checks(&self) -> Tally {
        self.pods.values().flat_map(|pod| [pod.passed_checks, pod.failed(&[Kind::Check])]).sum()
    }
}

impl PodLog {
    pub fn failed(&self, kinds: &[Kind]) -> Tally {
        let of_kinds = self.failures.iter().filter(|(reason, _)| kinds.contains(&reason.kind));
        of_kinds.map(|(_, tally)| *tally).sum()
    }

    pub fn requests(&self) -> Tally {
        let failed = self.failures.iter().filter(|(reason, _)| reason.kind != Kind::Check);
        failed.map(|(_, tally)| *tally).chain([self.served]).sum()
    }
}

impl Tally {
    /// `None` where the log has no times.
    pub fn span(&self) -> Option<SignedDuration> {
        Some(self.last?.duration_since(self.first?))
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.first = self.first.into_iter().chain(other.first).min();
        self.last = self.last.max(other.last);
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        let mut sum = Self::default();
        tallies.for_each(|tally| sum += tally);
        sum
    }
}

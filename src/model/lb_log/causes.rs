//! Tells the causes of a backend's errors apart, by how they spread over pods and time.
//!
//! A closed connection is logged alike for a short keep-alive, a pod that stops and a pod that is
//! broken. But the first is rare, and anywhere at any time. The second is a short burst on a pod
//! that is then gone. The third stays with one pod.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;

use jiff::{SignedDuration, Timestamp};

use super::tally::PodLog;
use super::{BackendLog, Kind, Reason, Tally};
use crate::model::probers::Provider;

/// A load balancer lets go of a pod that has stopped within this time.
const BURST: SignedDuration = SignedDuration::from_mins(3);

/// With fewer errors on a pod than this, chance could have put them all there.
const MIN_ERRORS_OF_BAD_POD: u64 = 10;

const CLOSED: [Kind; 2] = [Kind::ClosedAtOnce, Kind::ClosedLater];
const DROPPED: [Kind; 3] = [Kind::NoConnection, Kind::ClosedAtOnce, Kind::ClosedLater];

/// The kinds that one pod can be to blame for. It is judged on each family apart.
const FAMILIES: [&[Kind]; 4] = [&DROPPED, &[Kind::Timeout], &[Kind::BadAnswer], &[Kind::App]];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    NothingHealthy,
    /// One pod, or a few among many, has nearly all of the errors.
    BadPod,
    Rollout,
    KeepAlive,
    /// The app closes connections too often or too late for its keep-alive to be why.
    Closed,
    Unreachable,
    Timeout,
    BadAnswer,
    App,
    Other,
    CheckFails,
    CheckFlaps,
}

/// The errors of one backend that have one cause.
#[derive(Debug, Clone)]
pub struct ErrorGroup {
    pub cause: Cause,
    pub errors: Tally,
    /// The most frequent first.
    pub reasons: Vec<(Reason, u64)>,
    /// Those with the most errors first.
    pub pods: Vec<(IpAddr, Tally)>,
}

/// The pods that a backend has now.
#[derive(Debug)]
pub struct PresentPods {
    pub count: usize,
    /// The addresses of those that the log has.
    pub logged: BTreeSet<IpAddr>,
}

/// The failures of one pod that have one reason.
#[derive(Clone, Copy)]
struct Cell<'a> {
    address: Option<IpAddr>,
    pod: &'a PodLog,
    reason: Reason,
    tally: Tally,
}

/// One backend's log, with what holds of it as a whole.
struct Reading<'a> {
    log: &'a BackendLog,
    present: Option<&'a PresentPods>,
    has_served: bool,
    last_request: Option<Timestamp>,
    last_check: Option<Timestamp>,
    pod_count: usize,
}

impl BackendLog {
    /// A log of only errors does not show the pods that have none.
    pub fn may_hide_bad_pod(&self, group: &ErrorGroup) -> bool {
        !matches!(group.cause, Cause::BadPod | Cause::Rollout)
            && self.served().count == 0
            && self.addresses().count() == 1
            && !group.cause.is_of_checks()
            && group.pods.iter().any(|(_, errors)| errors.count >= MIN_ERRORS_OF_BAD_POD)
    }

    /// The largest group first.
    pub fn errors(&self, present: Option<&PresentPods>) -> Vec<ErrorGroup> {
        let reading = Reading {
            log: self,
            present,
            has_served: self.served().count > 0,
            last_request: self.requests().last,
            last_check: self.checks().last,
            pod_count: self.addresses().count().max(present.map_or(0, |it| it.count)),
        };
        let cells = self.pods.iter().flat_map(|(&address, pod)| {
            pod.failures.iter().map(move |(&reason, &tally)| Cell { address, pod, reason, tally })
        });
        let (of_rollouts, rest): (Vec<_>, Vec<_>) = cells.partition(|it| reading.is_of_rollout(it));

        let mut by_cause = BTreeMap::from([(Cause::Rollout, of_rollouts)]);
        let mut add = |cause, cell| by_cause.entry(cause).or_default().push(cell);
        for kinds in FAMILIES {
            let cells = of_kinds(&rest, kinds);
            let bad_pods = reading.bad_pods(&cells);
            let is_of_bad_pod = |cell: &Cell| cell.address.is_some_and(|it| bad_pods.contains(&it));
            let (of_bad_pods, others): (Vec<_>, Vec<_>) =
                cells.into_iter().partition(is_of_bad_pod);
            let is_keep_alive = reading.is_keep_alive(&others);
            for cell in of_bad_pods {
                add(Cause::BadPod, cell);
            }
            for cell in others {
                add(usual_cause(cell.reason.kind, is_keep_alive), cell);
            }
        }
        for cell in rest {
            let cause = match cell.reason.kind {
                Kind::NoPod => Some(Cause::NothingHealthy),
                Kind::Other => Some(Cause::Other),
                Kind::Check => reading.cause_of_check(&cell),
                _ => None,
            };
            if let Some(cause) = cause {
                add(cause, cell);
            }
        }

        let groups = by_cause.into_iter().filter(|(_, cells)| !cells.is_empty());
        let mut groups = Vec::from_iter(groups.map(|(cause, cells)| ErrorGroup::of(cause, &cells)));
        groups.sort_by_key(|group| (group.cause.is_of_checks(), Reverse(group.errors.count)));
        groups
    }
}

fn of_kinds<'a>(cells: &[Cell<'a>], kinds: &[Kind]) -> Vec<Cell<'a>> {
    cells.iter().copied().filter(|cell| kinds.contains(&cell.reason.kind)).collect()
}

fn usual_cause(kind: Kind, is_keep_alive: bool) -> Cause {
    match kind {
        Kind::ClosedAtOnce | Kind::ClosedLater if is_keep_alive => Cause::KeepAlive,
        Kind::ClosedAtOnce | Kind::ClosedLater => Cause::Closed,
        Kind::NoConnection => Cause::Unreachable,
        Kind::Timeout => Cause::Timeout,
        Kind::BadAnswer => Cause::BadAnswer,
        _ => Cause::App,
    }
}

impl Reading<'_> {
    /// Whether these failures came while their pod stopped or started.
    fn is_of_rollout(&self, cell: &Cell<'_>) -> bool {
        let Some(address) = cell.address else { return false };
        if !DROPPED.contains(&cell.reason.kind) && cell.reason.kind != Kind::Timeout {
            return false;
        }

        // A pod that stops refuses connections. Only a whole log shows that one merely fell silent.
        let refusals = cell.pod.failed(&[Kind::NoConnection]);
        let served = cell.pod.served;
        if refusals.count == 0 && (served.count == 0 || cell.reason.kind == Kind::Timeout) {
            return false;
        }
        let burst: Tally = [refusals, cell.tally].into_iter().sum();
        let (Some(first), Some(last)) = (burst.first, burst.last) else { return false };
        if last.duration_since(first) > BURST {
            return false;
        }

        let has_started = refusals.count > 0 && served.first.is_some_and(|at| at > first);
        let is_present = self.present.is_some_and(|it| it.logged.contains(&address));
        let has_stopped = if self.has_served {
            // Requests that were under way are logged a little later.
            let serves_on = served.last.is_some_and(|at| at.duration_since(last).as_secs() > 30);
            let log_goes_on =
                self.last_request.is_some_and(|end| end.duration_since(last).as_secs() > 60);
            !serves_on && (log_goes_on || (self.present.is_some() && refusals.count > 0))
        } else {
            true
        };
        has_started || (has_stopped && !is_present)
    }

    /// The few pods that have nine in ten of these failures, and far more than their share.
    fn bad_pods(&self, cells: &[Cell<'_>]) -> BTreeSet<IpAddr> {
        let pods = by_pod(cells);
        let total: u64 = pods.iter().map(|(_, tally)| tally.count).sum();
        let mut bad = BTreeSet::new();
        let mut covered = 0;
        for (address, tally) in &pods {
            if covered * 10 >= total * 9 || tally.count < MIN_ERRORS_OF_BAD_POD {
                break;
            }
            covered += tally.count;
            bad.insert(*address);
        }

        let stands_out = if self.has_served {
            // What went to no pod, such as an answer from the cache, says nothing of the others.
            let requests_of = |address| self.log.pods[&Some(address)].requests().count;
            let requests: u64 = bad.iter().copied().map(requests_of).sum();
            let of_others = self.log.addresses().map(requests_of).sum::<u64>() - requests;
            // Their share of errors is five times the others', who had enough requests to show it.
            let expected_of_others = covered as f64 / requests as f64 * of_others as f64;
            expected_of_others >= 5.0 * (total - covered + 1) as f64
        } else if self.pod_count == 1 && self.present.is_none() {
            // A log of errors does not show the pods that have none. But a keep-alive is rarely hit.
            let is_dense = |(_, tally): &(IpAddr, Tally)| {
                tally.span().is_some_and(|span| span.as_secs().unsigned_abs() < 10 * tally.count)
            };
            cells.iter().all(|cell| DROPPED.contains(&cell.reason.kind))
                && pods.iter().all(is_dense)
        } else {
            bad.len() * 2 <= self.pod_count
        };
        if stands_out && covered * 10 >= total * 9 { bad } else { BTreeSet::new() }
    }

    /// Whether the closed connections among these are as quick and as rare as races are.
    fn is_keep_alive(&self, cells: &[Cell<'_>]) -> bool {
        let count = |kinds| of_kinds(cells, kinds).iter().map(|it| it.tally.count).sum::<u64>();
        let is_rare = !self.has_served || count(&CLOSED) * 5 < self.log.requests().count;
        is_rare && count(&[Kind::ClosedAtOnce]) * 3 >= count(&DROPPED) * 2
    }

    /// `None` for checks that failed only while their pod started or stopped.
    fn cause_of_check(&self, cell: &Cell<'_>) -> Option<Cause> {
        let (failed, passed) = (cell.pod.failed(&[Kind::Check]), cell.pod.passed_checks);
        let is_gone = match (self.present, cell.address) {
            (Some(present), Some(address)) => !present.logged.contains(&address),
            // AWS logs every check, and Google only a change.
            _ => {
                let silence =
                    self.last_check.zip(failed.last).map(|(end, last)| end.duration_since(last));
                self.log.provider == Provider::Aws
                    && silence > Some(BURST)
                    && failed.last > passed.last
            }
        };
        let alternates = passed.last > failed.first && passed.first < failed.last;
        if is_gone {
            None
        } else if alternates && failed.span() > Some(BURST) {
            Some(Cause::CheckFlaps)
        } else {
            (passed.count == 0 || failed.last > passed.last).then_some(Cause::CheckFails)
        }
    }
}

fn by_pod(cells: &[Cell<'_>]) -> Vec<(IpAddr, Tally)> {
    let mut pods: BTreeMap<_, Tally> = BTreeMap::new();
    for cell in cells {
        if let Some(address) = cell.address {
            *pods.entry(address).or_default() += cell.tally;
        }
    }
    let mut pods = Vec::from_iter(pods);
    pods.sort_by_key(|(_, tally)| Reverse(tally.count));
    pods
}

impl ErrorGroup {
    fn of(cause: Cause, cells: &[Cell<'_>]) -> Self {
        let mut reasons: BTreeMap<_, u64> = BTreeMap::new();
        for cell in cells {
            *reasons.entry(cell.reason).or_default() += cell.tally.count;
        }
        let mut reasons = Vec::from_iter(reasons);
        reasons.sort_by_key(|(_, count)| Reverse(*count));
        Self {
            cause,
            errors: cells.iter().map(|cell| cell.tally).sum(),
            reasons,
            pods: by_pod(cells),
        }
    }
}

impl Cause {
    /// The `reason` of its finding.
    pub fn name(self) -> &'static str {
        match self {
            Self::NothingHealthy => "nothing-healthy",
            Self::BadPod => "bad-pod",
            Self::Rollout => "rollout",
            Self::KeepAlive => "keep-alive",
            Self::Closed => "closed",
            Self::Unreachable => "unreachable",
            Self::Timeout => "timeout",
            Self::BadAnswer => "bad-answer",
            Self::App => "app",
            Self::Other => "other",
            Self::CheckFails => "check-fails",
            Self::CheckFlaps => "check-flaps",
        }
    }

    pub fn is_of_checks(self) -> bool {
        matches!(self, Self::CheckFails | Self::CheckFlaps)
    }
}

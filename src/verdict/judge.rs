//! From the present checks to faults and a verdict.

use jiff::{SignedDuration, Timestamp};

use super::evidence::{PodSeries, ProberSeries, Series};
use super::judgement::{Divergence, Judgement, UnknownReason, Verdict};
use super::{PodFacts, Readiness, SourceState, VerdictConfig, findings};
use crate::model::findings::Severity;
use crate::model::findings::traffic::PATH_MISMATCH;
use crate::model::observation::{Outcome, RequestPath, Silence, Vantage};
use crate::model::probers::Role;

/// A flapping check that fails this often in a row is down as well.
const FAILURES_BEYOND_FLAPPING: u64 = 3;

/// Everything that is known of one pod at one moment.
#[derive(Debug)]
pub struct Situation<'a> {
    pub now: Timestamp,
    pub config: &'a VerdictConfig,
    pub pod: &'a PodFacts,
    pub source: SourceState,
    pub series: &'a PodSeries,
    pub lb: Vec<&'a Series>,
    pub kubelet: Vec<&'a Series>,
    /// Sorted. They are the kubelet's current paths if `paths_are_assumed`.
    pub readiness_paths: Vec<&'a RequestPath>,
    pub paths_are_assumed: bool,
}

impl<'a> Situation<'a> {
    pub fn new(
        now: Timestamp,
        config: &'a VerdictConfig,
        pod: &'a PodFacts,
        source: SourceState,
        series: &'a PodSeries,
    ) -> Self {
        let mut present = series.present(now, config.window);
        present.sort_by_key(|&series| (series.prober.name, &series.path, &series.endpoint));
        let (lb, kubelet): (Vec<_>, Vec<_>) =
            present.into_iter().partition(|series| series.prober.role == Role::LoadBalancer);
        let declared = declared_paths(config, pod);
        let mut readiness_paths: Vec<_> = match declared {
            Some(paths) => paths.iter().collect(),
            None => kubelet.iter().filter_map(|series| series.path.as_ref()).collect(),
        };
        readiness_paths.sort();
        readiness_paths.dedup();
        let paths_are_assumed = declared.is_none();
        Self { now, config, pod, source, series, lb, kubelet, readiness_paths, paths_are_assumed }
    }

    pub fn judge(&self) -> Judgement<'a> {
        let mut faults = findings::faults(self);
        if self.rollout().is_some() {
            faults.retain(|fault| *fault.kind == PATH_MISMATCH);
        }
        faults.sort_by_key(|f| (std::cmp::Reverse(f.severity), f.kind.code, f.prober.name));
        faults.dedup_by(|a, b| (a.kind, a.prober, a.lb_path()) == (b.kind, b.prober, b.lb_path()));
        let (ignored, faults): (Vec<_>, Vec<_>) = faults.into_iter().partition(|fault| {
            self.config.ignored.contains(&fault.kind) || self.pod.ignored.contains(&fault.kind)
        });

        let (verdict, reason) = if faults.iter().any(|fault| Divergence::of(fault.kind).is_some()) {
            (Verdict::Diverge, None)
        } else if faults.iter().any(|fault| fault.severity > Severity::Info) {
            (Verdict::Failing, None)
        } else {
            self.unknown_reason()
                .map_or((Verdict::Agree, None), |reason| (Verdict::Unknown, Some(reason)))
        };
        Judgement { verdict, reason, faults, ignored }
    }

    /// The kubelet's probe that speaks for readiness: the one on the check's path, or else the worst.
    pub fn probe_for(&self, check: Option<&Series>) -> Option<&'a Series> {
        let path = check.and_then(|check| check.path.as_ref());
        let probes = self.kubelet.iter().copied().filter(|probe| {
            probe.passing().is_some()
                && probe.path.as_ref().is_none_or(|path| self.readiness_paths.contains(&path))
        });
        probes.min_by_key(|probe| {
            let is_elsewhere = probe.path.is_some() && probe.path.as_ref() != path;
            (is_elsewhere, probe.passing())
        })
    }

    pub fn readiness(&self, check: Option<&Series>) -> Option<Readiness> {
        self.pod.readiness.or_else(|| {
            let probe = self.probe_for(check)?;
            // A dead app logs no probes, so a pass from before it died proves nothing.
            let is_outdated = check.is_some_and(|check| {
                check.outcome == Outcome::NoAnswer(Silence::Refused)
                    && probe.last_seen < check.steady_since
            });
            let is_ready = probe.passing().filter(|_| !is_outdated)?;
            Some(Readiness { is_ready, since: probe.steady_since })
        })
    }

    /// The group of the load balancer that last had an established check.
    pub fn last_lb(&self) -> Option<&'a ProberSeries> {
        let groups = self.series.groups().iter();
        groups
            .filter(|group| {
                group.prober.role == Role::LoadBalancer && group.last_established.is_some()
            })
            .max_by_key(|group| group.last_established)
    }

    pub fn expects_lb(&self) -> bool {
        let is_unready = self.pod.readiness.is_some_and(|readiness| !readiness.is_ready);
        self.config.expect_lb || (self.pod.expects_lb && !is_unready)
    }

    /// How long the kubelet has been seen, without a break, since that group's last check.
    pub fn kubelet_alone_for(&self, group: Option<&ProberSeries>) -> SignedDuration {
        let last_check =
            group.and_then(|group| group.last_established).map_or(Timestamp::MIN, |(at, _)| at);
        let alone =
            |probe: &&Series| probe.last_seen.duration_since(probe.unbroken_since.max(last_check));
        self.kubelet.iter().map(alone).max().unwrap_or_default()
    }

    /// Whether checks could be passing the proxy inside TLS, with no log to show them.
    pub fn may_be_hidden_by_tls(&self) -> bool {
        self.source.has_unread_tls
            && self.kubelet.iter().all(|probe| probe.vantage == Vantage::Wire)
    }

    /// Whether a check fails, and neither a wrong protocol nor flapping accounts for it.
    pub fn is_down(&self, check: &Series) -> bool {
        // Servers answer plain HTTP on a TLS port with 400, which is then the same fault.
        let repeats_protocol_error = || {
            check.outcome == Outcome::Status(400)
                && self
                    .lb
                    .iter()
                    .any(|other| other.prober == check.prober && other.is_protocol_error())
        };
        check.passing() == Some(false)
            && !check.is_protocol_error()
            && !repeats_protocol_error()
            && (check.streak >= FAILURES_BEYOND_FLAPPING || !check.is_flapping(self.config.window))
    }

    fn rollout(&self) -> Option<UnknownReason> {
        let starting = self.pod.is_starting(self.now).then_some(UnknownReason::Starting);
        self.pod.is_terminating.then_some(UnknownReason::Terminating).or(starting)
    }

    /// What keeps a pod with no fault from `agree`.
    fn unknown_reason(&self) -> Option<UnknownReason> {
        if self.lb.is_empty() {
            return Some(self.rollout().unwrap_or_else(|| self.why_no_check()));
        }
        let is_unready =
            |check: &&Series| self.readiness(Some(check)).is_some_and(|ready| !ready.is_ready);
        if self.series.mixes_pods() {
            Some(UnknownReason::MixedPods)
        } else if self.lb.iter().any(|check| check.passing() == Some(false)) {
            Some(self.rollout().unwrap_or(UnknownReason::Ignored))
        } else if self.lb.iter().any(is_unready) {
            Some(self.rollout().unwrap_or(UnknownReason::Unready))
        } else if self.lb.iter().all(|check| check.path.is_none()) {
            Some(UnknownReason::TcpOnly)
        } else if self.readiness_paths.is_empty() {
            Some(UnknownReason::NoReadinessPath)
        } else {
            self.lb.iter().any(|check| check.passing().is_none()).then_some(UnknownReason::NoStatus)
        }
    }

    fn why_no_check(&self) -> UnknownReason {
        if self.source.is_stalled {
            UnknownReason::SourceStalled
        } else if self.may_be_hidden_by_tls() {
            UnknownReason::TlsUnread
        } else if !self.kubelet.is_empty() {
            UnknownReason::NoLoadBalancer
        } else if self.series.last_time().is_some() {
            UnknownReason::Stale
        } else if self.source.has_requests_without_agent && !self.source.has_requests_with_agent {
            UnknownReason::NoUserAgent
        } else {
            UnknownReason::NoChecks
        }
    }
}

/// The readiness paths that need no guessing.
pub fn declared_paths<'a>(
    config: &'a VerdictConfig,
    pod: &'a PodFacts,
) -> Option<&'a [RequestPath]> {
    let given = Some(config.readiness_paths.as_slice()).filter(|paths| !paths.is_empty());
    given.or(pod.readiness_paths.as_deref())
}

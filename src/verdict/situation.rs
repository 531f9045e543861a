//! Everything that is known of one pod at one moment.

use jiff::{SignedDuration, Timestamp};

use super::classify::is_probe_path;
use super::evidence::{PodSeries, ProberSeries, Series};
use super::{PodFacts, Readiness, SourceState, VerdictConfig};
use crate::model::observation::{
    Clue, Outcome, Recognition, RequestPath, Silence, Unread, Vantage,
};
use crate::model::probers::Role;
use crate::model::symptom::Symptom;

/// A flapping check that fails this often in a row is down as well.
const FAILURES_BEYOND_FLAPPING: u64 = 3;

/// The kubelet follows a redirect at once, and a log's times may be whole seconds.
const FOLLOWED_WITHIN: SignedDuration = SignedDuration::from_secs(1);

#[derive(Debug)]
pub struct Situation<'a> {
    pub now: Timestamp,
    pub config: &'a VerdictConfig,
    pub pod: &'a PodFacts,
    pub source: SourceState,
    /// Traffic that has lately reached the pod and could not be read.
    pub unread: Option<Unread>,
    /// Another pod of the same log passes its check.
    pub has_passing_sibling: bool,
    pub series: &'a PodSeries,
    /// The load balancers' checks that the verdict rests on.
    pub lb: Vec<&'a Series>,
    /// Requests that recur like a load balancer's check, and could as well be users'.
    pub guesses: Vec<&'a Series>,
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
        let mut lb = series.present(now, config.window);
        lb.sort_by_key(|&series| (series.prober.name, &series.path, &series.endpoint));
        let kubelet: Vec<_> =
            lb.extract_if(.., |series| series.prober.role == Role::Kubelet).collect();
        let declared = declared_paths(config, pod);
        let mut readiness_paths: Vec<_> = match declared {
            Some(paths) => paths.iter().collect(),
            None => {
                let probes = kubelet.iter().filter(|it| !is_end_of_redirect(it, &kubelet));
                probes.filter_map(|probe| probe.path.as_ref()).collect()
            }
        };
        readiness_paths.sort();
        readiness_paths.dedup();
        let guesses: Vec<_> =
            lb.iter().copied().filter(|check| is_guess(check, &lb, &readiness_paths)).collect();
        lb.retain(|&check| !guesses.iter().any(|&guess| std::ptr::eq(guess, check)));
        Self {
            now,
            config,
            pod,
            source,
            unread: None,
            has_passing_sibling: false,
            series,
            lb,
            guesses,
            kubelet,
            readiness_paths,
            paths_are_assumed: declared.is_none(),
        }
    }

    pub fn is_on_readiness_path(&self, check: &Series) -> bool {
        check.path.as_ref().is_some_and(|path| self.readiness_paths.contains(&path))
    }

    /// Whether the kubelet has been seen for so long and so evenly that no probe of it is missing.
    /// A log of ten lines, a sampled log and a log of errors only each show just some of them.
    pub fn shows_every_probe(&self) -> bool {
        self.kubelet.iter().any(|probe| probe.rhythm.is_steady(self.config.window))
    }

    /// Whether a path that is not among the readiness paths is sure to be none.
    pub fn knows_readiness_paths(&self) -> bool {
        !self.paths_are_assumed || self.shows_every_probe()
    }

    /// The kubelet's probe that speaks for readiness beside a check.
    ///
    /// Beside a failing check that is the probe of the same path, if there is one. Otherwise it is
    /// the worst probe, since a check on the liveness path must not hide a failing readiness probe.
    pub fn probe_for(&self, check: Option<&Series>) -> Option<&'a Series> {
        let check = check.filter(|check| check.passing() == Some(false));
        let path = check.and_then(|check| check.path.as_ref());
        let probes = self.kubelet.iter().copied().filter(|probe| {
            probe.passing().is_some() && (probe.path.is_none() || self.is_on_readiness_path(probe))
        });
        probes.min_by_key(|probe| {
            let is_elsewhere = probe.path.is_some() && probe.path.as_ref() != path;
            (is_elsewhere, self.end_of(probe).passing())
        })
    }

    /// The request that decides a probe: the failing one that it is redirected to, or else its own.
    pub fn end_of(&self, probe: &'a Series) -> &'a Series {
        self.kubelet.iter().copied().find(|next| leads_to_failure(probe, next)).unwrap_or(probe)
    }

    /// Whether a failure that was seen to end has come back again and again.
    pub fn keeps_recurring(&self, symptom: &Symptom) -> bool {
        let is_its_check =
            |check: &Series| check.prober == symptom.checker() && check.path == symptom.path;
        let mut checks = self.lb.iter().filter(|check| is_its_check(check));
        symptom.sign.outcome().is_some()
            && checks.any(|check| check.results.frequent_failures().is_some())
    }

    pub fn readiness(&self, check: Option<&Series>) -> Option<Readiness> {
        self.pod.readiness.or_else(|| {
            let probe = self.end_of(self.probe_for(check)?);
            // A dead app logs no probes, so a pass from before it died proves nothing.
            let is_outdated = check.is_some_and(|check| {
                check.outcome == Outcome::NoAnswer(Silence::Refused)
                    && probe.last_seen < check.results.steady_since
            });
            if is_outdated {
                return None;
            }
            let is_ready = probe.passing()?;
            Some(Readiness { is_ready, since: probe.results.steady_since })
        })
    }

    /// The series of the load balancer that last had an established check.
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

    /// How long the kubelet has been seen, without a break, since a check last came.
    pub fn kubelet_alone_for(&self, last_check: Option<Timestamp>) -> SignedDuration {
        let last_check = last_check.unwrap_or(Timestamp::MIN);
        let alone =
            |probe: &&Series| probe.last_seen.duration_since(probe.unbroken_since.max(last_check));
        self.kubelet.iter().map(alone).max().unwrap_or_default()
    }

    /// What could be hiding a check. A log that shows the kubelet's probes would show it too.
    pub fn hidden_by(&self) -> Option<Unread> {
        let shows_probes = self.kubelet.iter().any(|probe| probe.vantage == Vantage::Log);
        if shows_probes { None } else { self.unread }
    }

    /// Whether a check has failed as often as its load balancer allows, and neither a wrong
    /// protocol nor flapping accounts for it.
    pub fn is_down(&self, check: &Series) -> bool {
        // Servers answer plain HTTP on a TLS port with 400, which is then the same fault.
        let repeats_protocol_error = || {
            let mut others = self.lb.iter().filter(|other| other.prober == check.prober);
            check.outcome == Outcome::Status(400) && others.any(|other| other.is_protocol_error())
        };
        check.passing() == Some(false)
            && check.results.is_down()
            && !check.is_protocol_error()
            && !repeats_protocol_error()
            && (check.results.streak >= FAILURES_BEYOND_FLAPPING
                || !check.is_flapping(self.config.window))
    }
}

/// Whether the kubelet followed a redirect from `probe` to `next`, and failed there. Most logs do
/// not say where a redirect points, but the next request comes at once from the same sender.
fn leads_to_failure(probe: &Series, next: &Series) -> bool {
    let (Some(from), Some(to)) = (&probe.path, &next.path) else { return false };
    let may_point_there = || match &probe.clue {
        // The kubelet passes a redirect to another host, and does not follow it.
        Some(Clue::Redirect { host, .. }) => host.is_none(),
        // A path with a probe's name is likelier another probe that runs in the same second.
        _ => to.as_str().strip_suffix('/') == Some(from.as_str()) || !is_probe_path(to.as_str()),
    };
    probe.prober == next.prober
        && matches!(probe.outcome, Outcome::Status(301..=303 | 307 | 308))
        && next.passing() == Some(false)
        && (&probe.endpoint, probe.source) == (&next.endpoint, next.source)
        && (SignedDuration::ZERO..=FOLLOWED_WITHIN)
            .contains(&next.last_seen.duration_since(probe.last_seen))
        && may_point_there()
}

fn is_end_of_redirect(series: &Series, kubelet: &[&Series]) -> bool {
    kubelet.iter().any(|probe| leads_to_failure(probe, series))
}

/// Without a user agent, a few open tabs can look just like a load balancer's checkers. They are
/// the likelier sender beside a check that is in order. Where no probe shows that the log holds
/// checks at all, only several steady addresses on the default path are believed.
fn is_guess(check: &Series, checks: &[&Series], readiness_paths: &[&RequestPath]) -> bool {
    let is_on_readiness_path =
        |check: &Series| check.path.as_ref().is_some_and(|path| readiness_paths.contains(&path));
    let is_beside_sure_check = || {
        let mut requests = checks.iter().filter(|other| other.path.is_some());
        requests
            .any(|other| other.evidence == Recognition::UserAgent || is_on_readiness_path(other))
    };
    match check.evidence {
        Recognition::UserAgent => false,
        _ if check.is_protocol_error() || is_on_readiness_path(check) => false,
        Recognition::Guess => true,
        Recognition::Address => check.path.as_ref().is_some_and(|path| {
            is_beside_sure_check() || readiness_paths.is_empty() && path.as_str() != "/"
        }),
        Recognition::ReadinessPath | Recognition::Rhythm => {
            is_beside_sure_check() || check.path.is_some() && readiness_paths.is_empty()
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

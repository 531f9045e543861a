//! What a verdict assumed, and what it lacked.

use jiff::SignedDuration;

use super::evidence::Series;
use super::judgement::{Fault, Judgement, UnknownReason, Verdict};
use super::rollout;
use super::situation::Situation;
use crate::findings::{lb_silent, path_mismatch};
use crate::lb::Rule;
use crate::model::observation::{Outcome, Recognition, RequestPath, Silence};
use crate::model::probers::{Prober, Role};

/// A report shows each as a note.
#[derive(Debug, Clone, PartialEq)]
pub enum Caveat {
    /// A sentence from the caller, about how the evidence was got.
    Given(String),
    /// The check seems to have been fixed, and its old path is current for a while yet.
    CheckMoved {
        from: Option<RequestPath>,
        to: Option<RequestPath>,
        clears_after: SignedDuration,
    },
    /// Evidence is lacking for this reason, and nothing more specific is known.
    Lacks(UnknownReason),
    /// A check is expected, and the kubelet has been seen alone for only this long.
    TooSoonForSilence(SignedDuration),
    /// The kubelet's probes were seen, and have stopped.
    ProbesStopped,
    /// The check has no answers in the log now, and had some before.
    AnsweredEarlier,
    /// The kubelet gives up waiting for its answer.
    ProbeTimesOut,
    /// This checker was recognised without a user agent.
    Inferred {
        prober: &'static Prober,
        path: Option<RequestPath>,
        evidence: Recognition,
    },
    /// The readiness paths are only those that the kubelet was seen to ask for.
    PathsAssumed,
    /// This finding holds, and the user has accepted it.
    Ignored(&'static Rule),
    /// One of the kubelet's probes fails, and it is not known whether that one is readiness.
    ProbeFails {
        path: Option<RequestPath>,
        outcome: Outcome,
    },
    /// The kubelet follows a redirect to a request that fails.
    ProbeRedirected {
        from: Option<RequestPath>,
        to: Option<RequestPath>,
        outcome: Outcome,
    },
    /// So many of the latest checks have failed, with passes between them.
    ScatteredFailures {
        failures: u64,
        checks: u64,
    },
    /// The app logs that it refuses a pod's address as `Host`, and not who sent it.
    RefusesOwnAddress,
    /// The check's path was not seen to be probed, in a log that may not show every probe.
    TooFewProbes(RequestPath),
    /// Requests for this path recur like a load balancer's check, and could as well be users'.
    Guessed {
        path: Option<RequestPath>,
        outcome: Outcome,
    },
    /// This checker's answer fails by its default rule, and may pass by the one in force.
    RuleAssumed(&'static Prober),
    /// It has answered 503 for a short while, and other pods pass.
    MayBeRollout,
    /// Its checks have ended, and a pod of a later revision began at about that time.
    Replaced,
    /// Its checks have ended, and other pods' go on.
    SiblingsGoOn,
    TimesGoBackwards,
}

pub(super) fn of(judgement: &Judgement<'_>, situation: &Situation<'_>) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    caveats.extend(judgement.faults.iter().filter_map(|fault| moved(fault, situation)));
    caveats.extend(judgement.reason.map(|reason| lacking(reason, situation)));
    for guess in &situation.guesses {
        caveats.push(Caveat::Guessed { path: guess.path.clone(), outcome: guess.outcome });
    }
    for check in &situation.lb {
        if check.passing() == Some(false) && check.criteria.may_pass(check.outcome) {
            caveats.push(Caveat::RuleAssumed(check.prober));
        }
        if let Some(scatter) = check.results.frequent_failures() {
            caveats.push(Caveat::ScatteredFailures {
                failures: scatter.failures,
                checks: scatter.checks,
            });
        }
    }
    for &probe in &situation.kubelet {
        let end = situation.end_of(probe);
        if !std::ptr::eq(end, probe) {
            let (from, to) = (probe.path.clone(), end.path.clone());
            caveats.push(Caveat::ProbeRedirected { from, to, outcome: end.outcome });
        }
    }
    for series in situation.lb.iter().chain(&situation.kubelet) {
        if series.evidence != Recognition::UserAgent {
            let path = series.path.clone();
            caveats.push(Caveat::Inferred {
                prober: series.prober,
                path,
                evidence: series.evidence,
            });
        }
    }
    let agrees = judgement.verdict == Verdict::Agree;
    let has_path_mismatch = judgement.faults.iter().any(|fault| *fault.rule == path_mismatch::RULE);
    if situation.paths_are_assumed && (agrees || has_path_mismatch) {
        caveats.push(Caveat::PathsAssumed);
    }
    caveats.extend(judgement.ignored.iter().map(|fault| Caveat::Ignored(fault.rule)));
    if situation.paths_are_assumed
        && situation.lb.iter().any(|check| check.passing() == Some(true))
        && let Some(probe) = situation.kubelet.iter().find(|probe| probe.passing() == Some(false))
    {
        caveats.push(Caveat::ProbeFails { path: probe.path.clone(), outcome: probe.outcome });
    }
    if situation.series.went_backwards && judgement.reason != Some(UnknownReason::MixedPods) {
        caveats.push(Caveat::TimesGoBackwards);
    }
    caveats.dedup();
    caveats
}

/// Right after a fix, the old path is still current. Unless the report says so, someone may undo
/// the fix.
fn moved(fault: &Fault<'_>, situation: &Situation<'_>) -> Option<Caveat> {
    if *fault.rule == lb_silent::RULE {
        return None;
    }
    let old = fault.check?;
    let lifetime = old.rhythm.lifetime(situation.config.window);
    // Checkers change over one by one, so the two paths can overlap.
    let has_replaced = |new: &Series| {
        new.first_seen > old.last_seen
            || new.first_seen > old.first_seen
                && new.last_seen.duration_since(old.last_seen) > lifetime / 3
    };
    let mut others = situation.lb.iter().filter(|new| new.prober == old.prober);
    let new = others.find(|new| has_replaced(new) && new.passing() == Some(true))?;
    Some(Caveat::CheckMoved {
        from: old.path.clone(),
        to: new.path.clone(),
        clears_after: lifetime,
    })
}

/// The most specific thing that can be said of why the verdict is unknown.
fn lacking(reason: UnknownReason, situation: &Situation<'_>) -> Caveat {
    let has_seen_kubelet = || {
        let mut seen = situation.series.all();
        seen.any(|series| series.prober.role == Role::Kubelet && series.path.is_some())
    };
    let times_out = |probe: &&Series| probe.outcome == Outcome::NoAnswer(Silence::GaveUp);
    let mut paths = situation.lb.iter().filter_map(|check| check.path.as_ref());
    if reason == UnknownReason::NoReadinessPath
        && !situation.readiness_paths.is_empty()
        && let Some(path) = paths.find(|path| !situation.readiness_paths.contains(path))
    {
        return Caveat::TooFewProbes(path.clone());
    }
    match reason {
        UnknownReason::NoChecks | UnknownReason::NoUserAgent | UnknownReason::NoLoadBalancer
            if situation.source.refuses_own_address =>
        {
            Caveat::RefusesOwnAddress
        }
        UnknownReason::RecentFailure if rollout::seems_to_start_or_drain(situation) => {
            Caveat::MayBeRollout
        }
        UnknownReason::NoLoadBalancer
            if !situation.source.has_requests_without_agent
                && (situation.expects_lb() || situation.last_lb().is_some()) =>
        {
            let last_check = situation.last_lb().and_then(|group| group.last_established);
            Caveat::TooSoonForSilence(situation.kubelet_alone_for(last_check.map(|last| last.at)))
        }
        UnknownReason::NoReadinessPath if situation.paths_are_assumed && has_seen_kubelet() => {
            Caveat::ProbesStopped
        }
        UnknownReason::NoStatus if situation.lb.iter().any(|check| check.results.streak > 0) => {
            Caveat::AnsweredEarlier
        }
        UnknownReason::Unready if situation.kubelet.iter().any(times_out) => Caveat::ProbeTimesOut,
        _ => Caveat::Lacks(reason),
    }
}

//! From the present checks to faults and a verdict.

use std::cmp::Reverse;

use super::evidence::Series;
use super::judgement::{Fault, Judgement, UnknownReason, Verdict};
use super::situation::Situation;
use super::{rollout, signs};
use crate::findings::{no_drain_delay, path_mismatch};
use crate::model::observation::Unread;

pub fn judge<'a>(situation: &Situation<'a>) -> Judgement<'a> {
    let mut faults = signs::faults(situation);
    if rollout::phase(situation).is_some() {
        faults.retain(|fault| [&path_mismatch::RULE, &no_drain_delay::RULE].contains(&fault.rule));
    }
    faults.sort_by_key(|fault| (Reverse(fault.severity), fault.rule.code, fault.prober.name));
    faults.dedup_by_key(|fault| fault.identity());
    let is_ignored = |fault: &mut Fault<'_>| {
        situation.config.ignored.contains(&fault.rule)
            || situation.pod.ignored.contains(&fault.rule)
    };
    let ignored: Vec<_> = faults.extract_if(.., is_ignored).collect();

    let mut reason = None;
    let verdict = Verdict::of(faults.iter().map(|fault| (fault.rule, fault.severity)))
        .unwrap_or_else(|| {
            reason = why_not_agreed(situation, &ignored);
            if reason.is_some() { Verdict::Unknown } else { Verdict::Agree }
        });
    Judgement { verdict, reason, faults, ignored }
}

/// What keeps a pod with no fault from `agree`.
fn why_not_agreed(situation: &Situation<'_>, ignored: &[Fault<'_>]) -> Option<UnknownReason> {
    let checks = &situation.lb;
    let rollout = rollout::phase(situation);
    if checks.is_empty() {
        return Some(rollout.unwrap_or_else(|| why_no_check(situation)));
    }
    let has_failed = |check: &&Series| {
        check.passing() == Some(false)
            || check.results.has_failing_source(check.last_seen)
            || check.results.frequent_failures().is_some()
    };
    let is_unready =
        |check: &&Series| situation.readiness(Some(check)).is_some_and(|it| !it.is_ready);
    let is_off_path =
        |check: &&Series| check.path.is_some() && !situation.is_on_readiness_path(check);
    let may_be_on_other_path = !situation.knows_readiness_paths() && checks.iter().any(is_off_path);

    if situation.series.mixes_pods() {
        Some(UnknownReason::MixedPods)
    } else if checks.iter().any(has_failed) {
        let is_ignored = ignored.iter().any(|fault| *fault.rule != path_mismatch::RULE);
        let reason = if is_ignored { UnknownReason::Ignored } else { UnknownReason::RecentFailure };
        Some(rollout.unwrap_or(reason))
    } else if checks.iter().any(is_unready) {
        Some(rollout.unwrap_or(UnknownReason::Unready))
    } else if situation.series.is_over_limit(situation.now, situation.config.window) {
        Some(UnknownReason::OverLimit)
    } else if !situation.guesses.is_empty() {
        Some(UnknownReason::NoUserAgent)
    } else if checks.iter().all(|check| check.path.is_none()) {
        Some(UnknownReason::TcpOnly)
    } else if situation.readiness_paths.is_empty() || may_be_on_other_path {
        Some(UnknownReason::NoReadinessPath)
    } else if checks.iter().any(|check| check.passing().is_none()) {
        Some(UnknownReason::NoStatus)
    } else {
        None
    }
}

fn why_no_check(situation: &Situation<'_>) -> UnknownReason {
    let source = situation.source;
    if source.is_stalled {
        UnknownReason::SourceStalled
    } else if let Some(unread) = situation.hidden_by() {
        match unread {
            Unread::Tls => UnknownReason::TlsUnread,
            Unread::LostPackets => UnknownReason::PacketsLost,
            Unread::OlderConnection => UnknownReason::OlderConnection,
        }
    } else if !situation.guesses.is_empty() {
        UnknownReason::NoUserAgent
    } else if !situation.kubelet.is_empty() {
        UnknownReason::NoLoadBalancer
    } else if situation.series.last_time().is_some() {
        UnknownReason::Stale
    } else if source.has_requests_without_agent && !source.has_requests_with_agent {
        UnknownReason::NoUserAgent
    } else {
        UnknownReason::NoChecks
    }
}

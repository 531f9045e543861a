//! Remembers when findings began and ended, and how the verdict went.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::judgement::{Fault, Judgement, Verdict};
use super::situation::Situation;
use super::{PodFinding, Resolved};
use crate::findings::{lb_failing, lb_silent, status_mismatch};
use crate::model::stages::Severity;

const MAX_RESOLVED: usize = 8;
const MAX_PERIODS: usize = 48;

/// By now every probe of a pod has been seen. Before, a finding may only mean that one has not.
const WARM_UP: SignedDuration = SignedDuration::from_secs(90);

/// A finding above `info` has appeared or cleared.
#[derive(Debug, Clone)]
pub enum FindingChange {
    Appeared(PodFinding),
    Cleared(PodFinding),
}

/// A verdict, which held until the next period began.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Period {
    pub since: Timestamp,
    pub verdict: Verdict,
    /// That of the worst finding.
    pub severity: Option<Severity>,
}

#[derive(Debug)]
struct Episode {
    finding: PodFinding,
    since: Timestamp,
    /// When the evidence last showed it.
    last_seen: Timestamp,
}

#[derive(Debug, Default)]
pub struct History {
    open: Vec<Episode>,
    pub resolved: VecDeque<Resolved>,
    pub timeline: VecDeque<Period>,
}

impl History {
    /// Notes a judgement. `describe` is called only for a fault that is new.
    pub fn note(
        &mut self,
        situation: &Situation<'_>,
        judgement: &Judgement<'_>,
        describe: impl Fn(&Fault<'_>) -> PodFinding,
    ) {
        let now = situation.now;
        let verdict = judgement.verdict;
        let severity = judgement.faults.first().map(|fault| fault.severity);
        let is_same = |period: &Period| period.verdict == verdict && period.severity == severity;
        if !self.timeline.back().is_some_and(is_same) {
            let period = Period { since: now, verdict, severity };
            push_bounded(&mut self.timeline, period, MAX_PERIODS);
        }

        let faults = || judgement.faults.iter().filter(|fault| fault.severity > Severity::Info);
        let has_ended = |episode: &mut Episode| !faults().any(|f| episode.finding.is_of(f));
        for episode in self.open.extract_if(.., has_ended) {
            if !was_misjudged(&episode, situation, judgement) {
                self.resolved.retain(|earlier| !earlier.finding.is_same(&episode.finding));
                push_bounded(&mut self.resolved, resolve(episode, situation), MAX_RESOLVED);
            }
        }
        for fault in faults() {
            let last_seen = fault.check.map_or(now, |check| check.last_seen);
            match self.open.iter_mut().find(|episode| episode.finding.is_of(fault)) {
                Some(episode) => episode.last_seen = last_seen,
                None => {
                    self.open.push(Episode { finding: describe(fault), since: now, last_seen });
                }
            }
        }
    }

    pub fn open(&self) -> impl Iterator<Item = &PodFinding> {
        self.open.iter().map(|episode| &episode.finding)
    }

    pub fn since(&self, fault: &Fault<'_>) -> Option<Timestamp> {
        self.open.iter().find(|episode| episode.finding.is_of(fault)).map(|open| open.since)
    }
}

fn push_bounded<T>(items: &mut VecDeque<T>, item: T, limit: usize) {
    if items.len() == limit {
        items.pop_front();
    }
    items.push_back(item);
}

/// Whether a finding went because more became known, and not because anything changed.
fn was_misjudged(episode: &Episode, situation: &Situation<'_>, judgement: &Judgement<'_>) -> bool {
    let (rule, prober, lb_path) = episode.finding.identity();
    if *rule == lb_silent::RULE {
        return situation.now.duration_since(episode.since) < WARM_UP;
    }
    let is_failure = |rule| [&lb_failing::RULE, &status_mismatch::RULE].contains(&rule);
    let still_fails = judgement.faults.iter().any(|fault| {
        is_failure(fault.rule) && fault.prober == prober && fault.lb_path() == lb_path
    });
    if is_failure(rule) && still_fails {
        return true;
    }

    let groups = situation.series.groups().iter().filter(|group| group.prober == prober);
    let Some(check) =
        groups.flat_map(|group| group.all()).find(|check| check.path.as_ref() == lb_path)
    else {
        return false;
    };
    let began = situation.series.first_time().unwrap_or(situation.now);
    let is_present = situation.lb.iter().any(|&present| std::ptr::eq(present, check));
    if is_present {
        check.results.steady_since <= episode.since && situation.now.duration_since(began) < WARM_UP
    } else {
        // A stray beside the real check, unless the real one only began after it.
        !check.is_established() && situation.lb.iter().any(|real| real.first_seen < check.last_seen)
    }
}

/// A path expires well after its last sighting, so the fix is dated by what changed first since.
fn resolve(episode: Episode, situation: &Situation<'_>) -> Resolved {
    let Episode { finding, since, last_seen } = episode;
    let checks = situation.lb.iter().chain(&situation.kubelet);
    let first_change =
        checks.map(|check| check.results.steady_since).filter(|&at| at >= last_seen).min();
    // Checkers change over one by one, so the new path may have begun before the old one ended.
    let has_successor = situation.lb.iter().any(|check| check.first_seen > since);
    let fallback = if has_successor { last_seen } else { situation.now };
    let resolved_at = (!situation.lb.is_empty()).then(|| first_change.unwrap_or(fallback));
    let finding = PodFinding { since: Some(since), ..finding };
    Resolved { finding, last_seen: Some(last_seen), resolved_at }
}

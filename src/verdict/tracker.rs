//! Follows one pod through time.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::assessment::{check_rows, prober_rows};
use super::classify::{AcceptedCheck, Classifier, PodContext, Reason};
use super::evidence::PodSeries;
use super::history::{FindingChange, History};
use super::judge::judge;
use super::judgement::Fault;
use super::situation::{Situation, declared_paths};
use super::{Assessment, PodFacts, PodFinding, SourceState, VerdictConfig, caveats};
use crate::model::observation::{Observation, Outcome, PodName, Sender, Unread};
use crate::model::probers::Role;

/// Lines can name any number of pods. Those past this limit get no tracker, and are counted.
pub const MAX_PODS: usize = 1024;

/// Where a log has no times, each check counts as this much later than the one before.
pub const LINE_ORDER_STEP: SignedDuration = SignedDuration::from_secs(5);

/// While checks only repeat themselves, nothing but the time can change the verdict, and it is
/// noted this often. So a silence or an expiry can be dated this much late.
const STEADY_STEP: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug)]
pub struct Tracker {
    name: PodName,
    config: Arc<VerdictConfig>,
    pub pod: PodFacts,
    source: SourceState,
    classifier: Classifier,
    /// What last could not be read, and when.
    unread: Option<(Unread, Option<Timestamp>)>,
    series: PodSeries,
    history: History,
    /// When the history was last noted, if every check since has been a repeat.
    repeats_since: Option<Timestamp>,
    /// The findings that [`Self::advance`] has told of.
    announced: Vec<PodFinding>,
    has_times: bool,
}

impl Tracker {
    pub fn new(name: PodName, config: Arc<VerdictConfig>) -> Self {
        Self {
            name,
            config,
            pod: PodFacts::default(),
            source: SourceState::default(),
            classifier: Classifier::default(),
            unread: None,
            series: PodSeries::default(),
            history: History::default(),
            repeats_since: None,
            announced: Vec::new(),
            has_times: false,
        }
    }

    /// Says how the pod's sources are doing, all together.
    pub fn set_source_state(&mut self, state: SourceState) {
        self.source = state;
    }

    /// Records a request that may be a check. Without a time, its order stands in for one.
    pub fn observe(&mut self, observation: Observation, at: Option<Timestamp>) {
        self.classify(&observation, at);
    }

    /// Like [`Self::observe`], and says why the request is or is not taken for a check.
    #[inline]
    pub(super) fn classify(&mut self, observation: &Observation, at: Option<Timestamp>) -> Reason {
        if let Outcome::Unread(unread) = observation.outcome {
            self.unread = Some((unread, at));
            return Reason::Unread;
        }
        let pod = PodContext {
            readiness_paths: declared_paths(&self.config, &self.pod).unwrap_or_default(),
            load_balancer: self.pod.load_balancer(&self.config),
        };
        let mut checks = Vec::new();
        let reason = self.classifier.classify(observation, at, pod, &mut |it| checks.push(it));
        if !checks.is_empty() {
            self.record_all(checks);
        }
        reason
    }

    fn record_all(&mut self, checks: Vec<AcceptedCheck>) {
        for AcceptedCheck { sender, at, observation } in checks {
            self.record(sender, observation, at);
        }
    }

    /// Records a request that is certain to be a check.
    pub fn record(&mut self, sender: Sender, observation: Observation, at: Option<Timestamp>) {
        let last = self.series.last_time();
        if at.is_some() && !self.has_times {
            // Made-up times mean nothing beside real ones.
            self.has_times = true;
            self.history = History::default();
        }
        let step = if self.has_times { SignedDuration::ZERO } else { LINE_ORDER_STEP };
        let at = at.or_else(|| last?.checked_add(step).ok()).unwrap_or(Timestamp::UNIX_EPOCH);
        let is_repeat = self.series.is_repeat(sender, &observation, at);
        if let Some(last) = last.filter(|&last| self.is_history_due(last, at, is_repeat)) {
            self.note_history(last);
            self.repeats_since = Some(last);
        }
        self.repeats_since.take_if(|_| !is_repeat);
        let paths = declared_paths(&self.config, &self.pod).unwrap_or_default();
        self.series.record(sender, observation, at, paths, &self.config);
    }

    /// Whether to note how things stood at `last`, before a check that comes `at`.
    fn is_history_due(&self, last: Timestamp, at: Timestamp, is_repeat: bool) -> bool {
        // The checks of one second are judged together, once it is over.
        let is_new_second = last.as_second() < at.as_second();
        match self.repeats_since {
            None => is_new_second,
            Some(noted) if is_repeat => is_new_second && last.duration_since(noted) >= STEADY_STEP,
            // A change must find the history up to date, or a finding's last sighting would be
            // early.
            Some(noted) => is_new_second || noted.as_second() + 1 < last.as_second(),
        }
    }

    /// The time of the first check, unless the evidence has only an order.
    pub fn first_time(&self) -> Option<Timestamp> {
        if self.has_times { self.series.first_time() } else { None }
    }

    /// The time of the newest check, unless the evidence has only an order.
    pub fn last_time(&self) -> Option<Timestamp> {
        if self.has_times { self.series.last_time() } else { None }
    }

    /// Whether a load balancer checks this pod, or should.
    pub fn is_load_balanced(&self) -> bool {
        let mut groups = self.series.groups().iter();
        self.pod.expects_lb
            || groups.any(|group| {
                group.prober.role == Role::LoadBalancer
                    && (group.last_established.is_some() || group.all().next().is_some())
            })
    }

    /// Lets time pass, and tells each finding once when it appears and once when it clears.
    pub fn advance(&mut self, now: Timestamp) -> Vec<FindingChange> {
        self.note_history(now);
        self.series.forget_expired(now, self.config.window);
        let open = || self.history.open();
        let cleared = self.announced.extract_if(.., |told| !open().any(|o| o.is_same(told)));
        let mut changes: Vec<_> = cleared.map(FindingChange::Cleared).collect();
        for finding in open() {
            if !self.announced.iter().any(|told| told.is_same(finding)) {
                self.announced.push(finding.clone());
                changes.push(FindingChange::Appeared(finding.clone()));
            }
        }
        changes
    }

    /// The verdict on evidence that is complete. It ends at `end`, or else at the newest check.
    pub fn conclude(mut self, end: Option<Timestamp>) -> Assessment {
        self.conclude_among(end, false)
    }

    /// Like [`Self::conclude`], for one of the pods of a log. `has_passing_pod` is about them all.
    pub(super) fn conclude_among(
        &mut self,
        end: Option<Timestamp>,
        has_passing_pod: bool,
    ) -> Assessment {
        self.note_history(self.end_at(None));
        let end = self.end_at(end);
        self.note_history(end);
        let situation = Situation { has_passing_sibling: has_passing_pod, ..self.situation(end) };
        let mut assessment = self.assessment_of(&situation);
        if !self.has_times {
            assessment.forget_times();
        }
        assessment
    }

    /// Whether a load balancer checks this pod at the end, and every such check passes.
    pub(super) fn is_passing(&self, end: Option<Timestamp>) -> bool {
        let checks = self.situation(self.end_at(end)).lb;
        !checks.is_empty() && checks.iter().all(|check| check.passing() == Some(true))
    }

    fn end_at(&self, end: Option<Timestamp>) -> Timestamp {
        let last = self.series.last_time().unwrap_or(Timestamp::UNIX_EPOCH);
        match end {
            Some(end) if self.has_times => end.max(last),
            _ => last,
        }
    }

    pub fn assess(&self, now: Timestamp) -> Assessment {
        self.assessment_of(&self.situation(now))
    }

    fn situation(&self, now: Timestamp) -> Situation<'_> {
        let is_recent = |at: Timestamp| now.duration_since(at) <= self.config.window;
        let unread = self.unread.filter(|(_, at)| at.is_none_or(is_recent));
        Situation {
            unread: unread
                .map(|(unread, _)| unread)
                .or(self.source.has_unread_tls.then_some(Unread::Tls))
                .or(self.source.has_unread_packets.then_some(Unread::LostPackets)),
            ..Situation::new(now, &self.config, &self.pod, self.source, &self.series)
        }
    }

    fn assessment_of(&self, situation: &Situation<'_>) -> Assessment {
        let judgement = judge(situation);
        let diagnose = |fault: &Fault<'_>| PodFinding {
            since: self.history.since(fault),
            ..PodFinding::new(fault, situation)
        };
        let findings: Vec<_> = judgement.faults.iter().map(diagnose).collect();
        let resolved = self.history.resolved.iter().filter(|earlier| {
            !findings.iter().any(|finding| finding.is_same(&earlier.finding))
                && !situation.keeps_recurring(&earlier.finding.symptom)
        });
        Assessment {
            name: self.name.clone(),
            workload: self.pod.workload.clone(),
            verdict: judgement.verdict,
            reason: judgement.reason,
            readiness_paths: situation.readiness_paths.iter().copied().cloned().collect(),
            paths_are_assumed: situation.paths_are_assumed,
            source: self.source,
            caveats: caveats::of(&judgement, situation),
            checks: check_rows(situation),
            resolved: resolved.cloned().collect(),
            findings,
            probers: prober_rows(situation),
            timeline: self.history.timeline.iter().copied().collect(),
            at: Some(situation.now),
        }
    }

    fn note_history(&mut self, now: Timestamp) {
        // The situation borrows the whole tracker, so the history is taken out meanwhile.
        let mut history = std::mem::take(&mut self.history);
        let situation = self.situation(now);
        let describe = |fault: &Fault<'_>| PodFinding::new(fault, &situation);
        history.note(&situation, &judge(&situation), describe);
        self.history = history;
    }
}

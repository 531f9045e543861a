//! Follows one pod through time.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::assessment::{check_rows, prober_rows};
use super::evidence::PodSeries;
use super::history::{Change, History};
use super::inference::{Check, Inference};
use super::judge::{Situation, declared_paths};
use super::judgement::Fault;
use super::{Assessment, Diagnosis, PodFacts, SourceState, VerdictConfig, caveats};
use crate::model::observation::{Observation, PodName, Sender};
use crate::model::probers::Role;

/// Lines can name any number of pods. Those past this limit get no tracker, and are counted.
pub const MAX_PODS: usize = 1024;

/// Where a log has no times, each check counts as this much later than the one before.
pub const LINE_ORDER_STEP: SignedDuration = SignedDuration::from_secs(5);

#[derive(Debug)]
pub struct Tracker {
    name: PodName,
    config: Arc<VerdictConfig>,
    pub pod: PodFacts,
    source: SourceState,
    inference: Inference,
    series: PodSeries,
    history: History,
    /// The findings that [`Self::advance`] has told of.
    announced: Vec<Diagnosis>,
    has_times: bool,
}

impl Tracker {
    pub fn new(name: PodName, config: Arc<VerdictConfig>) -> Self {
        Self {
            name,
            config,
            pod: PodFacts::default(),
            source: SourceState::default(),
            inference: Inference::default(),
            series: PodSeries::default(),
            history: History::default(),
            announced: Vec::new(),
            has_times: false,
        }
    }

    /// Says how the pod's sources are doing, all together.
    pub fn set_source_state(&mut self, state: SourceState) {
        self.source = state;
    }

    /// Says how the pod's logs are doing. What the proxy has said stands.
    pub fn set_log_state(&mut self, state: SourceState) {
        self.source = SourceState { has_unread_tls: self.source.has_unread_tls, ..state };
    }

    pub fn note_unread_tls(&mut self) {
        self.source.has_unread_tls = true;
    }

    /// Records a request that may be a check. Without a time, its order stands in for one.
    pub fn observe(&mut self, observation: Observation, at: Option<Timestamp>) {
        let mut believed = Vec::new();
        let paths = declared_paths(&self.config, &self.pod).unwrap_or_default();
        let prober = self.config.default_prober();
        self.inference.admit(observation, at, paths, prober, &mut |check| believed.push(check));
        for Check { sender, at, observation } in believed {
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
        // The checks of one second are judged together, once it is over.
        if let Some(last) = last.filter(|last| last.as_second() < at.as_second()) {
            self.note_history(last);
        }
        let paths = declared_paths(&self.config, &self.pod).unwrap_or_default();
        self.series.record(sender, observation, at, paths, self.config.window);
    }

    /// The time of the newest check, unless the evidence has only an order.
    pub fn last_time(&self) -> Option<Timestamp> {
        self.series.last_time().filter(|_| self.has_times)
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
    pub fn advance(&mut self, now: Timestamp) -> Vec<Change> {
        self.note_history(now);
        self.series.forget_expired(now, self.config.window);
        let open = || self.history.open();
        let cleared = self.announced.extract_if(.., |told| !open().any(|o| o.is_same(told)));
        let mut changes: Vec<_> = cleared.map(Change::Cleared).collect();
        for diagnosis in open() {
            if !self.announced.iter().any(|told| told.is_same(diagnosis)) {
                self.announced.push(diagnosis.clone());
                changes.push(Change::Appeared(diagnosis.clone()));
            }
        }
        changes
    }

    /// The verdict on evidence that is complete. It ends at `end`, or else at the newest check.
    pub fn conclude(mut self, end: Option<Timestamp>) -> Assessment {
        let last = self.series.last_time().unwrap_or(Timestamp::UNIX_EPOCH);
        let end = end.filter(|_| self.has_times).map_or(last, |end| end.max(last));
        self.note_history(last);
        self.note_history(end);
        let mut assessment = self.assess(end);
        if !self.has_times {
            assessment.forget_times();
        }
        assessment
    }

    pub fn assess(&self, now: Timestamp) -> Assessment {
        let situation = Situation::new(now, &self.config, &self.pod, self.source, &self.series);
        let judgement = situation.judge();
        let diagnose = |fault: &Fault<'_>| Diagnosis {
            since: self.history.since(fault),
            ..Diagnosis::new(fault, &situation)
        };
        let findings: Vec<_> = judgement.faults.iter().map(diagnose).collect();
        let resolved =
            self.history.resolved.iter().filter(|earlier| {
                !findings.iter().any(|finding| finding.is_same(&earlier.diagnosis))
            });
        Assessment {
            name: self.name.clone(),
            workload: self.pod.workload.clone(),
            verdict: judgement.verdict,
            reason: judgement.reason,
            readiness_paths: situation.readiness_paths.iter().copied().cloned().collect(),
            paths_are_assumed: situation.paths_are_assumed,
            source: self.source,
            caveats: caveats::of(&judgement, &situation),
            doubt: judgement.reason,
            notes: Vec::new(),
            checks: check_rows(&situation),
            resolved: resolved.cloned().collect(),
            findings,
            probers: prober_rows(&situation),
            timeline: self.history.timeline.iter().copied().collect(),
            at: Some(now),
        }
    }

    fn note_history(&mut self, now: Timestamp) {
        let situation = Situation::new(now, &self.config, &self.pod, self.source, &self.series);
        let judgement = situation.judge();
        self.history.note(&situation, &judgement, |fault| Diagnosis::new(fault, &situation));
    }
}

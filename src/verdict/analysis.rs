//! From saved logs to a verdict on each pod in them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::rollout::{self, Lifespan};
use super::{
    Assessment, Caveat, MAX_PODS, Reason, SourceState, Tracker, UnknownReason, VerdictConfig,
};
use crate::decode::logs::{LogProfile, zone_offset};
use crate::model::observation::{Observation, PodName};

/// Collects the observations of one invocation.
#[derive(Debug)]
pub struct Analysis {
    config: Arc<VerdictConfig>,
    /// The pod of the lines that name none.
    unnamed: PodName,
    workload: Option<Arc<str>>,
    trackers: BTreeMap<PodName, Tracker>,
    /// Some pods are past [`MAX_PODS`], and so are not judged.
    pub has_left_out_pods: bool,
}

impl Analysis {
    pub fn new(config: VerdictConfig, unnamed: PodName, workload: Option<Arc<str>>) -> Self {
        Self {
            config: Arc::new(config),
            unnamed,
            workload,
            trackers: BTreeMap::new(),
            has_left_out_pods: false,
        }
    }

    /// Says why the request is or is not taken for a check, unless its pod is past the limit.
    pub fn classify(&mut self, pod: Option<&PodName>, observation: Observation) -> Option<Reason> {
        let pod = pod.unwrap_or(&self.unnamed);
        let time = observation.time;
        if let Some(tracker) = self.trackers.get_mut(pod) {
            return Some(tracker.classify(observation, time));
        }
        let pod = pod.clone();
        self.include(&pod);
        Some(self.trackers.get_mut(&pod)?.classify(observation, time))
    }

    pub fn observe(&mut self, pod: Option<&PodName>, observation: Observation) {
        self.classify(pod, observation);
    }

    /// Makes a pod a target even if no check reached it.
    pub fn include(&mut self, pod: &PodName) {
        if self.trackers.contains_key(pod) {
            return;
        }
        if self.trackers.len() < MAX_PODS {
            self.trackers.insert(pod.clone(), self.tracker_for(pod));
        } else {
            self.has_left_out_pods = true;
        }
    }

    /// At least one assessment, the worst first.
    pub fn conclude(mut self, profile: LogProfile) -> Vec<Assessment> {
        if self.trackers.is_empty() {
            self.trackers.insert(self.unnamed.clone(), self.tracker_for(&self.unnamed));
        }
        let last_check = self.trackers.values().filter_map(Tracker::last_time).max();
        let end = last_check.map(|last_check| end_of_evidence(last_check, profile));
        for tracker in self.trackers.values_mut() {
            tracker.set_source_state(SourceState::from(profile));
        }
        let has_passing_pod = self.trackers.values().any(|tracker| tracker.is_passing(end));
        let replaced = self.replaced_pods();

        let mut assessments = Vec::new();
        for (pod, tracker) in self.trackers {
            let mut assessment = tracker.conclude_among(end, has_passing_pod);
            if assessment.reason == Some(UnknownReason::Stale) {
                if replaced.contains(&pod) {
                    assessment.caveats = vec![Caveat::Replaced];
                } else if has_passing_pod {
                    assessment.caveats.insert(0, Caveat::SiblingsGoOn);
                }
            }
            assessments.push(assessment);
        }
        assessments.sort_by_key(Assessment::urgency);
        assessments
    }

    fn replaced_pods(&self) -> BTreeSet<PodName> {
        let mut lifespans = Vec::new();
        for (pod, tracker) in &self.trackers {
            if let Some((first, last)) = tracker.first_time().zip(tracker.last_time()) {
                lifespans.push(Lifespan { pod, checked: first..=last });
            }
        }
        let replaced = lifespans.iter().filter(|old| rollout::is_replaced(old, &lifespans));
        replaced.map(|old| old.pod.clone()).collect()
    }

    fn tracker_for(&self, pod: &PodName) -> Tracker {
        let mut tracker = Tracker::new(pod.or_in(self.unnamed.namespace()), self.config.clone());
        tracker.pod.workload.clone_from(&self.workload);
        tracker
    }
}

/// The last line ends the evidence, unless it only seems later because it is in another time zone.
fn end_of_evidence(last_check: Timestamp, log: LogProfile) -> Timestamp {
    let is_same_zone =
        |line: &Timestamp| !log.lacks_zone || zone_offset(*line, last_check).is_zero();
    log.last_time.filter(is_same_zone).map_or(last_check, |line| line.max(last_check))
}

impl From<LogProfile> for SourceState {
    fn from(profile: LogProfile) -> Self {
        Self {
            is_stalled: false,
            has_log: !profile.is_capture,
            has_capture: profile.is_capture,
            has_unread_tls: false,
            has_requests_with_agent: profile.has_requests_with_agent,
            has_requests_without_agent: profile.has_requests_without_agent,
            user_agent_hint: profile.user_agent_hint,
        }
    }
}

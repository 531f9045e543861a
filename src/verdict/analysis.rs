//! From saved logs to a verdict on each pod in them.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use crate::decode::logs::{LogProfile, zone_offset};
use crate::model::observation::{Observation, PodName};
use crate::verdict::{Assessment, MAX_PODS, SourceState, Tracker, VerdictConfig};

/// Collects the observations of one invocation.
#[derive(Debug)]
pub struct Analysis {
    config: Arc<VerdictConfig>,
    /// The pod of the lines that name none.
    unnamed: PodName,
    workload: Option<Arc<str>>,
    trackers: BTreeMap<PodName, Tracker>,
    /// Requests of pods past [`MAX_PODS`].
    pub left_out: u64,
}

impl Analysis {
    pub fn new(config: VerdictConfig, unnamed: PodName, workload: Option<Arc<str>>) -> Self {
        Self { config: Arc::new(config), unnamed, workload, trackers: BTreeMap::new(), left_out: 0 }
    }

    pub fn observe(&mut self, pod: Option<&PodName>, observation: Observation) {
        let (pod, time) = (pod.unwrap_or(&self.unnamed), observation.time);
        if let Some(tracker) = self.trackers.get_mut(pod) {
            tracker.observe(observation, time);
        } else if self.trackers.len() < MAX_PODS {
            let mut tracker = self.tracker_for(pod);
            tracker.observe(observation, time);
            self.trackers.insert(pod.clone(), tracker);
        } else {
            self.left_out += 1;
        }
    }

    /// Makes a pod a target even if no check reached it.
    pub fn include(&mut self, pod: &PodName) {
        if self.trackers.len() < MAX_PODS && !self.trackers.contains_key(pod) {
            self.trackers.insert(pod.clone(), self.tracker_for(pod));
        }
    }

    /// At least one assessment, the worst first.
    pub fn conclude(mut self, profile: LogProfile) -> Vec<Assessment> {
        if self.trackers.is_empty() {
            self.trackers.insert(self.unnamed.clone(), self.tracker_for(&self.unnamed));
        }
        let last_check = self.trackers.values().filter_map(Tracker::last_time).max();
        let end = last_check.map(|last_check| end_of_evidence(last_check, profile));
        let conclude = |mut tracker: Tracker| {
            tracker.set_log_state(SourceState::from(profile));
            tracker.conclude(end)
        };
        let mut assessments: Vec<_> = self.trackers.into_values().map(conclude).collect();
        assessments.sort_by_key(Assessment::urgency);
        assessments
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

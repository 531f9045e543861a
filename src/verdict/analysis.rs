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
    trackers: Vec<Tracker>,
    /// The place of each pod's tracker.
    places: BTreeMap<PodName, usize>,
    /// That of `unnamed`, which most logs need for every line.
    unnamed_place: Option<usize>,
    /// The named pods whose log complains of their own address in the `Host` header.
    refusing: BTreeSet<PodName>,
    /// Some pods are past [`MAX_PODS`], and so are not judged.
    pub has_left_out_pods: bool,
}

impl Analysis {
    pub fn new(config: VerdictConfig, unnamed: PodName, workload: Option<Arc<str>>) -> Self {
        Self {
            config: Arc::new(config),
            unnamed,
            workload,
            trackers: Vec::new(),
            places: BTreeMap::new(),
            unnamed_place: None,
            refusing: BTreeSet::new(),
            has_left_out_pods: false,
        }
    }

    /// Says why the request is or is not taken for a check, unless its pod is past the limit.
    pub fn classify(&mut self, pod: Option<&PodName>, observation: &Observation) -> Option<Reason> {
        let place = match pod {
            Some(pod) => self.place_of(pod),
            None => self.place_of_unnamed(),
        };
        let time = observation.time;
        Some(self.trackers[place?].classify(observation, time))
    }

    #[inline]
    pub fn observe(&mut self, pod: Option<&PodName>, observation: Observation) {
        self.classify(pod, &observation);
    }

    /// Makes a pod a target even if no check reached it.
    pub fn include(&mut self, pod: &PodName) {
        self.place_of(pod);
    }

    /// The same for a pod that refuses its own address, which says nothing of the others.
    pub fn include_refusing(&mut self, pod: &PodName) {
        self.place_of(pod);
        self.refusing.insert(pod.clone());
    }

    /// At least one assessment, the worst first.
    pub fn conclude(mut self, profile: LogProfile) -> Vec<Assessment> {
        if self.trackers.is_empty() {
            self.place_of_unnamed();
        }
        let last_check = self.trackers.iter().filter_map(Tracker::last_time).max();
        let end = last_check.map(|last_check| end_of_evidence(last_check, profile));
        for (pod, &place) in &self.places {
            let mut state = SourceState::from(profile);
            state.refuses_own_address &= self.refusing.is_empty() || self.refusing.contains(pod);
            self.trackers[place].set_source_state(state);
        }
        let has_passing_pod = self.trackers.iter().any(|tracker| tracker.is_passing(end));
        let replaced = self.replaced_pods();

        let mut assessments = Vec::new();
        for (pod, place) in self.places {
            let mut assessment = self.trackers[place].conclude_among(end, has_passing_pod);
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
        rollout::replaced_pods(self.places.iter().filter_map(|(pod, &place)| {
            let tracker = &self.trackers[place];
            Some(Lifespan { pod, checked: tracker.first_time()?..=tracker.last_time()? })
        }))
    }

    #[inline]
    fn place_of_unnamed(&mut self) -> Option<usize> {
        if self.unnamed_place.is_none() {
            self.unnamed_place = self.place_of(&self.unnamed.clone());
        }
        self.unnamed_place
    }

    /// Gives the pod a tracker if it has none, unless it is past the limit.
    fn place_of(&mut self, pod: &PodName) -> Option<usize> {
        if let Some(&place) = self.places.get(pod) {
            return Some(place);
        }
        let place = self.trackers.len();
        if place == MAX_PODS {
            self.has_left_out_pods = true;
            return None;
        }
        let mut tracker = Tracker::new(pod.or_in(self.unnamed.namespace()), self.config.clone());
        tracker.pod.workload.clone_from(&self.workload);
        self.trackers.push(tracker);
        self.places.insert(pod.clone(), place);
        Some(place)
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
            has_unread_packets: profile.has_unread_packets,
            has_unread_tls: false,
            has_requests_with_agent: profile.has_requests_with_agent,
            has_requests_without_agent: profile.has_requests_without_agent,
            refuses_own_address: profile.refuses_own_address,
            user_agent_hint: profile.user_agent_hint,
        }
    }
}

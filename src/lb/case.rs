//! One backend as the rules see it: what is configured, beside what has been observed.

use foldhash::HashMap;

use super::{
    Backend, BackendModel, ControllerInfo, Health, LiveCheck, Prediction, Probed, Reported, Target,
    Topology,
};
use crate::k8s::Name;
use crate::model::cloud::LiveBackend;
use crate::model::observation::RequestPath;
use crate::model::probers::Prober;
use crate::model::probing::Transcript;
use crate::verdict::{Assessment, CheckRow};

/// What is known of a backend from outside its Kubernetes objects.
#[derive(Debug, Clone, Default)]
pub struct Observed {
    /// The verdicts on its pods' traffic.
    pub traffic: Vec<Assessment>,
    pub live_check: Option<LiveCheck>,
    /// What one or two of its pods answered when probelens asked them.
    pub probes: Vec<Transcript>,
    pub cloud: Option<LiveBackend>,
}

/// Any backend, even one whose Service is unknown.
#[derive(Clone, Copy)]
pub struct Subject<'s, 'a> {
    pub topology: &'a Topology<'a>,
    pub backend: &'a Backend<'a>,
    pub reported: &'s Reported,
    pub observed: &'s Observed,
    /// For each pod, the paths that all of its backends are predicted to be checked on.
    pub checked_paths: &'s HashMap<&'a Name, Vec<RequestPath>>,
}

/// A backend whose Service and port are known.
pub struct Case<'s, 'a> {
    pub subject: Subject<'s, 'a>,
    pub model: &'s dyn BackendModel<'a>,
    pub prediction: &'s Prediction<'a>,
    pub target: &'a Target<'a>,
    pub info: &'static ControllerInfo,
}

impl Observed {
    /// The checks by one checker that the traffic shows at present.
    pub fn checks_by(&self, prober: &'static Prober) -> impl Iterator<Item = &CheckRow> {
        let rows = self.traffic.iter().flat_map(|assessment| &assessment.checks);
        rows.filter(move |row| row.current && row.prober == prober)
    }
}

impl<'s> Subject<'s, '_> {
    pub fn info(&self) -> &'static ControllerInfo {
        self.backend.controller.info()
    }

    pub fn seen_checks(&self) -> impl Iterator<Item = &'s CheckRow> + use<'s> {
        self.observed.checks_by(self.info().prober)
    }

    /// Whether the check passes, where that is known. A pod that passes when probelens asks may
    /// still be out of the load balancer's reach, so only a failure counts from there.
    pub fn passes(&self) -> Option<bool> {
        self.real_check_passes().or_else(|| self.fails_when_asked().then_some(false))
    }

    /// The same from the real check alone. Traffic is newer than what the controller wrote.
    pub fn real_check_passes(&self) -> Option<bool> {
        let in_traffic = self.seen_checks().filter_map(|row| row.passing).max();
        let reported = match self.reported.health {
            Some(Health::Healthy) => Some(true),
            Some(Health::Unhealthy) => Some(false),
            Some(Health::Unknown) | None => self.reported.has_gate_failed.then_some(false),
        };
        in_traffic.or(reported)
    }
}

impl<'s, 'a> Case<'s, 'a> {
    pub fn new(subject: Subject<'s, 'a>, model: &'s dyn BackendModel<'a>) -> Self {
        let prediction = model.prediction();
        Self { subject, model, prediction, target: prediction.target, info: subject.info() }
    }

    pub fn is_known_to_fail(&self) -> bool {
        self.subject.passes() == Some(false)
    }

    pub fn is_known_to_pass(&self) -> bool {
        self.subject.passes() == Some(true)
    }

    /// A probe that is not HTTP offers no path, so a check that passes is as good as it can be.
    pub fn has_no_better_path(&self, probed: Probed<'_>) -> bool {
        probed.http().is_none() && self.is_known_to_pass()
    }

    /// A pod behind two Services logs the checks of both.
    pub fn is_another_backends(&self, path: &RequestPath) -> bool {
        let pods = self.target.pods.iter();
        let mut predicted = pods.filter_map(|pod| self.subject.checked_paths.get(&pod.object.name));
        self.prediction.check.path.as_ref() != Some(path)
            && predicted.any(|paths| paths.contains(path))
    }

    /// Whether the checks must show in a log that shows the kubelet's probes.
    pub fn expects_checks_in_log(&self) -> bool {
        let prediction = self.prediction;
        let is_beside_a_probe = self.target.may_have_unseen_pods()
            || self.target.probes().any(|probed| {
                probed.http().is_some() && probed.port() == prediction.checked_port()
            });
        // An app can keep a checker out of its log, so the load balancer's word outweighs silence.
        self.subject.reported.health != Some(Health::Healthy)
            && prediction.is_created
            && prediction.check.path.is_some()
            && is_beside_a_probe
            && self.model.can_be_asked()
            && !self.info.prober.agent.is_empty()
    }
}

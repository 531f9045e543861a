//! The one record of a backend that every rule reads: what is configured, beside what has been
//! observed.

mod keep_alive;
mod lb_log;
mod pods;
mod recent_fix;
mod requests;
mod shutdown;

use std::sync::Arc;

use foldhash::HashMap;

use super::evidence::{Evidence, SeenCheck};
use super::network::Network;
use super::{
    Backend, BackendModel, ControllerInfo, Health, Modelled, PodProbe, Prediction, Reported, Spot,
    Target, Timeouts, Topology,
};
use crate::k8s::{Name, Store};
use crate::model::lb_log::ErrorGroup;
use crate::model::observation::RequestPath;
use crate::model::requests::Transcript;

pub use keep_alive::KeepAlive;
pub use pods::{CheckResult, Conflict, PodEvidence, Source};
pub use recent_fix::RecentFix;
pub use shutdown::Shutdown;

pub struct Facts<'s, 'a> {
    pub topology: &'a Topology<'a>,
    pub store: &'a Store,
    pub backend: &'a Backend<'a>,
    pub info: &'static ControllerInfo,
    /// `None` if the Service or its port is not there.
    pub model: Option<&'s dyn BackendModel<'a>>,
    /// What the load balancer says of it, through the cluster or the cloud's API.
    pub reported: Reported,
    pub evidence: &'s Evidence,
    /// The pods that get its traffic, oldest first, and then any that only a log names.
    pub pods: Vec<PodEvidence<'s>>,
    /// What stands between the load balancer and the pods.
    pub network: Network<'a>,
    pub timeouts: Timeouts,
    /// The errors in the load balancer's own log, by cause.
    pub logged_errors: Vec<ErrorGroup>,
    pub recent_fix: Option<RecentFix>,
    /// Set where the pods fail when probelens asks, and may still pass the real check.
    pub conflict: Option<Conflict>,
    /// For each pod, the paths that all of its backends are predicted to be checked on.
    checked_paths: &'s HashMap<&'a Name, Vec<RequestPath>>,
}

impl<'s, 'a> Facts<'s, 'a> {
    pub fn new(
        topology: &'a Topology<'a>,
        backend: &'a Backend<'a>,
        modelled: &'s Modelled<'a>,
        evidence: &'s Evidence,
        checked_paths: &'s HashMap<&'a Name, Vec<RequestPath>>,
    ) -> Self {
        let model = modelled.model.as_deref();
        let info = backend.controller.info();
        let mut facts = Self {
            topology,
            store: topology.store,
            backend,
            info,
            model,
            reported: modelled.reported.refined_by(evidence.cloud.as_ref()),
            evidence,
            pods: Vec::new(),
            network: model
                .map(|model| Network::of(model, info, modelled.reported.is_regional))
                .unwrap_or_default(),
            timeouts: model.map(|model| model.timeouts()).unwrap_or_default(),
            logged_errors: Vec::new(),
            recent_fix: None,
            conflict: None,
            checked_paths,
        };
        // Each of these reads what is set before it.
        facts.recent_fix = RecentFix::of(&facts);
        facts.conflict = Conflict::of(&facts);
        facts.pods = pods::gather(&facts);
        facts.logged_errors = lb_log::errors(&facts);
        facts
    }

    /// The same backend once a fix is applied. What was seen of the old check says nothing of the
    /// new one, so only the answers to its very request count.
    pub fn into_trial(mut self, answers: &'s [Arc<Transcript>]) -> Self {
        self.reported = Reported { is_regional: self.reported.is_regional, ..Reported::default() };
        self.recent_fix = None;
        self.pods = pods::look_up(&self, answers);
        self
    }

    pub fn prediction(&self) -> Option<&'s Prediction<'a>> {
        Some(self.model?.prediction())
    }

    /// The prediction, where all that was meant to set the check could be read and the pods answer
    /// it.
    pub fn check_at_pods(&self) -> Option<&'s Prediction<'a>> {
        self.prediction().filter(|prediction| prediction.can_be_judged && prediction.checks_pods)
    }

    pub fn target(&self) -> Option<&'a Target<'a>> {
        self.backend.target.as_ref()
    }

    /// The Service's port, or else the first place that names it.
    pub fn at_port(&self) -> Spot {
        match self.target() {
            Some(target) => target.at_port(),
            None => self.backend.uses[0].spot(),
        }
    }

    /// The load balancer's checks that the traffic shows at present.
    pub fn seen_checks(&self) -> impl Iterator<Item = &'s SeenCheck> + use<'s> {
        self.evidence.checks_by(self.info.prober)
    }

    /// A pod behind two Services logs the checks of both.
    pub fn is_another_backends(&self, path: &RequestPath) -> bool {
        let Some(prediction) = self.prediction() else { return false };
        let pods = prediction.target.pods.iter();
        let mut predicted = pods.filter_map(|pod| self.checked_paths.get(&pod.object.name));
        prediction.check.path.as_ref() != Some(path) && predicted.any(|paths| paths.contains(path))
    }

    /// Whether some pod passes the load balancer's own check. Traffic is newer than what the
    /// controller wrote.
    pub fn real_check_passes(&self) -> Option<bool> {
        let results = self.pods.iter().flat_map(|pod| &pod.results);
        let in_traffic =
            results.filter(|it| it.source == Source::Traffic).map(|it| it.passes).max();
        if self.recent_fix.as_ref().is_some_and(RecentFix::outdates_report) {
            return in_traffic;
        }
        in_traffic.or(self.reported.passes())
    }

    /// Whether some pod gives the answer that the check wants. A firewall can still keep the check
    /// from it.
    pub fn app_passes(&self) -> Option<bool> {
        let answers = self.counted_pods().filter_map(PodEvidence::answer);
        answers.map(|result| result.passes).max().or_else(|| self.real_check_passes())
    }

    pub fn is_known_to_pass(&self) -> bool {
        self.app_passes() == Some(true)
    }

    pub fn is_known_to_fail(&self) -> bool {
        self.app_passes() == Some(false)
    }

    /// Whether the load balancer has no pod to send to, for whatever reason.
    pub fn is_down(&self) -> bool {
        self.is_known_to_fail() || self.real_check_passes() == Some(false)
    }

    /// A probe that is not HTTP offers no path, so a check that passes is as good as it can be.
    pub fn has_no_better_path(&self, probe: PodProbe<'_>) -> bool {
        probe.http().is_none() && self.is_known_to_pass()
    }

    /// Whether the checks must show in a log that shows the kubelet's probes.
    pub fn expects_checks_in_log(&self) -> bool {
        let Some(prediction) = self.prediction() else { return false };
        let target = prediction.target;
        let is_beside_a_probe = target.may_have_unseen_pods()
            || target.http_probe_on(prediction.checked_port()).is_some();
        // An app can keep a checker out of its log, so the load balancer's word outweighs silence.
        self.reported.health != Some(Health::Healthy)
            && prediction.is_created
            && prediction.check.path.is_some()
            && is_beside_a_probe
            && prediction.can_be_asked
            && !self.info.prober.agent.is_empty()
    }
}

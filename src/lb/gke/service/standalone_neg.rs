//! Standalone NEGs. GKE makes only the NEGs, so their check is known only from the cloud.

use serde_json::Value as Json;

use super::{Advice, Cause};
use crate::k8s::{BackendRef, Frontend, Store};
use crate::lb::common::{self, Annotation, CheckSettings};
use crate::lb::fixes::Remedy;
use crate::lb::gke::{gateway, has_gate_failed, network};
use crate::lb::{
    Backend, BackendModel, Case, Controller, ControllerInfo, Modelled, Origin, Prediction, Problem,
    Reported, Target, TargetMode, Topology,
};
use crate::model::findings::Severity;
use crate::model::intent::{CheckChange, Timing};
use crate::model::probers::GOOGLE_HC;
use crate::model::protocol::Protocol;
use crate::yaml::Port;

const ANNOTATION: &str = "cloud.google.com/neg";
const EXPOSED: &str = "exposed_ports";

static INFO: ControllerInfo = ControllerInfo {
    name: "gke-standalone-neg",
    resources: &[],
    settings_kind: "gcloud command",
    error_reasons: &[],
    ..gateway::INFO
};

#[derive(Debug)]
pub struct StandaloneNeg;

impl Controller for StandaloneNeg {
    fn info(&self) -> &'static ControllerInfo {
        &INFO
    }

    /// GKE Gateway writes the same annotation on the Services of its routes.
    fn claims(&self, store: &Store, service: &Frontend) -> bool {
        let annotation =
            Annotation::on(&service.object, ANNOTATION).filter(|_| service.is_service());
        let Some(annotation) = annotation.filter(|one| one.text.contains(EXPOSED)) else {
            return false;
        };
        let is_readable = read(&annotation).is_some();
        // Behind an Ingress, that controller reports an annotation that cannot be read.
        store.frontends_of(&service.object.name).all(|other| other.is_ingress() && is_readable)
    }

    /// A port that an Ingress leads to has one NEG for both, and is judged behind the Ingress.
    fn serves(&self, store: &Store, service: &Frontend, reference: &BackendRef) -> bool {
        let negs =
            Annotation::on(&service.object, ANNOTATION).and_then(|annotation| read(&annotation));
        negs.is_some_and(|negs| negs[EXPOSED].get(reference.port.to_string()).is_some())
            && !is_behind_frontend(store, reference)
    }

    fn model<'a>(
        &self,
        _topology: &'a Topology<'a>,
        backends: &[&'a Backend<'a>],
    ) -> Vec<Modelled<'a>> {
        let reported = |backend: &Backend<'a>| Reported {
            has_gate_failed: has_gate_failed(&INFO, backend),
            ..Reported::default()
        };
        common::model_each(backends, reported, |_, target| UnknownCheck::new(target))
    }

    fn frontend_problems(&self, store: &Store, frontend: &Frontend) -> Vec<Problem> {
        let annotation = Annotation::on(&frontend.object, ANNOTATION);
        let Some((annotation, service)) =
            annotation.zip(store.services().get(&frontend.object.name))
        else {
            return Vec::new();
        };
        let Some(mut negs) = read(&annotation) else {
            return vec![annotation.problem(Cause::NegNotJson)];
        };
        let is_for_ingress = negs["ingress"] == true;
        let written = negs[EXPOSED].as_object().cloned().unwrap_or_default();

        let mut causes = Vec::new();
        let mut repaired = serde_json::Map::new();
        for (port, mut neg) in written {
            if is_for_ingress
                && neg.as_object_mut().and_then(|neg| neg.shift_remove("name")).is_some()
            {
                causes.push(Cause::NamedNegWithIngress);
            }
            let number = Port::Number(port.parse().unwrap_or_default());
            if service.port(&number).is_some() {
                repaired.insert(port, neg);
                continue;
            }
            let by_target =
                service.ports.iter().find(|one| one.target == number || one.name == port);
            let meant = by_target.or(service.ports.first().filter(|_| service.ports.len() == 1));
            if let Some(meant) = meant {
                repaired.entry(meant.number.to_string()).or_insert(neg);
            }
            causes.push(Cause::NoSuchExposedPort { port });
        }
        negs[EXPOSED] = repaired.into();
        causes
            .into_iter()
            .map(|cause| annotation.problem(cause).fix(annotation.set(&negs)))
            .collect()
    }
}

fn is_behind_frontend(store: &Store, exposed: &BackendRef) -> bool {
    let Some(service) = store.services().get(&exposed.service) else { return false };
    let number_of = |reference: &BackendRef| service.port(&reference.port).map(|port| port.number);
    let mut references = store.frontends_of(&exposed.service).flat_map(|one| &one.backends);
    references.any(|one| one.service == exposed.service && number_of(one) == number_of(exposed))
}

fn read(annotation: &Annotation<'_>) -> Option<Json> {
    serde_json::from_str(&annotation.text).ok().filter(|negs: &Json| negs[EXPOSED].is_object())
}

#[derive(Debug)]
struct UnknownCheck<'a>(Prediction<'a>);

impl<'a> UnknownCheck<'a> {
    fn new(target: &'a Target<'a>) -> Self {
        // These are the defaults of a check that gcloud creates.
        let timing = Timing { interval_seconds: 5, timeout_seconds: 5 };
        let settings = CheckSettings::new(Protocol::Http, timing, GOOGLE_HC.success);
        let mut prediction = common::prediction(target, &settings, TargetMode::Pods, Protocol::Tcp);
        prediction.check.origin = Origin::Unknown;
        prediction.check.path = None;
        prediction.can_be_judged = false;
        Self(prediction)
    }

    fn live_path_problem(&self, case: &Case<'_, 'a>) -> Option<Problem> {
        let live = case.subject.observed.live_check.as_ref()?;
        let path = live.path.clone()?;
        let probed = self.0.readiness?;
        let probe_path = probed.path().filter(|probe_path| *probe_path != path)?;

        let checked_port = live.fixed_port.or(case.target.serving_port());
        let other_port = probed.port().filter(|&port| Some(port) != checked_port);
        let port = other_port.map(|port| case.port_choice(port));
        let advice = Advice::UpdateCheck {
            live: Some(live.clone()),
            change: CheckChange { port, ..CheckChange::of_path(probe_path.clone()) },
        };
        let cause = Cause::LivePathDiffers { check: live.name.clone(), path, probe_path };
        let problem = Problem::new(cause, &probed.pod.object, probed.probe.line);
        Some(problem.severity(Severity::Warning).fix(Remedy::of(advice)))
    }
}

impl<'a> BackendModel<'a> for UnknownCheck<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.0
    }

    fn setup_problems(&self, case: &Case<'_, 'a>) -> Vec<Problem> {
        self.live_path_problem(case)
            .into_iter()
            .chain(network::policy_problem(case, Remedy::default))
            .collect()
    }

    fn set_check(&self, change: &CheckChange) -> Remedy {
        Remedy::of(Advice::UpdateCheck { live: None, change: change.clone() })
    }

    fn admit_checkers(&self) -> Remedy {
        network::open_firewall(&self.0)
    }
}

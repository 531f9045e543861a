//! Chooses whose pods to ask, and holds each fix to their answers.
//!
//! A fix is proved by applying it: its edits go into a copy of the store, the controller predicts
//! the check again, and that check's question is looked up among those that the pods were asked.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::{BackendReport, BackendVerdict, Evidence, Report};
use crate::k8s::Store;
use crate::lb::fixes::Plan;
use crate::lb::{self, BackendId, Case, Health, Subject, Topology, asked};
use crate::model::findings::PATH_PLACEHOLDER;
use crate::model::probing::{Conclusion, Inquiry, ProbeMode, Question, Transcript};

/// The questions for one or two pods of each backend that `mode` takes in.
pub fn plan(store: &Store, report: &Report, mode: ProbeMode) -> Vec<Inquiry> {
    let is_chosen = |backend: &&BackendReport| match mode {
        ProbeMode::Auto => is_in_trouble(backend),
        ProbeMode::Always => true,
        ProbeMode::Never => false,
    };
    let chosen: BTreeMap<_, _> =
        report.backends.iter().filter(is_chosen).map(|it| (&it.id, it)).collect();
    if chosen.is_empty() {
        return Vec::new();
    }
    let trial = part_with(store, chosen.keys().copied());
    let mut inquiries = Vec::new();
    for namespace in namespaces(chosen.keys().copied()) {
        let proposals = fixed_checks(trial.clone(), report, namespace);
        let topology = Topology::new(&trial, Some(namespace));
        let checked_paths = HashMap::default();
        for (backend, modelled) in topology.model() {
            let (Some(judged), Some(model)) = (chosen.get(&backend.id), &modelled.model) else {
                continue;
            };
            let subject = Subject {
                topology: &topology,
                backend,
                reported: &judged.reported,
                observed: &judged.observed,
                checked_paths: &checked_paths,
            };
            for mut inquiry in Case::new(subject, &**model).inquiries() {
                inquiry.proposal =
                    proposals.get(&(backend.id.clone(), inquiry.pod.clone())).cloned();
                // The fix for a stale check is found only by asking, and is this question.
                if inquiry.may_be_stale && inquiry.proposal.is_none() {
                    inquiry.proposal = Some(Question { host: None, ..inquiry.check.clone() });
                }
                inquiries.push(inquiry);
            }
        }
    }
    inquiries
}

/// Gives each transcript to the backend that it was planned for.
pub fn attach(report: &Report, transcripts: Vec<Transcript>, evidence: &mut Evidence) {
    let ids: HashMap<_, _> =
        report.backends.iter().map(|backend| (asked::key_of(&backend.id), &backend.id)).collect();
    for transcript in transcripts {
        if let Some(&id) = ids.get(&transcript.inquiry.backend) {
            evidence.entry(id.clone()).or_default().probes.push(transcript);
        }
    }
}

/// Marks each fix that changes what a check asks with whether the pods pass the check that results.
pub(super) fn verify(store: &Store, report: &mut Report) {
    let is_provable =
        |backend: &&BackendReport| !backend.observed.probes.is_empty() && backend.has_fault();
    let provable = || report.backends.iter().filter(is_provable).map(|backend| &backend.id);
    if provable().next().is_none() {
        return;
    }
    let trial = part_with(store, provable());
    let mut fixed = BTreeMap::new();
    for namespace in namespaces(provable()) {
        fixed.extend(fixed_checks(trial.clone(), report, namespace));
    }
    for backend in &mut report.backends {
        let probes = backend.observed.probes.iter();
        let heard = probes.filter(|asked| asked.conclusion() != Conclusion::Unknown);
        let results: Vec<_> = heard
            .map(|asked| asked.passes(fixed.get(&(backend.id.clone(), asked.inquiry.pod.clone()))?))
            .collect();
        // One failure disproves a fix, and one pod that was not asked leaves it open.
        let verified = if results.contains(&Some(false)) {
            Some(false)
        } else {
            results.into_iter().min().flatten()
        };
        for problem in backend.problems.iter_mut().filter(|it| it.is_fault() && it.aims_check()) {
            problem.verified = verified;
            problem.remedy.advice.extend(verified.map(|it| asked::Advice::Proof(it).into()));
        }
    }
}

fn is_in_trouble(backend: &BackendReport) -> bool {
    // Nothing in the cluster records the health of some backends, so any finding is a reason to ask.
    let is_unreported =
        backend.reported.health != Some(Health::Healthy) && !backend.problems.is_empty();
    backend.verdict() != BackendVerdict::Ok || is_unreported || backend.has_unhealthy_endpoints()
}

fn namespaces<'a>(ids: impl Iterator<Item = &'a BackendId>) -> BTreeSet<&'a str> {
    ids.map(|id| id.service.namespace.as_str()).collect()
}

/// Only the frontends that lead to these backends, so that the others cost nothing.
fn part_with<'a>(store: &Store, backends: impl Iterator<Item = &'a BackendId>) -> Store {
    let services: HashSet<_> = backends.map(|id| &id.service).collect();
    store.trial(|frontend| frontend.leads_to_any(&services))
}

/// What each backend's check would ask of each of its pods, once the report's fixes are applied.
fn fixed_checks(
    mut store: Store,
    report: &Report,
    namespace: &str,
) -> BTreeMap<(BackendId, String), Question> {
    let mut questions = BTreeMap::new();
    let faults = report.faults().filter(|(problem, _)| problem.object.name.namespace == namespace);
    let drafts = Plan::new(faults.map(|(problem, _)| &problem.remedy)).drafts;
    if drafts.is_empty() {
        return questions;
    }

    for draft in drafts {
        if lb::add_to(&mut store, draft.fixed_object()).is_err() {
            return questions;
        }
    }
    let topology = Topology::new(&store, Some(namespace));
    for (backend, modelled) in topology.model() {
        let Some(prediction) = modelled.model.as_ref().map(|model| model.prediction()) else {
            continue;
        };
        for pod in prediction.target.endpoints() {
            let info = backend.controller.info();
            let question = prediction.question(info.prober, pod);
            if let Some(mut question) = question.filter(|it| it.target != PATH_PLACEHOLDER) {
                if prediction.loses_host_by_update(info) {
                    question.host = None;
                }
                questions.insert((backend.id.clone(), pod.object.name.name.clone()), question);
            }
        }
    }
    questions
}

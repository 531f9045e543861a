//! Judges one namespace: `check::evaluate`, with what its pods and agents have said.
//!
//! It owns all that it reads, so that it can run on another thread.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use jiff::Timestamp;

use super::agents::{AgentAnswer, NodeAgents};
use super::answers::is_same_question;
use super::status::NamespaceStatus;
use crate::check::asking::BackendPods;
use crate::check::{AllEvidence, BackendReport, Options, asking, evaluate};
use crate::k8s::Store;
use crate::lb::BackendId;
use crate::model::observation::PodName;
use crate::model::requests::{AskMode, Transcript};
use crate::render::watch as words;
use crate::sources::node::agents::Agent;
use crate::sources::supplied::verdict_config;

/// A backend's pods mostly have the same to say.
const MAX_AGENT_NOTES: usize = 3;

/// The cluster at one moment.
pub struct View {
    pub store: Store,
    pub agents: NodeAgents,
    pub at: Timestamp,
}

pub struct Input {
    pub namespace: String,
    pub view: Arc<View>,
    pub asks_pods: bool,
    pub of_pods: BTreeMap<BackendId, Vec<Arc<Transcript>>>,
    pub of_agents: BTreeMap<Agent, Arc<AgentAnswer>>,
    pub earlier: Arc<NamespaceStatus>,
}

/// The verdicts, and whom to ask from now on.
#[derive(Default)]
pub struct Output {
    pub status: NamespaceStatus,
    pub pods: Vec<BackendPods>,
    pub agents: BTreeSet<Agent>,
}

/// What a backend's status says beyond its report.
#[derive(Debug, Default)]
pub struct Remarks {
    /// The backends whose pods have yet to answer what they are asked now.
    pub unanswered: BTreeSet<BackendId>,
    pub notes: BTreeMap<BackendId, Vec<String>>,
}

pub fn judge(mut input: Input) -> Output {
    let view = input.view.clone();
    let options = Options {
        namespace: Some(input.namespace.clone()),
        asks_pods: input.asks_pods,
        withholds_secrets: true,
        ..Options::default()
    };
    // What to ask follows from the objects alone, or an answer could cancel its own question.
    let mut report = evaluate(&view.store, &AllEvidence::new(), &options);
    let pods = asking::plan(&report, AskMode::Always);

    let (mut evidence, mut remarks) = (AllEvidence::new(), Remarks::default());
    for planned in &pods {
        let answers = input.take_answers(planned);
        if answers.is_empty() {
            remarks.unanswered.insert(planned.backend.clone());
        } else {
            evidence.entry(planned.backend.clone()).or_default().answers = answers;
        }
    }
    let mut agents = BTreeSet::new();
    for backend in &report.backends {
        agents.extend(input.hear_agents(backend, &mut evidence, &mut remarks));
    }
    input.earlier.note_changes(&report, &mut evidence, view.at);
    if !evidence.is_empty() {
        // Two reports on a large namespace would double the peak of memory.
        drop(report);
        report = evaluate(&view.store, &evidence, &options);
    }
    Output { status: input.earlier.updated(report, &remarks, view.at), pods, agents }
}

impl Input {
    /// Those that are to the questions which the pods would get now.
    fn take_answers(&mut self, planned: &BackendPods) -> Vec<Arc<Transcript>> {
        let questions: HashMap<_, _> =
            planned.transcripts.iter().map(|question| (&question.pod.name, question)).collect();
        let mut answers = self.of_pods.remove(&planned.backend).unwrap_or_default();
        answers.retain(|asked| {
            questions.get(&asked.pod.name).is_some_and(|now| is_same_question(now, asked))
        });
        answers
    }

    /// Adds what the agents have seen of a backend's pods, and gives those agents.
    fn hear_agents(
        &self,
        backend: &BackendReport,
        evidence: &mut AllEvidence,
        remarks: &mut Remarks,
    ) -> Vec<Agent> {
        let View { store, agents, .. } = &*self.view;
        let watched = Vec::from_iter(
            backend.endpoints.iter().filter_map(|pod| Some((pod, agents.beside(store.pod(pod)?)?))),
        );
        if watched.is_empty() {
            return Vec::new();
        }
        let criteria = verdict_config(&[backend]).criteria_of(backend.controller.prober);
        let mut notes = Vec::new();
        for (pod, agent) in &watched {
            let name = PodName::new(&pod.namespace, &pod.name);
            match self.of_agents.get(agent).map(Arc::as_ref) {
                Some(Ok(status)) => {
                    let Some(seen) = status.of_pod(&name) else { continue };
                    let traffic = &mut evidence.entry(backend.id.clone()).or_default().traffic;
                    traffic.push(seen.traffic(name, &criteria));
                    let unread = seen.unread_faults();
                    notes.extend(
                        unread.map(|it| words::agent_reports(&pod.name, &it.code, &it.message)),
                    );
                }
                Some(Err(error)) => notes.push(words::agent_failed(&pod.name, error)),
                None => {}
            }
        }
        notes.truncate(MAX_AGENT_NOTES);
        remarks.notes.insert(backend.id.clone(), notes);
        watched.into_iter().map(|(_, agent)| agent).collect()
    }
}

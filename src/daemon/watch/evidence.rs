//! Asks the pods and the agents of every backend, and turns their replies into evidence.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};

use super::agents::AgentDirectory;
use super::answers::Answers;
use super::schedule::Schedule;
use crate::check::asking::BackendPods;
use crate::check::{AllEvidence, BackendReport, Report, asking};
use crate::k8s::{Name, Store};
use crate::lb::BackendId;
use crate::model::observation::PodName;
use crate::model::requests::AskMode;
use crate::render;
use crate::sources::node::agents::{AgentError, AgentReport, read_status};
use crate::sources::requests::{PodRoute, ask_backends};
use crate::sources::supplied::verdict_config;

const AGENT_INTERVAL: Duration = Duration::from_secs(30);

/// The agents of this many pods of a backend are heard.
const PODS_PER_BACKEND: usize = 2;
const MAX_PODS_IN_BATCH: usize = 500;
/// An agent's answer can take a few mebibytes while it is read.
const MAX_AGENTS_AT_ONCE: usize = 4;

/// What the agent at an address has seen of one pod of a backend.
#[derive(Debug, Clone, PartialEq)]
pub struct AgentQuery {
    backend: BackendId,
    pod: Name,
    address: SocketAddr,
}

/// `Ok(None)` if the agent does not know the pod.
type AgentAnswer = Result<Option<AgentReport>, AgentError>;

#[derive(Debug)]
pub enum Reply {
    OfPods(BackendPods),
    OfAgent(Box<AgentQuery>, AgentAnswer),
}

/// All that is known of one namespace's backends beyond their objects.
#[derive(Debug, Default)]
pub struct Gathered {
    pub evidence: AllEvidence,
    /// The backends whose pods have yet to answer what they are asked now.
    pub unanswered: BTreeSet<BackendId>,
    pub notes: BTreeMap<BackendId, Vec<String>>,
}

#[derive(Debug)]
pub struct EvidenceSchedule {
    mode: AskMode,
    pods: Answers,
    agents: Schedule<AgentQuery, AgentAnswer>,
}

impl EvidenceSchedule {
    pub fn new(mode: AskMode) -> Self {
        Self { mode, pods: Answers::default(), agents: Schedule::new(AGENT_INTERVAL) }
    }

    /// Decides what to ask about a namespace, from a report that was made without evidence.
    pub fn plan(
        &mut self,
        namespace: &str,
        store: &Store,
        report: &Report,
        agents: &AgentDirectory,
    ) {
        self.pods.set_pods(namespace, asking::plan(report, self.mode));
        let queries =
            report.backends.iter().flat_map(|backend| agent_queries(backend, store, agents));
        self.agents.set_questions(namespace, queries.collect());
    }

    pub fn ask_what_is_due(&mut self, now: Instant) -> impl Future<Output = Vec<Reply>> + use<> {
        let mut backends = self.pods.take_due(now, MAX_PODS_IN_BATCH);
        let queries = self.agents.take_due(now, MAX_PODS_IN_BATCH);
        async move {
            let of_pods = ask_backends(&PodRoute::Direct, &mut backends, || {});
            let ((), mut replies) = tokio::join!(of_pods, ask_agents(queries));
            replies.extend(backends.into_iter().map(Reply::OfPods));
            replies
        }
    }

    /// Gives the namespace that the reply is news for, if it is.
    pub fn note(&mut self, reply: Reply, now: Instant) -> Option<String> {
        match reply {
            Reply::OfPods(pods) => {
                let namespace = pods.backend.service.namespace.clone();
                self.pods.note(pods, now).then_some(namespace)
            }
            Reply::OfAgent(query, answer) => {
                let namespace = query.pod.namespace.clone();
                let is_known =
                    self.agents.answers(&namespace).any(|known| known == (&*query, Some(&answer)));
                self.agents.set_answer(&namespace, &query, answer);
                (!is_known).then_some(namespace)
            }
        }
    }

    pub fn gathered(&self, namespace: &str, report: &Report) -> Gathered {
        let mut gathered = Gathered::default();
        for (backend, answers) in self.pods.of(namespace) {
            if answers.is_empty() {
                gathered.unanswered.insert(backend.clone());
            } else {
                gathered.evidence.entry(backend.clone()).or_default().answers = answers.to_vec();
            }
        }
        for (AgentQuery { backend, pod, .. }, answer) in self.agents.answers(namespace) {
            let notes = gathered.notes.entry(backend.clone()).or_default();
            match (answer, report.backends.binary_search_by(|one| one.id.cmp(backend))) {
                (Some(Ok(Some(seen))), Ok(place)) => {
                    let judged = &report.backends[place];
                    let criteria = verdict_config(&[judged]).criteria_of(judged.controller.prober);
                    let traffic = seen.traffic(PodName::new(&pod.namespace, &pod.name), &criteria);
                    gathered.evidence.entry(backend.clone()).or_default().traffic.push(traffic);
                    notes.extend(
                        seen.unread_faults().map(|it| {
                            render::watch::agent_reports(&pod.name, &it.code, &it.message)
                        }),
                    );
                }
                (Some(Err(error)), _) => notes.push(render::watch::agent_failed(&pod.name, error)),
                _ => {}
            }
        }
        gathered
    }
}

fn agent_queries(
    backend: &BackendReport,
    store: &Store,
    agents: &AgentDirectory,
) -> Vec<AgentQuery> {
    let query = |name: &Name| {
        let address = agents.address_for(store.pod(name).filter(|pod| !pod.is_gone())?)?;
        Some(AgentQuery { backend: backend.id.clone(), pod: name.clone(), address })
    };
    backend.endpoints.iter().filter_map(query).take(PODS_PER_BACKEND).collect()
}

/// Each agent is read once, however many of its pods are asked about.
async fn ask_agents(queries: Vec<AgentQuery>) -> Vec<Reply> {
    let mut by_address: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for query in queries {
        by_address.entry(query.address).or_default().push(query);
    }
    let ask = |(address, queries): (SocketAddr, Vec<AgentQuery>)| async move {
        let status = read_status(address).await;
        let reply = |query: AgentQuery| {
            let pod = PodName::new(&query.pod.namespace, &query.pod.name);
            let answer = status.as_ref().map(|status| status.of_pod(&pod).cloned());
            Reply::OfAgent(Box::new(query), answer.map_err(Clone::clone))
        };
        queries.into_iter().map(reply).collect::<Vec<_>>()
    };
    stream::iter(by_address).map(ask).buffer_unordered(MAX_AGENTS_AT_ONCE).concat().await
}

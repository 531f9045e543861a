//! Asks the pods and the agents of backends in trouble, and turns their replies into evidence.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use jiff::Timestamp;

use super::agents::AgentDirectory;
use super::schedule::Schedule;
use crate::check::{self, BackendReport, BackendVerdict, Evidence, Report};
use crate::k8s::{Name, Store};
use crate::lb::BackendId;
use crate::model::observation::PodName;
use crate::model::probing::{Inquiry, ProbeMode, Transcript};
use crate::render;
use crate::sources::node::agents::{AgentError, AgentReport, read_status};
use crate::sources::node::pods::PodRecord;
use crate::sources::probe::{PodRoute, ask_pods};

const PROBE_INTERVAL: Duration = Duration::from_secs(300);
const AGENT_INTERVAL: Duration = Duration::from_secs(30);

const PODS_PER_BACKEND: usize = 2;
const MAX_PODS_IN_BATCH: usize = 100;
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
    OfPod(Box<Transcript>),
    OfAgent(Box<AgentQuery>, AgentAnswer),
}

impl Reply {
    pub fn namespace(&self) -> &str {
        match self {
            Self::OfPod(transcript) => &transcript.inquiry.namespace,
            Self::OfAgent(query, _) => &query.pod.namespace,
        }
    }
}

/// All that is known of one namespace's backends beyond their objects.
#[derive(Debug, Default)]
pub struct Gathered {
    pub evidence: Evidence,
    /// The keys of the backends with a pod that has yet to answer for the first time.
    pub unanswered: BTreeSet<String>,
    pub notes: BTreeMap<BackendId, Vec<String>>,
}

#[derive(Debug)]
pub struct EvidenceSchedule {
    mode: ProbeMode,
    pods: Schedule<Inquiry, Transcript>,
    agents: Schedule<AgentQuery, AgentAnswer>,
}

impl EvidenceSchedule {
    pub fn new(mode: ProbeMode) -> Self {
        Self { mode, pods: Schedule::new(PROBE_INTERVAL), agents: Schedule::new(AGENT_INTERVAL) }
    }

    /// Decides what to ask about a namespace, from a report that was made without evidence.
    pub fn plan(
        &mut self,
        namespace: &str,
        store: &Store,
        report: &Report,
        agents: &AgentDirectory,
    ) {
        self.pods.set_questions(namespace, check::probing::plan(store, report, self.mode));
        let in_trouble = report.backends.iter().filter(|one| one.verdict() != BackendVerdict::Ok);
        let queries = in_trouble.flat_map(|backend| agent_queries(backend, store, agents));
        self.agents.set_questions(namespace, queries.collect());
    }

    pub fn ask_what_is_due(&mut self, now: Instant) -> impl Future<Output = Vec<Reply>> + use<> {
        let inquiries = self.pods.take_due(now, MAX_PODS_IN_BATCH);
        let queries = self.agents.take_due(now, MAX_PODS_IN_BATCH);
        async move {
            let of_pods = ask_pods(&PodRoute::Direct, inquiries, |_, _| {});
            let (transcripts, mut replies) = tokio::join!(of_pods, ask_agents(queries));
            replies.extend(transcripts.into_iter().map(Box::new).map(Reply::OfPod));
            replies
        }
    }

    pub fn note(&mut self, reply: Reply) {
        match reply {
            Reply::OfPod(transcript) => {
                let inquiry = transcript.inquiry.clone();
                self.pods.set_answer(&inquiry.namespace, &inquiry, *transcript);
            }
            Reply::OfAgent(query, answer) => {
                self.agents.set_answer(&query.pod.namespace, &query, answer);
            }
        }
    }

    pub fn gathered(
        &self,
        namespace: &str,
        store: &Store,
        report: &Report,
        now: Timestamp,
    ) -> Gathered {
        let mut gathered = Gathered::default();
        let asked = || self.pods.answers(namespace);
        let transcripts = asked().filter_map(|(_, transcript)| transcript.cloned()).collect();
        check::probing::attach(report, transcripts, &mut gathered.evidence);
        let unanswered = asked().filter(|(_, transcript)| transcript.is_none());
        gathered.unanswered = unanswered.map(|(inquiry, _)| inquiry.backend.clone()).collect();
        for (query, answer) in self.agents.answers(namespace) {
            let notes = match answer {
                Some(Ok(Some(seen))) => {
                    add_traffic(&mut gathered.evidence, query, seen, store, now)
                }
                Some(Err(error)) => vec![render::watch::agent_failed(&query.pod.name, error)],
                Some(Ok(None)) | None => continue,
            };
            gathered.notes.entry(query.backend.clone()).or_default().extend(notes);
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

/// Gives a note for each of the agent's findings that could not be turned into evidence.
fn add_traffic(
    evidence: &mut Evidence,
    query: &AgentQuery,
    seen: &AgentReport,
    store: &Store,
    now: Timestamp,
) -> Vec<String> {
    let name = PodName::new(&query.pod.namespace, &query.pod.name);
    let facts = store.pod(&query.pod).map(|pod| PodRecord::from(pod).facts).unwrap_or_default();
    let assessment = seen.assess(name, facts, now);
    let is_kept = |code: &str| {
        assessment.iter().flat_map(|pod| &pod.findings).any(|kept| kept.kind.code == code)
    };
    let others = seen.findings.iter().filter(|one| one.severity != "info" && !is_kept(&one.code));
    let notes =
        others.map(|one| render::watch::agent_reports(&query.pod.name, &one.code, &one.message));
    let notes = notes.collect();
    if let Some(assessment) = assessment {
        evidence.entry(query.backend.clone()).or_default().traffic.push(assessment);
    }
    notes
}

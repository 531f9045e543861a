//! Finds the agent or sidecar beside each pod, and remembers what it last said. It does no I/O.

mod directory;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use directory::{AgentDirectory, NodeAgents};

use super::News;
use super::jitter::with_jitter;
use crate::check::asking::take_turns;
use crate::sources::node::agents::{Agent, AgentError, AgentStatus};

const INTERVAL: Duration = Duration::from_secs(30);
/// With the time that each has to answer, this also bounds how many are read at once.
const AGENTS_A_SECOND: usize = 10;

pub type AgentAnswer = Result<AgentStatus, AgentError>;

#[derive(Debug, Default)]
struct Entry {
    /// Those whose backends have a pod that it sees. Never empty.
    namespaces: BTreeSet<String>,
    answer: Option<Arc<AgentAnswer>>,
    /// `None` until it has been read.
    due_at: Option<Instant>,
}

#[derive(Debug, Default)]
pub struct AgentAnswers(BTreeMap<Agent, Entry>);

impl AgentAnswers {
    /// Replaces the agents that are heard for a namespace.
    pub fn set_agents(&mut self, namespace: &str, agents: &BTreeSet<Agent>) {
        self.0.retain(|agent, entry| {
            if !agents.contains(agent) {
                entry.namespaces.remove(namespace);
            }
            !entry.namespaces.is_empty()
        });
        for &agent in agents {
            self.0.entry(agent).or_default().namespaces.insert(namespace.to_owned());
        }
    }

    /// One second's worth, those that have waited longest first. Each namespace has one turn before
    /// any has its second, so that one's many sidecars do not hold up another's agents.
    pub fn take_due(&mut self, now: Instant) -> Vec<Agent> {
        let mut due = Vec::from_iter(self.0.iter_mut().filter(|(_, it)| it.due_at <= Some(now)));
        due.sort_by_key(|(_, entry)| entry.due_at);
        take_turns(&mut due, |(_, entry)| entry.namespaces.first().cloned());
        let take = |(agent, entry): (&Agent, &mut Entry)| {
            entry.due_at = Some(now + with_jitter(INTERVAL));
            *agent
        };
        due.into_iter().take(AGENTS_A_SECOND).map(take).collect()
    }

    /// Gives what the answer is to each namespace that the agent is heard for.
    pub fn note(&mut self, agent: Agent, answer: AgentAnswer) -> Vec<(String, News)> {
        let Some(entry) = self.0.get_mut(&agent) else { return Vec::new() };
        let answer = Arc::new(answer);
        let earlier = entry.answer.replace(answer.clone());
        let news_to = |namespace: &String| {
            let reports = |answer: Option<&AgentAnswer>| {
                let status = answer.and_then(|answer| answer.as_ref().ok());
                Vec::from_iter(
                    status.into_iter().flat_map(|it| it.in_namespace(namespace)).cloned(),
                )
            };
            let (old, new) = (reports(earlier.as_deref()), reports(Some(&answer)));
            let findings = [&old, &new].map(|all| all.iter().filter(|it| it.has_findings()));
            let [old_findings, new_findings] = findings;
            let news = if !old_findings.eq(new_findings) {
                News::Urgent
            } else if old != new || earlier.as_ref().is_none_or(|it| it.is_ok() != answer.is_ok()) {
                News::CanWait
            } else {
                News::None
            };
            (namespace.clone(), news)
        };
        entry.namespaces.iter().map(news_to).collect()
    }

    pub fn of(&self, namespace: &str) -> BTreeMap<Agent, Arc<AgentAnswer>> {
        let heard = self.0.iter().filter(|(_, entry)| entry.namespaces.contains(namespace));
        heard.filter_map(|(agent, entry)| Some((*agent, entry.answer.clone()?))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_port(port: u16) -> Agent {
        Agent { address: ([192, 0, 2, 1], port).into(), is_sidecar: true }
    }

    #[test]
    fn every_agent_is_read_at_a_steady_rate_for_as_long_as_a_namespace_needs_it() {
        let (start, mut answers) = (Instant::now(), AgentAnswers::default());
        answers.set_agents("shop", &(0..25).map(on_port).collect());
        answers.set_agents("blog", &[on_port(0)].into());
        let counts = [0, 1, 2, 3].map(|at| answers.take_due(start + Duration::from_secs(at)).len());
        assert_eq!(counts, [10, 10, 5, 0]);

        answers.set_agents("shop", &BTreeSet::new());
        assert_eq!(answers.take_due(start + 2 * INTERVAL), [on_port(0)]);
    }

    #[test]
    fn the_many_sidecars_of_one_namespace_hold_up_no_other() {
        let mut answers = AgentAnswers::default();
        answers.set_agents("crowd", &(0..5000).map(on_port).collect());
        answers.set_agents("shop", &[on_port(5000)].into());
        assert!(answers.take_due(Instant::now()).contains(&on_port(5000)));
    }
}

//! All that `watch` has learnt, which its watches and its questions write and its judging reads.

use jiff::Timestamp;

use super::agents::{AgentAnswers, AgentDirectory};
use super::answers::Answers;
use super::cache::ClusterCache;
use super::judge::View;

/// Those who use it share one task, so its lock is never waited for.
#[derive(Debug)]
pub struct Knowledge {
    pub cache: ClusterCache,
    pub agents: AgentDirectory,
    pub of_pods: Answers,
    pub of_agents: AgentAnswers,
}

/// How soon an answer calls for a new judgement.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum News {
    None,
    /// It is unlikely to change more than a count of pods.
    CanWait,
    Urgent,
}

impl Knowledge {
    pub fn new(cache: ClusterCache) -> Self {
        let (agents, of_pods, of_agents) = Default::default();
        Self { cache, agents, of_pods, of_agents }
    }

    pub fn tell(&mut self, namespace: &str, news: News) {
        match news {
            News::None => {}
            News::CanWait => self.cache.changes.defer(namespace),
            News::Urgent => self.cache.changes.mark(namespace),
        }
    }

    /// It shares its objects with the cache.
    pub fn view(&self, now: Timestamp) -> View {
        let mut store = self.cache.store.clone();
        store.read_at = Some(now);
        View { store, agents: self.agents.by_node(), at: now }
    }
}

//! Learns which of a container's formats have user agents.

use probelens_parsers::Fingerprint;

use super::request::{Client, LoggedRequest};

/// Past this, the oldest shape is forgotten.
const MAX_SHAPES: usize = 16;

#[derive(Debug, Default)]
pub struct Shapes {
    with_agent: Vec<Fingerprint>,
    without_agent: Vec<Fingerprint>,
    /// The offset of the last request that has no user agent, which only a search by method finds.
    last_without_agent: Option<u64>,
}

impl Shapes {
    /// In a format that has user agents, a request with none is from a client that sent none,
    /// and every known checker sends one.
    pub fn learn(&mut self, logged: &mut LoggedRequest, offset: u64) {
        let shape = logged.shape;
        if self.with_agent.contains(&shape) {
            if logged.client == Client::Unnamed && !logged.is_error() {
                logged.client = Client::Other;
            }
        } else if logged.client == Client::Unnamed {
            remember(&mut self.without_agent, shape);
            if logged.may_be_check() {
                self.see_possible_check(offset);
            }
        } else {
            remember(&mut self.with_agent, shape);
            self.without_agent.retain(|&known| known != shape);
            self.last_without_agent.take_if(|_| self.without_agent.is_empty());
        }
    }

    /// Notes a request that has no user agent, and that nothing else rules out.
    pub fn see_possible_check(&mut self, offset: u64) {
        self.last_without_agent = Some(offset);
    }

    pub fn lacks_agent(&self, shape: Fingerprint) -> bool {
        self.without_agent.contains(&shape)
    }

    pub fn has_any_with_agent(&self) -> bool {
        !self.with_agent.is_empty()
    }

    pub fn has_any_without_agent(&self) -> bool {
        !self.without_agent.is_empty()
    }

    pub fn last_without_agent(&self) -> Option<u64> {
        self.last_without_agent
    }
}

fn remember(shapes: &mut Vec<Fingerprint>, shape: Fingerprint) {
    if !shapes.contains(&shape) {
        shapes.truncate(MAX_SHAPES - 1);
        shapes.insert(0, shape);
    }
}

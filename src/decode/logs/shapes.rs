//! Learns which of a stream's formats have user agents.

use probelens_parsers::Fingerprint;

use super::sighting::{Client, Sighting};

/// Past this, the oldest shape is forgotten.
const MAX_SHAPES: usize = 16;

#[derive(Debug, Default)]
pub struct Shapes {
    with_agent: Vec<Fingerprint>,
    without_agent: Vec<Fingerprint>,
    /// Where the last request was that only a search by method would find.
    last_doubtful: Option<u64>,
}

impl Shapes {
    /// In a format that has user agents, a request with none is from a client that sent none,
    /// and every known checker sends one.
    pub fn learn(&mut self, sighting: &mut Sighting, offset: u64) {
        let shape = sighting.shape;
        if self.with_agent.contains(&shape) {
            if sighting.client == Client::Unnamed && !sighting.is_error() {
                sighting.client = Client::Other;
            }
        } else if sighting.client == Client::Unnamed {
            remember(&mut self.without_agent, shape);
            if sighting.may_be_check() {
                self.last_doubtful = Some(offset);
            }
        } else {
            remember(&mut self.with_agent, shape);
            self.without_agent.retain(|&known| known != shape);
            self.last_doubtful.take_if(|_| self.without_agent.is_empty());
        }
    }

    pub fn has_any_with_agent(&self) -> bool {
        !self.with_agent.is_empty()
    }

    pub fn has_any_without_agent(&self) -> bool {
        !self.without_agent.is_empty()
    }

    pub fn last_doubtful(&self) -> Option<u64> {
        self.last_doubtful
    }
}

fn remember(shapes: &mut Vec<Fingerprint>, shape: Fingerprint) {
    if !shapes.contains(&shape) {
        shapes.truncate(MAX_SHAPES - 1);
        shapes.insert(0, shape);
    }
}

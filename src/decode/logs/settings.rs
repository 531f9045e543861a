//! What every reader of one invocation shares.

use probelens_parsers::{Parser, Role};

use super::scan::Searchers;
use crate::model::probers::Probers;

/// How to read logs. Built once, and shared by every reader.
#[derive(Debug)]
pub struct LogSettings {
    pub probers: Probers,
    pub(super) parser: Parser,
    pub(super) searchers: Searchers,
    pub(super) wants_every_request: bool,
    pub(super) counts_lines: bool,
}

impl LogSettings {
    pub fn new(probers: Probers) -> Self {
        let mut parser = Parser::default();
        probers.iter().for_each(|prober| parser.add_agent(prober.agent));
        Self {
            searchers: Searchers::new(&probers),
            probers,
            parser,
            wants_every_request: false,
            counts_lines: true,
        }
    }

    /// Names a key that logs use for a part of a request.
    pub fn add_key(&mut self, role: Role, key: &str) {
        self.parser.add_key(role, key);
    }

    /// Saves one pass over every byte, for a caller that does not show how many lines there were.
    pub fn skip_counting_lines(&mut self) {
        self.counts_lines = false;
    }

    /// Makes readers deliver users' requests too.
    pub fn want_every_request(&mut self) {
        self.wants_every_request = true;
    }
}

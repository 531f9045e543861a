//! What a pod's answers add up to.

use super::{Request, Variation};
use crate::model::observation::Clue;
use crate::model::protocol::Protocol;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Conclusion {
    /// The predicted check could not be asked, or its answer says nothing of the real one.
    #[default]
    Unknown,
    Passes,
    /// What it holds is empty unless the pod was the one that was searched for a fix.
    Fails(Box<Failure>),
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Failure {
    /// The first changes that were seen to make the check pass. A manifest may be unable to make
    /// them. Empty if nothing helped.
    pub cause: Vec<Variation>,
    /// Changes that make it pass, and that a manifest can make.
    pub solution: Option<Solution>,
    /// What the checked port speaks, if that is not the check's protocol.
    pub spoken: Option<Protocol>,
    /// Set where the port answers only with a PROXY header, or only without the check's.
    pub proxy_clue: Option<Clue>,
    /// The readiness probe gets no good answer either, so moving the check would only hide that.
    pub app_fails: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Solution {
    pub changes: Vec<Variation>,
    /// Its path is in no manifest, and was found by trying.
    pub is_guess: bool,
    /// A path that cannot exist passes too, so the pass shows only that the server is up.
    pub answers_any_path: bool,
}

impl Solution {
    /// Changes whose path, if they have one, comes from a manifest.
    pub fn of(changes: Vec<Variation>) -> Self {
        Self { changes, is_guess: false, answers_any_path: false }
    }
}

impl Failure {
    /// What the port speaks, if that is HTTP with TLS where the check has none, or the reverse.
    pub fn tls_mismatch(&self, check: &Request) -> Option<Protocol> {
        self.spoken.filter(|spoken| spoken.has_paths() && spoken.is_tls() != check.uses_tls())
    }
}

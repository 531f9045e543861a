//! The report of `check`, as text, as JSON, and as pull requests take it.

mod annotations;
pub mod facts;
mod groups;
mod headline;
mod json;
mod notes;
mod sarif;
pub mod skipped;
mod text;
mod unjudged;

use super::fix::Kubectl;
use crate::check::Report;

/// A report, with what only its caller knows.
pub struct View<'a> {
    pub report: &'a Report,
    pub kubectl: &'a Kubectl,
    /// Where the objects came from, as in "no Ingress in ...".
    pub source: &'a str,
    /// What went wrong while evidence was gathered.
    pub notes: Vec<String>,
    /// What could not be read at all.
    pub errors: &'a [String],
    pub is_inconclusive: bool,
}

pub use notes::gap;

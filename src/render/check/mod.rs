//! The report of `check`, as text, as JSON, and as pull requests take it.

mod annotations;
pub mod checkers;
mod groups;
mod json;
mod notes;
mod sarif;
pub mod skipped;
mod stages;
mod summary;
mod text;
mod unjudged;

use anstyle::Style;
use jiff::Timestamp;

use super::fix::Kubectl;
use super::style::{BAD, DOUBTFUL, GOOD};
use crate::check::{BackendReport, BackendVerdict, Report};

pub use json::LbCheck;
pub use notes::{gap, unasked_pods};

/// A report, with what only its caller knows.
pub struct View<'a> {
    pub report: &'a Report,
    pub kubectl: &'a Kubectl,
    /// Where the objects came from, as in "no Ingress in ...".
    pub source: &'a str,
    /// The kubeconfig's context, and when the cluster was read. `None` for files.
    pub context: Option<&'a str>,
    pub time: Option<Timestamp>,
    /// What went wrong while evidence was gathered.
    pub notes: Vec<String>,
    /// What could not be read at all.
    pub errors: &'a [String],
}

/// "shop/web:80", with its folder if the input has several.
fn name(backend: &BackendReport) -> String {
    format!("{}{}", backend.id, within(backend.folder.as_deref()))
}

fn within(folder: Option<&str>) -> String {
    folder.map(|folder| format!(" in {folder}")).unwrap_or_default()
}

fn colour_of(verdict: BackendVerdict) -> Style {
    match verdict {
        BackendVerdict::Ok => GOOD,
        BackendVerdict::Unknown | BackendVerdict::AtRisk => DOUBTFUL,
        BackendVerdict::Failing => BAD,
    }
}

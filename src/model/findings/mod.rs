//! Every kind of finding with its runbook entry, and the findings that reports are made of.

pub mod cloud;
pub mod config;
pub mod rollout;
pub mod traffic;

use std::fmt;

use serde::{Serialize, Serializer};

/// Stands in a fix for a path that only the user knows.
pub const PATH_PLACEHOLDER: &str = "/YOUR-HEALTH-PATH";

/// A kind of finding. `explain` and the runbook are made from these.
#[derive(Debug)]
pub struct Kind {
    pub code: &'static str,
    /// The usual severity. The explanation says when it differs.
    pub severity: Severity,
    /// One line, in lower case, with no full stop.
    pub summary: &'static str,
    /// When it holds and why it matters. Markdown paragraphs, each on one line.
    pub explanation: &'static str,
    /// What to do about it, in the same form. Code is indented by four spaces.
    pub remedy: &'static str,
}

pub fn all() -> impl Iterator<Item = &'static Kind> {
    [traffic::ALL, config::ALL, cloud::ALL, rollout::ALL].into_iter().flatten().copied()
}

/// Looks a code up. The error names the nearest code, so it suits a flag's `value_parser`.
pub fn by_code(code: &str) -> Result<&'static Kind, String> {
    all().find(|kind| kind.code == code).ok_or_else(|| {
        let hint = all()
            .min_by_key(|kind| strsim::levenshtein(kind.code, code))
            .filter(|kind| strsim::normalized_levenshtein(kind.code, code) > 0.5)
            .map_or_else(String::new, |kind| format!("did you mean `{}`? ", kind.code));
        format!("no such finding; {hint}`probelens explain` lists them")
    })
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.code == other.code
    }
}

impl Eq for Kind {}

impl Serialize for Kind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.code)
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, serde::Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Critical,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One thing that is wrong, in words for the person on call.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    #[serde(rename = "code")]
    pub kind: &'static Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
    pub severity: Severity,
    pub message: String,
    pub fix: Fix,
}

/// What to do, in order. In JSON it is one string.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Fix(pub Vec<Step>);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Step {
    /// A paragraph, which a report may wrap.
    Say(String),
    /// Kubernetes objects to apply, shown exactly as they are.
    Yaml(String),
    /// A shell command, shown exactly as it is.
    Run(String),
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = self.0.iter().map(|step| match step {
            Step::Say(text) | Step::Yaml(text) | Step::Run(text) => text.trim_end(),
        });
        f.write_str(&Vec::from_iter(steps).join("\n\n"))
    }
}

impl Serialize for Fix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_kind_has_its_own_code_and_a_runbook_entry() {
        let codes: BTreeSet<_> = all().map(|kind| kind.code).collect();
        assert_eq!(codes.len(), all().count());
        for kind in all() {
            assert!(!kind.summary.ends_with('.'), "{}", kind.code);
            assert!(kind.explanation.len() > 40 && kind.remedy.len() > 20, "{}", kind.code);
        }
    }

    #[test]
    fn a_typo_gets_a_suggestion() {
        assert!(by_code("path-missmatch").unwrap_err().contains("`path-mismatch`"));
        assert!(!by_code("banana").unwrap_err().contains("did you mean"));
    }
}

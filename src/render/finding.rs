//! A finding as every form of report shows it.

use std::fmt;

use serde::{Serialize, Serializer};

use super::fix::Kubectl;
use crate::lb::Finding;
use crate::model::stages::{Severity, Stage};
use crate::render::fix;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct FindingText {
    pub code: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
    pub severity: Severity,
    pub message: String,
    pub fix: FixText,
    /// `None` for a finding about one pod's traffic.
    #[serde(flatten)]
    pub parts: Option<Parts>,
}

/// What a program needs of a backend's finding, so that it parses no prose.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Parts {
    pub stage: Stage,
    manifests: Vec<String>,
    commands: Vec<String>,
}

/// What to do, in order. In JSON it is one string.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FixText(pub Vec<Block>);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Block {
    /// A paragraph, which a report may wrap.
    Say(String),
    /// YAML, shown exactly as it is.
    Yaml(String),
    /// Shell commands, shown exactly as they are.
    Run(String),
}

impl FindingText {
    pub fn of(finding: &Finding, kubectl: &Kubectl) -> Self {
        let fix = fix::text([&finding.fix], kubectl);
        let mut parts = Parts { stage: finding.stage, manifests: Vec::new(), commands: Vec::new() };
        for block in &fix.0 {
            match block {
                Block::Say(_) => {}
                Block::Yaml(yaml) => parts.manifests.push(yaml.clone()),
                Block::Run(commands) => parts.commands.push(commands.clone()),
            }
        }
        let Finding { rule, reason, severity, .. } = *finding;
        Self {
            code: rule.code,
            reason,
            severity,
            message: finding.message.clone(),
            fix,
            parts: Some(parts),
        }
    }
}

impl fmt::Display for FixText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let blocks = self.0.iter().map(|block| match block {
            Block::Say(text) | Block::Yaml(text) | Block::Run(text) => text.trim_end(),
        });
        f.write_str(&Vec::from_iter(blocks).join("\n\n"))
    }
}

impl Serialize for FixText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

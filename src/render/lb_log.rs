//! The report on a load balancer's own log, where no object is known.

use std::cmp::Reverse;
use std::net::IpAddr;

use serde::Serialize;

use super::style::{self, BAD, BOLD, DIM, DOUBTFUL, GOOD};
use super::{Block, FindingText, FixText};
use crate::findings::lb_errors::{self, Described};
use crate::model::lb_log::{BackendLog, ErrorGroup, LbLog, Tally};
use crate::model::phrases::count_of;
use crate::model::stages::Severity;

/// A finding lists this many of its pods.
const MAX_PODS: usize = 20;

#[derive(Debug, Serialize)]
pub struct LoggedBackend {
    /// The cloud's name for it, which is empty if the log has none.
    name: String,
    summary: String,
    requests: Tally,
    checks: Tally,
    findings: Vec<LoggedFinding>,
}

#[derive(Debug, Serialize)]
struct LoggedFinding {
    #[serde(flatten)]
    text: FindingText,
    errors: Tally,
    pods: Vec<LoggedPod>,
}

#[derive(Debug, Serialize)]
struct LoggedPod {
    address: IpAddr,
    errors: Tally,
}

/// The worst first.
pub fn backends(log: &LbLog) -> Vec<LoggedBackend> {
    let mut backends =
        Vec::from_iter(log.backends.iter().map(|(name, log)| LoggedBackend::of(name, log)));
    backends.sort_by_key(|backend| {
        Reverse(backend.findings.first().map(|it| (it.text.severity, it.errors.count)))
    });
    backends
}

pub fn text(backends: &[LoggedBackend]) -> String {
    let mut blocks = Vec::from_iter(backends.iter().map(LoggedBackend::text));
    if backends.iter().any(LoggedBackend::has_fault) {
        let note =
            "For the pods' names and the exact fix, give this log to `probelens check --logs`.";
        blocks.push(style::paragraph(DIM, "note:", note, "  "));
    }
    blocks.join("\n")
}

impl LoggedBackend {
    fn of(name: &str, log: &BackendLog) -> Self {
        let mut findings =
            Vec::from_iter(log.errors(None).iter().map(|group| LoggedFinding::of(log, group)));
        findings.sort_by_key(|finding| Reverse(finding.text.severity));
        let (requests, checks) = (log.requests(), log.checks());
        let summary = match findings.first() {
            Some(finding) => finding.text.message.split(". ").next().unwrap_or_default().to_owned(),
            None if requests.count > 0 => {
                format!("no 5xx in {}", count_of(requests.count, "request"))
            }
            None => {
                format!("no pod is left failing, in {}", count_of(checks.count, "logged check"))
            }
        };
        Self { name: name.to_owned(), summary, requests, checks, findings }
    }

    pub fn has_fault(&self) -> bool {
        self.findings.iter().any(|finding| finding.text.severity > Severity::Info)
    }

    fn text(&self) -> String {
        let name = if self.name.is_empty() { "the load balancer" } else { &self.name };
        let colour = match &self.findings[..] {
            [] => GOOD,
            _ if self.has_fault() => BAD,
            _ => DOUBTFUL,
        };
        let title = style::paint(colour.bold(), &self.summary);
        let mut blocks = vec![format!("{}: {title}\n", style::paint(BOLD, name))];

        for (place, LoggedFinding { text, .. }) in self.findings.iter().enumerate() {
            // The title has said the first sentence of the first.
            let rest = text.message.split_once(". ").filter(|_| place == 0).map(|(_, rest)| rest);
            let finding = style::finding(text.severity, text.code, rest.unwrap_or(&text.message));
            blocks.push(finding + &style::fix("Fix:", &text.fix));
        }
        blocks.join("\n")
    }
}

impl LoggedFinding {
    fn of(log: &BackendLog, group: &ErrorGroup) -> Self {
        let Described { severity, message, mut advice } =
            lb_errors::describe(log, group, |address| address.to_string());
        if log.may_hide_bad_pod(group) {
            advice += " Every error in this log is from one pod. If the backend has others, \
                suspect that pod first.";
        }
        let text = FindingText {
            code: lb_errors::RULE.code,
            reason: Some(group.cause.name()),
            severity,
            message,
            fix: FixText(vec![Block::Say(advice)]),
            parts: None,
        };
        let pods = group
            .pods
            .iter()
            .take(MAX_PODS)
            .map(|&(address, errors)| LoggedPod { address, errors });
        Self { text, errors: group.errors, pods: pods.collect() }
    }
}

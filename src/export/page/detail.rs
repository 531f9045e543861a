//! The parts that a row opens to: both checkers, the findings and the fix.

use maud::{Markup, html};

use super::table::RowState;
use crate::model::findings::{Finding, Severity, Step};

/// What one checker asks for, and what it gets.
pub struct CheckerColumn {
    pub request: Option<String>,
    pub answer: Option<String>,
    pub passing: Option<bool>,
    /// How this is known.
    pub basis: String,
}

pub fn checkers(load_balancer: &[CheckerColumn], kubelet: &[CheckerColumn]) -> Markup {
    html! {
        div .checkers {
            @for (title, columns) in [("Load balancer", load_balancer), ("Kubelet", kubelet)] {
                section {
                    h3 { (title) }
                    @for column in columns { (column.render()) }
                    @if columns.is_empty() { p .quiet { "Nothing seen lately" } }
                }
            }
        }
    }
}

impl CheckerColumn {
    fn render(&self) -> Markup {
        let (state, result) = match self.passing {
            Some(true) => (RowState::Ok, "passes"),
            Some(false) => (RowState::Failing, "fails"),
            None => (RowState::Unknown, "result unknown"),
        };
        html! {
            div .check {
                @if let Some(request) = &self.request { code { (request) } }
                b class=(state.class()) {
                    @if let Some(answer) = &self.answer { (answer) " · " }
                    (result)
                }
                span .quiet { (self.basis) }
            }
        }
    }
}

pub fn finding(finding: &Finding) -> Markup {
    let state = match finding.severity {
        Severity::Critical => RowState::Failing,
        Severity::Warning => RowState::AtRisk,
        Severity::Info => RowState::Unknown,
    };
    let label = format!("{}[{}]:", finding.severity, finding.kind.code);
    labelled(state, &label, &finding.message)
}

pub fn labelled(state: RowState, label: &str, text: &str) -> Markup {
    html! { p .finding { b class=(state.class()) { (label) } " " (prose(text)) } }
}

/// A fix that must be edited first gets no copy button, since pasting it as it is would do harm.
pub fn fix(steps: &[Step], has_placeholder: bool) -> Markup {
    html! {
        section .fix {
            h3 { "Fix" }
            @for step in steps {
                @match step {
                    Step::Say(text) => p { (prose(text)) },
                    Step::Yaml(text) => (code_block("yaml", text, has_placeholder)),
                    Step::Run(text) => (code_block("command", text, has_placeholder)),
                }
            }
        }
    }
}

fn code_block(kind: &str, text: &str, has_placeholder: bool) -> Markup {
    html! {
        div .paste {
            pre class=(kind) { (text) }
            @if !has_placeholder { button type="button" { "Copy" } }
        }
    }
}

pub fn notes(notes: &[String]) -> Markup {
    html! { @for note in notes { p .quiet { (prose(note)) } } }
}

/// Sets `commands` as code. A path cannot hold a backtick.
pub fn prose(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

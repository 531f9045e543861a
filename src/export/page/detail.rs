//! The parts that a row opens to: both checkers, the findings and the fix.

use maud::{Markup, html};

use super::table::RowState;
use crate::model::stages::Severity;
use crate::render::check::checkers::CheckerView;
use crate::render::{Block, FindingText};

pub fn checkers(load_balancer: &[CheckerView], kubelet: &[CheckerView]) -> Markup {
    html! {
        div .checkers {
            @for (title, columns) in [("Load balancer", load_balancer), ("Kubelet", kubelet)] {
                section {
                    h3 { (title) }
                    @for column in columns { (checker(column)) }
                    @if columns.is_empty() { p .quiet { "Nothing seen lately" } }
                }
            }
        }
    }
}

fn checker(view: &CheckerView) -> Markup {
    let (state, result) = match view.passing {
        Some(true) => (RowState::Ok, "passes"),
        Some(false) => (RowState::Failing, "fails"),
        None => (RowState::Unknown, "result unknown"),
    };
    html! {
        div .check {
            @if let Some(request) = &view.request { code { (request) } }
            b class=(state.class()) {
                @if let Some(answer) = &view.answer { (answer) " · " }
                (result)
            }
            span .quiet { (view.basis) }
        }
    }
}

pub fn finding(finding: &FindingText) -> Markup {
    let state = match finding.severity {
        Severity::Critical => RowState::Failing,
        Severity::Warning => RowState::AtRisk,
        Severity::Info => RowState::Unknown,
    };
    let label = format!("{}[{}]:", finding.severity, finding.code);
    labelled(state, &label, &finding.message)
}

pub fn labelled(state: RowState, label: &str, text: &str) -> Markup {
    html! { p .finding { b class=(state.class()) { (label) } " " (prose(text)) } }
}

/// A fix that must be edited first gets no copy button, since pasting it as it is would do harm.
pub fn fix(steps: &[Block], has_placeholder: bool) -> Markup {
    html! {
        section .fix {
            h3 { "Fix" }
            @for step in steps {
                @match step {
                    Block::Say(text) => p { (prose(text)) },
                    Block::Yaml(text) => (code_block("yaml", text, has_placeholder)),
                    Block::Run(text) => (code_block("command", text, has_placeholder)),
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

//! The parts that a row opens to: both checkers, the findings and the fix.

use maud::{Markup, html};

use super::table::RowState;
use crate::model::check::PATH_PLACEHOLDER;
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

/// The steps are numbered. Each is what is said, with the one thing to paste that follows it.
///
/// A fix that must be edited first gets no copy button, since pasting it as it is would do harm.
pub fn fix(title: &str, blocks: &[Block], has_placeholder: bool) -> Markup {
    let mut steps = Vec::from_iter(blocks.split_inclusive(|it| !matches!(it, Block::Say(_))));
    // What is said after the last thing to paste is a remark, and no step.
    let remarks = steps.pop_if(|last| matches!(last.last(), Some(Block::Say(_))));
    let render = |blocks: &[Block]| {
        html! {
            @for block in blocks {
                @match block {
                    Block::Say(text) => p { (prose(text)) },
                    Block::Yaml(text) => (code_block("yaml", text, has_placeholder)),
                    Block::Run(text) => (code_block("command", text, has_placeholder)),
                }
            }
        }
    };
    html! {
        @if !blocks.is_empty() {
            section .fix {
                h3 { (title) }
                @match &steps[..] {
                    [] => {},
                    [only] => (render(only)),
                    several => ol { @for step in several { li { (render(step)) } } },
                }
                (render(remarks.unwrap_or_default()))
            }
        }
    }
}

fn code_block(kind: &str, text: &str, has_placeholder: bool) -> Markup {
    html! {
        div .paste {
            pre class=(kind) { (with_placeholder_marked(text)) }
            @if !has_placeholder { button type="button" { "Copy" } }
        }
    }
}

fn with_placeholder_marked(text: &str) -> Markup {
    html! {
        @for (index, part) in text.split(PATH_PLACEHOLDER).enumerate() {
            @if index > 0 { mark { (PATH_PLACEHOLDER) } }
            (part)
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
            @if index % 2 == 1 { code { (part) } } @else { (with_placeholder_marked(part)) }
        }
    }
}

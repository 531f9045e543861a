//! A backend's stages, each with its findings and its evidence.

use std::collections::BTreeMap;

use maud::{Markup, html};

use super::detail;
use super::order::natural;
use super::table::RowState;
use crate::daemon::watch::{BackendStatus, PodReport, StageReport};
use crate::model::stages::{Stage, State};
use crate::render::FindingText;
use crate::render::watch::pod_result;

pub fn render(backend: &BackendStatus) -> Markup {
    html! { dl .stages { @for report in &backend.stages { (stage(backend, report)) } } }
}

fn stage(backend: &BackendStatus, StageReport { stage, state, summary }: &StageReport) -> Markup {
    let (class, word) = match state {
        State::Ok => (RowState::Ok.class(), "ok"),
        State::AtRisk => (RowState::AtRisk.class(), "risk"),
        State::Failing => (RowState::Failing.class(), "fails"),
        State::Unknown => (RowState::Unknown.class(), "unknown"),
        State::NotChecked => ("not-checked", "not checked"),
    };
    let is_here = |it: &&FindingText| it.parts.as_ref().is_some_and(|parts| parts.stage == *stage);
    let findings = Vec::from_iter(backend.findings.iter().filter(is_here));
    // As in the text report, the last stages get a line only if there is something to say.
    if *stage > Stage::Traffic && *state == State::NotChecked && findings.is_empty() {
        return html! {};
    }
    let is_told = findings.iter().any(|finding| finding.message.starts_with(&**summary));
    html! {
        dt { b class=(class) { (word) } " " (stage.label()) }
        dd {
            @if !is_told { p { (detail::prose(summary)) } }
            @for finding in findings { (detail::finding(finding)) }
            @match (stage, &backend.user_request) {
                (Stage::HealthCheck, _) => {
                    (detail::checkers(&backend.load_balancer, backend.kubelet.as_slice()))
                    (pods(&backend.pods))
                }
                (Stage::Traffic, Some(request)) => p { code { (request) } },
                _ => {}
            }
        }
    }
}

/// Pods with the same result share a line, and those that fail come first.
fn pods(pods: &[PodReport]) -> Markup {
    let mut by_result = BTreeMap::<_, Vec<&str>>::new();
    for pod in pods {
        let state = match pod.passing {
            _ if pod.is_ready == Some(false) => RowState::Unknown,
            Some(true) => RowState::Ok,
            Some(false) => RowState::Failing,
            None => RowState::Unknown,
        };
        by_result.entry((state, pod_result(pod))).or_default().push(&pod.name);
    }
    by_result.values_mut().for_each(|names| names.sort_by_cached_key(|name| natural(name)));
    html! {
        @for ((state, result), names) in by_result {
            p .pods { b class=(state.class()) { (result) ":" } " " (names.join(", ")) }
        }
    }
}

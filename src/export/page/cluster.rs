//! The page of `watch`: a row for each backend of the cluster.

use jiff::Timestamp;
use maud::{Markup, html};

use super::Page;
use super::detail::{self, CheckerColumn};
use super::table::{Row, State};
use crate::daemon::watch::{BackendStatus, BackendVerdict, CheckerView, ClusterSnapshot};
use crate::model::text::{count_of, shell_word};
use crate::render::traffic::clock;

pub fn render_cluster(snapshot: &ClusterSnapshot, nonce: &str) -> String {
    let now = Timestamp::now();
    let outage = snapshot.stale_since.map(|since| {
        let since = clock(since, Some(now));
        format!("These verdicts are old: the API server has been out of reach since {since}.")
    });
    let mut gaps = Vec::from_iter(outage);
    let errors = snapshot.sources.iter().filter_map(|source| source.error.as_ref());
    for gap in snapshot.gaps.iter().chain(errors) {
        if !gaps.contains(gap) {
            gaps.push(gap.clone());
        }
    }
    let page = Page {
        scope: "backends".to_owned(),
        subject: "backend",
        columns: ["behind", "verdict"],
        rows: snapshot.backends.iter().map(|backend| row(backend, now)).collect(),
        gaps,
        when_empty: if snapshot.is_loading {
            ["Reading the cluster", "The backends appear here in a moment."]
        } else {
            [
                "No backend seen",
                "A Service appears here once an Ingress, a route or its own type puts it behind a \
                 load balancer that probelens knows.",
            ]
        },
    };
    page.render(nonce)
}

fn row(backend: &BackendStatus, now: Timestamp) -> Row {
    let codes = backend.findings.iter().map(|finding| finding.kind.code.to_owned());
    Row {
        state: match backend.verdict {
            BackendVerdict::Failing => State::Failing,
            BackendVerdict::AtRisk => State::AtRisk,
            BackendVerdict::Unknown => State::Unknown,
            BackendVerdict::Ok => State::Ok,
        },
        namespace: backend.namespace.clone(),
        name: format!("{}:{}", backend.service, backend.port),
        context: backend.frontends.join(", "),
        summary: backend.summary.clone(),
        keywords: backend.workloads.iter().cloned().chain(codes).collect(),
        detail: explanation(backend, now),
    }
}

fn explanation(backend: &BackendStatus, now: Timestamp) -> Markup {
    let command = format!(
        "probelens check -n {} {}",
        shell_word(&backend.namespace),
        shell_word(&format!("svc/{}", backend.service))
    );
    html! {
        h2 {
            @if !backend.workloads.is_empty() { (backend.workloads.join(", ")) " · " }
            (backend.ready_pods) " of " (count_of(backend.pods as u64, "pod")) " ready · "
            (backend.controller) " · seen like this since " (clock(backend.since, Some(now)))
        }
        (detail::checkers(&[exchange(&backend.load_balancer)], &[exchange(&backend.kubelet)]))
        @for finding in &backend.findings { (detail::finding(finding)) }
        @if !backend.fix.0.is_empty() { (detail::fix(&backend.fix.0, backend.fix_has_placeholder)) }
        (detail::notes(&backend.notes))
        @if backend.verdict != BackendVerdict::Ok { p .quiet { "From a terminal: " code { (command) } } }
    }
}

fn exchange(checker: &CheckerView) -> CheckerColumn {
    CheckerColumn {
        request: checker.request.clone(),
        answer: checker.answer.clone(),
        passing: checker.passing,
        basis: checker.basis.clone(),
    }
}

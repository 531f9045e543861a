//! The page of `watch`: a row for each backend of the cluster.

use jiff::Timestamp;
use maud::{Markup, html};

use super::detail::{self};
use super::table::{RowState, TableRow};
use super::{EmptyText, Page};
use crate::daemon::watch::{BackendStatus, BackendVerdict, ClusterSnapshot};
use crate::model::phrases::count_of;
use crate::model::text::shell_word;
use crate::render::traffic::short_time;

pub fn of_cluster(snapshot: &ClusterSnapshot, nonce: &str) -> String {
    let now = Timestamp::now();
    let outage = snapshot.stale_since.map(|since| {
        let since = short_time(since, Some(now));
        format!("These verdicts are old: the cluster has not been read since {since}.")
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
            EmptyText {
                headline: "Reading the cluster",
                explanation: "The backends appear here in a moment.",
            }
        } else {
            EmptyText {
                headline: "No backend seen",
                explanation: "A Service appears here once an Ingress, a route or its own type puts \
                              it behind a load balancer that probelens knows.",
            }
        },
    };
    page.render(nonce)
}

fn row(backend: &BackendStatus, now: Timestamp) -> TableRow {
    let codes = backend.findings.iter().map(|finding| finding.code.to_owned());
    TableRow {
        state: match backend.verdict {
            BackendVerdict::Failing => RowState::Failing,
            BackendVerdict::AtRisk => RowState::AtRisk,
            BackendVerdict::Unknown => RowState::Unknown,
            BackendVerdict::Ok => RowState::Ok,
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
    let ready = backend.pods.iter().filter(|pod| pod.is_ready == Some(true)).count();
    html! {
        h2 {
            @if !backend.workloads.is_empty() { (backend.workloads.join(", ")) " · " }
            (ready) " of " (count_of(backend.pods.len() as u64, "pod")) " ready · "
            (backend.controller) " · seen like this since " (short_time(backend.since, Some(now)))
        }
        (detail::checkers(&backend.load_balancer, backend.kubelet.as_slice()))
        @for finding in &backend.findings { (detail::finding(finding)) }
        @if !backend.fix.0.is_empty() { (detail::fix(&backend.fix.0, backend.fix_has_placeholder)) }
        (detail::notes(&backend.notes))
        @if backend.verdict != BackendVerdict::Ok { p .quiet { "From a terminal: " code { (command) } } }
    }
}

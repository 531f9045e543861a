//! The page of `watch`: a row for each backend of the cluster.

use foldhash::HashMap;
use jiff::Timestamp;
use maud::{Markup, html};

use super::table::{RowState, TableRow};
use super::{EmptyText, Page, detail, stages};
use crate::daemon::watch::{BackendStatus, BackendVerdict, ClusterSnapshot};
use crate::model::phrases::count_of;
use crate::render::traffic::short_time;
use crate::render::watch::check_command;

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
        rows: rows(snapshot, now),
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

fn rows(snapshot: &ClusterSnapshot, now: Timestamp) -> Vec<TableRow> {
    let mut rows = Vec::from_iter(snapshot.backends.iter().map(|backend| row(backend, now)));
    let mut counts = HashMap::<_, usize>::default();
    rows.iter().for_each(|row| *counts.entry(row.key.clone()).or_default() += 1);
    // A port that is behind several load balancers has a row for each.
    for (row, backend) in rows.iter_mut().zip(&snapshot.backends) {
        if counts[&row.key] > 1 {
            let frontend = backend.frontends.first().map_or("", String::as_str);
            row.key += &format!("/{}/{frontend}", backend.controller);
        }
    }
    rows
}

fn row(backend: &BackendStatus, now: Timestamp) -> TableRow {
    let name = format!("{}:{}", backend.service, backend.port);
    TableRow {
        state: match backend.verdict {
            BackendVerdict::Failing => RowState::Failing,
            BackendVerdict::AtRisk => RowState::AtRisk,
            BackendVerdict::Unknown => RowState::Unknown,
            BackendVerdict::Ok => RowState::Ok,
        },
        namespace: backend.namespace.clone(),
        key: format!("{}/{name}", backend.namespace),
        name,
        context: backend.frontends.join(", "),
        summary: backend.summary.clone(),
        keywords: Vec::new(),
        detail: explanation(backend, now),
    }
}

fn explanation(backend: &BackendStatus, now: Timestamp) -> Markup {
    let command = check_command(&backend.namespace, &backend.service);
    let has_more = backend.verdict != BackendVerdict::Ok || !backend.findings.is_empty();
    let fix_title = match backend.verdict {
        BackendVerdict::Unknown => "To find out",
        _ if backend.fix_is_verified => "Fix (verified)",
        _ => "Fix",
    };
    let ready = backend.pods.iter().filter(|pod| pod.is_ready == Some(true)).count();
    html! {
        h2 {
            @if !backend.workloads.is_empty() { (backend.workloads.join(", ")) " · " }
            (ready) " of " (count_of(backend.pods.len() as u64, "pod")) " ready · "
            (backend.controller) " · seen like this since " (short_time(backend.since, Some(now)))
        }
        (stages::render(backend))
        (detail::fix(fix_title, &backend.fix.0, backend.fix_has_placeholder))
        (detail::notes(&backend.notes))
        @if has_more { p .quiet { "From a terminal: " code { (command) } } }
    }
}

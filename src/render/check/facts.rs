//! The evidence on one backend, a line for each source.

use std::collections::BTreeSet;

use anstyle::Style;

use crate::check::{BackendReport, PodCounts};
use crate::lb::gke::gate_reason;
use crate::lb::{Check, ControllerInfo, Health, Origin, TargetMode};
use crate::model::observation::RequestPath;
use crate::model::phrases::{count_of, listed};
use crate::model::protocol::Protocol;
use crate::render::causes::cloud;
use crate::render::probing::table;
use crate::render::style::{self, BAD, DIM, DOUBTFUL, GOOD, PLAIN};
use crate::render::traffic::request;

const MAX_LOG_ROWS: usize = 6;
const MAX_FRONTENDS_NAMED: usize = 3;

/// The reasons on a readiness gate that are worth telling, and what each says of a pod.
const GATE_REASONS: [(&str, &str); 3] = [
    (gate_reason::TIMEOUT, "only because GKE's readiness gate gave up waiting for the check"),
    (gate_reason::NOT_READY, "still waiting at GKE's readiness gate for the check to pass"),
    (gate_reason::WITHOUT_CHECK, "let through GKE's readiness gate before any check existed"),
];

pub fn of(backend: &BackendReport) -> String {
    let mut text = String::new();
    let mut add = |label: &str, (colour, fact): (Style, String)| {
        text += &format!(
            "  {}{}\n",
            style::paint(DIM, format!("{label:18}")),
            style::paint(colour, fact)
        );
    };

    add("behind", (PLAIN, frontends(backend)));
    if let Some(check) = &backend.check {
        let origin = match check.origin {
            Origin::Unknown => "unless what is not in the input changes it".to_owned(),
            known => format!("from {}", origin(known, backend.controller)),
        };
        add("predicted check", (PLAIN, format!("{}, {origin}", predicted(backend, check))));
    }
    if let Some(live) = &backend.observed.live_check {
        let request = words(live.protocol, live.path.as_ref(), live.fixed_port);
        add("live check", (PLAIN, format!("{request}, in {}", live.name)));
    }
    if let Some(probe) = readiness_probe(backend) {
        add("readiness probe", (PLAIN, probe));
    }
    if backend.pods.running > 0 {
        add("pods", (PLAIN, pods(&backend.pods)));
    }
    for row in log_rows(backend) {
        add("in the log", row);
    }
    if let Some(reported) = backend.reported.health {
        add(&format!("{} reports", backend.controller.cloud), health(reported));
    }
    if let Some(endpoints) =
        backend.observed.cloud.as_ref().and_then(|it| cloud::endpoints(&it.service))
    {
        add("endpoints", (PLAIN, endpoints));
    }
    let answers = table::tables(&backend.observed.probes);
    if !answers.is_empty() {
        text += &format!("\n{answers}");
    }
    text
}

pub fn origin(origin: Origin, info: &ControllerInfo) -> String {
    match origin {
        Origin::Default => format!("{}'s default", info.builder),
        Origin::ReadinessProbe => "the readiness probe".to_owned(),
        Origin::LivenessProbe => "the liveness probe".to_owned(),
        Origin::Settings => format!("the {}", info.settings_kind),
        Origin::Unknown => "unknown; the input lacks a part".to_owned(),
    }
}

pub fn predicted(backend: &BackendReport, check: &Check) -> String {
    words(Some(check.protocol), check.path.as_ref(), backend.checked_port.or(check.port))
}

pub fn health(health: Health) -> (Style, String) {
    let (colour, word) = match health {
        Health::Healthy => (GOOD, "HEALTHY"),
        Health::Unhealthy => (BAD, "UNHEALTHY"),
        Health::Unknown => (DOUBTFUL, "Unknown"),
    };
    (colour, word.to_owned())
}

/// "HTTP /ready on port 8080", or whichever parts are known.
fn words(protocol: Option<Protocol>, path: Option<&RequestPath>, port: Option<u16>) -> String {
    let parts = [
        protocol.map(|name| name.to_string()),
        path.map(ToString::to_string),
        port.map(|port| format!("on port {port}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

fn frontends(backend: &BackendReport) -> String {
    let mode = match backend.mode {
        Some(TargetMode::Pods) => format!(", through a {}", backend.controller.pod_group),
        Some(TargetMode::Nodes) => ", through every node".to_owned(),
        Some(TargetMode::Unknown) | None => String::new(),
    };
    listed(backend.frontends.iter(), MAX_FRONTENDS_NAMED) + &mode
}

pub fn readiness_probe(backend: &BackendReport) -> Option<String> {
    let Some(probe) = &backend.readiness_probe else {
        return (!backend.workloads.is_empty()).then(|| "none".to_owned());
    };
    let action = if probe.protocol.is_some() { "" } else { probe.action };
    let request = format!("{action} {}", words(probe.protocol, probe.path.as_ref(), probe.port));
    Some(format!("{}, in {}", request.trim(), probe.owner))
}

pub fn pods(counts: &PodCounts) -> String {
    let mut text = format!("{} of {} Ready", counts.ready, counts.running);
    for (reason, meaning) in GATE_REASONS {
        if let Some(count) = counts.at_gate.get(reason) {
            text += &format!("; {count} {meaning}");
        }
    }
    text
}

/// Replicas mostly see the same, so each distinct request and answer is shown once. Where some may
/// not fit, those that fail come first.
fn log_rows(backend: &BackendReport) -> Vec<(Style, String)> {
    let mut seen = BTreeSet::new();
    let mut rows = Vec::new();
    let checks = backend.observed.traffic.iter().flat_map(|pod| &pod.checks);
    let mut current: Vec<_> = checks.filter(|row| row.current).collect();
    if current.len() > MAX_LOG_ROWS {
        current.sort_by_key(|row| row.passing != Some(false));
    }
    for row in current {
        let what = format!("{} asks {}, and gets {}", row.prober.label, request(row), row.outcome);
        if seen.insert(what.clone()) {
            let colour = row.passing.map_or(PLAIN, |passes| if passes { GOOD } else { BAD });
            rows.push((colour, format!("{what} ({})", count_of(row.count, "time"))));
        }
    }
    if let Some(left_out @ 1..) = rows.len().checked_sub(MAX_LOG_ROWS) {
        rows.truncate(MAX_LOG_ROWS);
        rows.push((DIM, format!("and {left_out} more")));
    }
    rows
}

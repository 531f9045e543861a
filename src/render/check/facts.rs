//! The evidence on one backend, a line for each source.

use std::collections::BTreeSet;
use std::fmt::Write;

use anstyle::Style;

use crate::lb::gke::objects::{Protocol, Workload};
use crate::lb::gke::{Backend, Check, Examined, Mode, Origin, Resolved};
use crate::model::observation::RequestPath;
use crate::model::text::count_of;
use crate::render::style::{self, BAD, DIM, GOOD, PLAIN};
use crate::render::traffic::request;

const MAX_LOG_ROWS: usize = 6;
const MAX_FRONTENDS_NAMED: usize = 3;

type Fact = (&'static str, (Style, String));

pub fn name(examined: &Examined<'_>) -> String {
    format!("{}:{}", examined.backend.service, examined.backend.port)
}

pub fn of(examined: &Examined<'_>) -> String {
    let backend = examined.backend;
    let plain = |label, text| (label, (PLAIN, text));
    let mut facts: Vec<Fact> = vec![plain("behind", frontends(backend))];
    facts.extend(examined.check.as_ref().map(|check| {
        let origin = if check.origin == Origin::Unknown {
            "unless what is not in the input changes it".to_owned()
        } else {
            format!("from {}", origin(check.origin))
        };
        plain("predicted check", format!("{}, {origin}", predicted(examined, check)))
    }));
    facts.extend(backend.live_check.as_ref().map(|live| {
        let request = words(live.protocol, live.path.as_ref(), live.fixed_port);
        plain("live check", format!("{request}, in {}", live.name()))
    }));
    facts.extend(
        backend.resolved.as_ref().and_then(readiness).map(|probe| plain("readiness probe", probe)),
    );
    facts.extend(pods(backend.workloads()).map(|pods| plain("pods", pods)));
    facts.extend(log_rows(backend));
    facts.extend(backend.health().map(|health| ("Google reports", super::health(health))));
    facts.into_iter().fold(String::new(), |mut text, (label, (colour, fact))| {
        let _ = writeln!(
            text,
            "  {}{}",
            style::paint(DIM, format!("{label:18}")),
            style::paint(colour, fact)
        );
        text
    })
}

pub fn origin(origin: Origin) -> &'static str {
    match origin {
        Origin::Default => "GKE's default",
        Origin::ReadinessProbe => "the readiness probe",
        Origin::BackendConfig => "the BackendConfig",
        Origin::HealthCheckPolicy => "the HealthCheckPolicy",
        Origin::Unknown => "unknown; the input lacks a part",
    }
}

pub fn predicted(examined: &Examined<'_>, check: &Check) -> String {
    let port = examined.backend.resolved.as_ref().and_then(Resolved::checked_port);
    words(Some(check.protocol), check.path.as_ref(), port.or(check.port))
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

fn frontends(backend: &Backend<'_>) -> String {
    let names = backend.frontend_names();
    let more = if names.len() > MAX_FRONTENDS_NAMED { ", ..." } else { "" };
    let mode = match backend.resolved.as_ref().map(|resolved| resolved.mode) {
        Some(Mode::Neg) => ", through a NEG",
        Some(Mode::InstanceGroup) => ", through every node",
        Some(Mode::Unknown) | None => "",
    };
    format!(
        "{}{more}{mode}",
        Vec::from_iter(names.into_iter().take(MAX_FRONTENDS_NAMED)).join(", ")
    )
}

fn readiness(backend: &Resolved<'_>) -> Option<String> {
    let Some(probed) = backend.readiness.map(|readiness| readiness.probed) else {
        return (!backend.workloads.is_empty()).then(|| "none".to_owned());
    };
    let protocol = probed.http().map(|http| Protocol::over(http.is_tls));
    let action = if protocol.is_some() { "" } else { probed.probe.action };
    let request = format!("{action} {}", words(protocol, probed.path().as_ref(), probed.port()));
    Some(format!("{}, in {}", request.trim(), probed.workload.owner()))
}

fn pods(workloads: &[&Workload]) -> Option<String> {
    let running: Vec<_> =
        workloads.iter().filter(|pod| pod.is_ready.is_some() && !pod.is_gone).collect();
    let ready = running.iter().filter(|pod| pod.is_ready == Some(true)).count();
    let mut text = format!("{ready} of {} Ready", running.len());
    for (reason, meaning) in [
        (
            "LoadBalancerNegTimeout",
            "only because GKE's readiness gate gave up waiting for the check",
        ),
        ("LoadBalancerNegNotReady", "still waiting at GKE's readiness gate for the check to pass"),
        (
            "LoadBalancerNegWithoutHealthCheck",
            "let through GKE's readiness gate before any check existed",
        ),
    ] {
        if let count @ 1.. =
            running.iter().filter(|pod| pod.neg_gate.as_deref() == Some(reason)).count()
        {
            let _ = write!(text, "; {count} {meaning}");
        }
    }
    (!running.is_empty()).then_some(text)
}

/// Replicas mostly see the same, so each distinct request and answer is shown once.
fn log_rows(backend: &Backend<'_>) -> Vec<Fact> {
    let mut seen = BTreeSet::new();
    let rows = backend.traffic.iter().flat_map(|pod| &pod.checks).filter(|row| row.current);
    let rows = rows.filter_map(|row| {
        let what = format!("{} asks {}, and gets {}", row.prober.label, request(row), row.outcome);
        let colour = row.passing.map_or(PLAIN, |passes| if passes { GOOD } else { BAD });
        seen.insert(what.clone())
            .then(|| ("in the log", (colour, format!("{what} ({})", count_of(row.count, "time")))))
    });
    rows.take(MAX_LOG_ROWS).collect()
}

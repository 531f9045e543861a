//! What the load balancer and the kubelet each ask a backend's pods, and what they get.

use std::collections::BTreeMap;

use crate::check::BackendReport;
use crate::lb::evidence::LiveCheck;
use crate::lb::{ControllerInfo, Health, Source};
use crate::model::check::{Check, Origin};
use crate::model::observation::{PassCriteria, RequestPath};
use crate::model::phrases::{count_of, joined};
use crate::model::probers::KUBE_PROBE;
use crate::model::protocol::Protocol;
use crate::model::requests::Purpose;

/// Further answers are left to the JSON.
const MAX_ANSWERS: usize = 3;

/// One checker's request with one of its answers.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CheckerView {
    /// Such as `HTTP / on port 8080`.
    pub request: Option<String>,
    /// Such as `302 Found`, `UNHEALTHY` or `2 of 2 Ready`.
    pub answer: Option<String>,
    pub passing: Option<bool>,
    /// How that is known, such as "3 pods, when asked".
    pub basis: String,
}

/// Never empty. Failures come first, and then what really arrives.
pub fn load_balancer(backend: &BackendReport) -> Vec<CheckerView> {
    let info = backend.controller;
    let check = backend.check.as_ref();
    let predicted = check.map(|check| predicted(backend, check));
    let mut counts = BTreeMap::<_, u64>::new();
    for result in backend.pods.iter().flat_map(|pod| &pod.results) {
        let Some(outcome) = result.outcome else { continue };
        let is_late = !result.passes
            && check.is_some_and(|check| {
                PassCriteria::configured(info.prober, check.accepted_statuses.clone(), None)
                    .passes(outcome)
                    == Some(true)
            });
        let answer = if is_late { format!("{outcome}, too late") } else { outcome.to_string() };
        *counts.entry((result.passes, &result.path, answer, result.source)).or_default() += 1;
    }

    let mut views: Vec<CheckerView> = Vec::new();
    for ((passes, path, answer, source), pods) in counts {
        let is_predicted = check.is_some_and(|check| check.path == *path);
        let request = if is_predicted {
            predicted.clone()
        } else {
            path.as_ref().map(RequestPath::to_string)
        };
        let basis = format!(
            "{}, {}",
            count_of(pods, "pod"),
            if source == Source::Asked { "when asked" } else { "in traffic" }
        );
        match views.last_mut() {
            Some(same) if same.request == request && same.answer.as_ref() == Some(&answer) => {
                same.basis += &format!("; {basis}")
            }
            _ => views.push(CheckerView {
                request,
                answer: Some(answer),
                passing: Some(passes),
                basis,
            }),
        }
    }
    views.truncate(MAX_ANSWERS);
    if views.is_empty() {
        let basis = check.map_or("none is made".to_owned(), |check| origin(check.origin, info));
        views.push(CheckerView { request: predicted, basis, ..CheckerView::default() });
    }
    if let Some(LiveCheck { name, fields }) = &backend.evidence.live_check {
        let request = Some(words(fields.protocol, fields.path.as_ref(), fields.fixed_port()));
        views.push(CheckerView {
            request,
            basis: format!("the live check, {name}"),
            ..CheckerView::default()
        });
    }
    views
}

/// The load balancer's own word, if it has given one.
pub fn reported(backend: &BackendReport) -> Option<CheckerView> {
    let (info, reported) = (backend.controller, &backend.reported);
    let endpoints = backend
        .evidence
        .cloud
        .as_ref()
        .and_then(|cloud| Some((cloud.count(true), cloud.endpoints.as_ref()?.len())));
    let (answer, basis) = match (endpoints, reported.health) {
        (Some((healthy, all)), _) => {
            (format!("{healthy} of {all} HEALTHY"), format!("as {} reports now", info.cloud))
        }
        (None, Some(Health::Unhealthy)) if reported.has_gate_failed => {
            let basis = format!("as {} last reported; the readiness gate timed out", info.cloud);
            (health_word(Health::Unhealthy).to_owned(), basis)
        }
        (None, Some(health)) => {
            (health_word(health).to_owned(), format!("as {} last reported", info.cloud))
        }
        (None, None) if reported.has_gate_failed => {
            ("timed out".to_owned(), format!("{}'s readiness gate", info.builder))
        }
        (None, None) => return None,
    };
    Some(CheckerView { request: None, answer: Some(answer), passing: reported.passes(), basis })
}

pub fn kubelet(backend: &BackendReport) -> Option<CheckerView> {
    let Some(probe) = &backend.readiness_probe else {
        let basis = "no readiness probe".to_owned();
        return (!backend.workloads.is_empty())
            .then(|| CheckerView { basis, ..CheckerView::default() });
    };
    let action = if probe.protocol.is_some() { "" } else { probe.action };
    let request = Some(
        format!("{action} {}", words(probe.protocol, probe.path.as_ref(), probe.port))
            .trim()
            .to_owned(),
    );
    let seen = backend
        .evidence
        .checks_by(&KUBE_PROBE)
        .filter(|row| row.path.is_some() && row.path == probe.path);
    let asked = backend.evidence.answers.iter().filter_map(|asked| asked.exchange(Purpose::Probe));
    let (answer, passing, basis) = if let Some(row) = seen.min_by_key(|row| row.passing) {
        (Some(row.outcome.to_string()), row.passing, "in traffic".to_owned())
    } else if let Some(exchange) = asked.filter(|it| it.result.is_ok()).min_by_key(|it| it.passes())
    {
        (Some(exchange.describe()), exchange.passes(), "when asked".to_owned())
    } else {
        (
            None,
            (backend.running_pods() > 0).then(|| backend.ready_pods() > 0),
            format!("in {}", probe.owner),
        )
    };
    Some(CheckerView { request, answer, passing, basis })
}

pub fn predicted(backend: &BackendReport, check: &Check) -> String {
    words(Some(check.protocol), check.shown_path(), backend.checked_port.or(check.port))
}

pub fn health_word(health: Health) -> &'static str {
    match health {
        Health::Healthy => "HEALTHY",
        Health::Unhealthy => "UNHEALTHY",
        Health::Unknown => "Unknown",
    }
}

fn origin(origin: Origin, info: &ControllerInfo) -> String {
    match origin {
        Origin::Default => format!("from {}'s default", info.builder),
        Origin::ReadinessProbe => "from the readiness probe".to_owned(),
        Origin::LivenessProbe => "from the liveness probe".to_owned(),
        Origin::Settings if info.settings_origin == "live-check" => "as it was given".to_owned(),
        Origin::Settings => format!("from the {}", info.settings_kind),
        Origin::Unknown => "unless what was not seen changes it".to_owned(),
    }
}

/// "HTTP /ready on port 8080", or whichever parts are known.
fn words(protocol: Option<Protocol>, path: Option<&RequestPath>, port: Option<u16>) -> String {
    let parts = [
        protocol.map(|name| name.to_string()),
        path.map(ToString::to_string),
        port.map(|port| format!("on port {port}")),
    ];
    joined(parts.into_iter().flatten(), " ")
}

//! A check that does not ask what the readiness probe asks.

use crate::k8s::pod_spec::HttpGet;
use crate::lb::cause::Shared;
use crate::lb::settings::Settings;
use crate::lb::{Case, Origin, Probed, Problem};
use crate::model::findings::{PATH_PLACEHOLDER, Severity};
use crate::model::observation::RequestPath;
use crate::model::protocol::Protocol;

pub fn problem(case: &Case<'_, '_>) -> Option<Problem> {
    let prediction = case.prediction;
    let path = prediction.check.path.as_ref().filter(|path| path.as_str() != PATH_PLACEHOLDER)?;
    match (prediction.check.origin, prediction.readiness) {
        (Origin::Settings, _) => set_by_hand(case, prediction.settings.as_ref()?, path),
        (_, Some(probed)) => case.model.unread_probe(case, probed),
        (_, None) => no_probe(case, path),
    }
}

fn no_probe(case: &Case<'_, '_>, path: &RequestPath) -> Option<Problem> {
    let pod = case.target.endpoints().last()?;
    let container = pod.spec.container_for(&case.target.port.target)?;
    let is_failing = case.is_known_to_fail();
    let unused = case.prediction.unused_settings.clone();
    let cause = Shared::NoProbe {
        owner: pod.owner.clone(),
        path: path.clone(),
        accepted: case.prediction.check.accepted_statuses.clone(),
        is_failing,
        unused,
    };
    let severity = if is_failing { Severity::Warning } else { Severity::Info };
    Some(
        Problem::new(cause, &pod.object, container.line)
            .severity(severity)
            .fix(case.aim_at_readiness()),
    )
}

fn set_by_hand(case: &Case<'_, '_>, settings: &Settings, path: &RequestPath) -> Option<Problem> {
    let checked_port = case.prediction.checked_port();
    let readiness_probes = case.target.probes().filter(Probed::is_readiness);
    let on_port: Vec<_> = readiness_probes
        .filter(|probed| probed.http().is_some() && probed.port() == checked_port)
        .collect();
    if let Some(probed) = on_port.iter().find(|probed| probed.path().as_ref() == Some(path)) {
        return other_query(case, settings, probed.http()?, path);
    }

    let probed = on_port.first().copied().or(case.prediction.readiness)?;
    let probe_path = probed.path()?;
    let path = path.clone();
    let lines = &settings.overrides.lines;
    let problem = if on_port.is_empty() {
        let line = if probe_path == path { lines.port } else { lines.path };
        // Both ports may well answer, but seldom with a path that only one of them is probed on.
        let is_probed_here = case
            .target
            .probes()
            .any(|other| other.port() == checked_port && other.path().as_ref() == Some(&path));
        // Behind a layer-4 balancer that is the documented set-up of proxies such as ingress-nginx.
        let is_layer_4 = case.prediction.traffic_protocol == Protocol::Tcp;
        let is_for_other_port =
            probe_path == path && path.as_str() != "/" && !is_probed_here && !is_layer_4;
        let cause =
            Shared::OtherPort { port: checked_port?, path, probe_port: probed.port()?, probe_path };
        let problem = Problem::new(cause, &settings.object, line);
        match case.subject.passes() {
            Some(false) => problem,
            None if is_for_other_port => problem.severity(Severity::Warning),
            _ => problem.severity(Severity::Info),
        }
    } else {
        Problem::new(Shared::OtherPath { path, probe_path }, &settings.object, lines.path)
    };
    Some(problem.fix(case.aim_at(probed)))
}

/// Paths compare without their query, yet a query can decide the answer. Neither query is shown.
fn other_query(
    case: &Case<'_, '_>,
    settings: &Settings,
    probe: &HttpGet,
    path: &RequestPath,
) -> Option<Problem> {
    let (_, query) = probe.target.split_once('?')?;
    let set = settings.overrides.path.as_ref()?;
    let is_the_same = set.split_once('?').is_some_and(|(_, set)| set == query);
    if is_the_same || case.is_known_to_pass() {
        return None;
    }
    let cause = Shared::OtherQuery { path: path.clone() };
    let problem = Problem::new(cause, &settings.object, settings.overrides.lines.path);
    Some(problem.only_info_if(!case.is_known_to_fail()))
}

//! A check that annotations describe.

use std::ops::RangeInclusive;

use super::{Annotation, Cause, Statuses};
use crate::k8s::ServicePort;
use crate::lb::settings::{Lines, Overrides, Settings};
use crate::lb::{Case, Check, Origin, Prediction, Probed, Problem, Target, TargetMode, query_of};
use crate::model::findings::Severity;
use crate::model::intent::Timing;
use crate::model::observation::RequestPath;
use crate::model::protocol::Protocol;

/// Where kube-proxy answers for the health of its node.
pub const KUBE_PROXY_PORT: u16 = 10256;

/// Where a check is sent.
#[derive(Debug, Clone, Copy)]
pub enum CheckedPort<'a> {
    Serving,
    /// A port of the pod or of the node, as the mode says.
    Number(u16),
    /// The nodePort of one of the Service's ports.
    NodePortOf(&'a ServicePort),
    /// kube-proxy answers. The port is `None` until the cluster has chosen it.
    KubeProxy(Option<u16>),
}

/// A check once the annotations are laid over the controller's defaults.
#[derive(Debug)]
pub struct CheckSettings<'a> {
    pub protocol: Protocol,
    /// As written, with any query.
    pub path: String,
    pub aim: CheckedPort<'a>,
    pub timing: Timing,
    pub accepted: Statuses,
    pub protocol_from: Option<Annotation<'a>>,
    pub path_from: Option<Annotation<'a>>,
    pub port_from: Option<Annotation<'a>>,
}

impl CheckedPort<'_> {
    pub fn is_at_pods(self) -> bool {
        !matches!(self, Self::KubeProxy(_))
    }
}

/// What holds behind most controllers. Each then changes the fields in which it differs.
pub fn prediction<'a>(
    target: &'a Target<'a>,
    settings: &CheckSettings<'a>,
    mode: TargetMode,
    traffic_protocol: Protocol,
) -> Prediction<'a> {
    let other_port = match settings.aim {
        CheckedPort::NodePortOf(port) if port.index != target.port.index => Some(port),
        _ => None,
    };
    let port = match settings.aim {
        CheckedPort::Serving | CheckedPort::NodePortOf(_) => {
            other_port.and_then(|port| port.node_port)
        }
        CheckedPort::Number(number) => Some(number),
        CheckedPort::KubeProxy(port) => port,
    };
    let has_path = settings.protocol.has_paths();
    let is_set =
        if has_path { settings.path_from.is_some() } else { settings.protocol_from.is_some() };
    Prediction {
        target,
        check: Check {
            protocol: settings.protocol,
            path: has_path.then(|| RequestPath::new(&settings.path)),
            origin: if is_set { Origin::Settings } else { Origin::Default },
            port,
            host: None,
            query: query_of(&settings.path).filter(|_| has_path),
            grpc_service: None,
            response: None,
            timing: settings.timing,
            accepted_statuses: settings.accepted.clone(),
        },
        is_created: true,
        can_be_judged: true,
        mode,
        through_port: other_port,
        traffic_protocol,
        tls_protocol: Protocol::Https,
        readiness: target.readiness_probe(),
        is_probe_copied: false,
        settings: settings.as_written(port),
        unused_settings: None,
    }
}

impl CheckSettings<'_> {
    /// A check of `/` on the serving port, with no annotation read yet.
    pub fn new(protocol: Protocol, timing: Timing, accepted: &[RangeInclusive<u16>]) -> Self {
        Self {
            protocol,
            path: "/".to_owned(),
            aim: CheckedPort::Serving,
            timing,
            accepted: accepted.to_vec(),
            protocol_from: None,
            path_from: None,
            port_from: None,
        }
    }

    /// Moves the check to kube-proxy, which answers for the node.
    pub fn aim_at_kube_proxy(&mut self, port: Option<u16>) {
        "/healthz".clone_into(&mut self.path);
        self.aim = CheckedPort::KubeProxy(port);
    }

    /// The annotations can be on two objects. Findings name the one that sets the port, or else the
    /// path, or else the protocol.
    fn as_written(&self, port: Option<u16>) -> Option<Settings> {
        let fixed_port_from = self.port_from.as_ref().filter(|_| port.is_some());
        let object =
            fixed_port_from.or(self.path_from.as_ref()).or(self.protocol_from.as_ref())?.object;
        let line = |annotation: &Option<Annotation<'_>>| {
            let here = annotation.as_ref().filter(|one| std::ptr::eq(one.object, object));
            here.map_or(0, |one| one.line)
        };
        let overrides = Overrides {
            protocol: self.protocol_from.as_ref().map(|_| self.protocol),
            path: self.path_from.as_ref().map(|_| self.path.clone()),
            port: fixed_port_from.and(port),
            lines: Lines {
                protocol: line(&self.protocol_from),
                path: line(&self.path_from),
                port: line(&self.port_from),
                timing: 0,
            },
            ..Overrides::default()
        };
        Some(Settings { object: object.clone(), overrides, flaws: Vec::new() })
    }
}

/// What follows where the controller reads no probe and nothing sets a path. It has no fix yet.
pub fn default_check(case: &Case<'_, '_>, probed: Probed<'_>) -> Option<Problem> {
    let prediction = case.prediction;
    if prediction.asks_same_as(probed) {
        return None;
    }
    let cause = Cause::DefaultCheck {
        path: prediction.check.path.clone()?,
        accepted: prediction.check.accepted_statuses.clone(),
        action: probed.probe.action,
        probe_path: probed.path(),
        probe_port: probed.port().filter(|&port| Some(port) != prediction.checked_port()),
    };
    // A probe that is not HTTP gives no reason to think that the default path fails.
    let may_well_pass = probed.http().is_none() && !case.is_known_to_fail();
    let problem = Problem::new(cause, &probed.pod.object, probed.probe.line);
    Some(problem.severity(Severity::Warning).only_info_if(may_well_pass))
}

/// What the checked port speaks, as far as a probe on it shows. With none, HTTP is assumed.
pub fn probed_protocol(case: &Case<'_, '_>) -> Protocol {
    let probe = case.target.http_probe_on(case.prediction.checked_port());
    Protocol::over(probe.is_some_and(|(_, http)| http.is_tls))
}

/// The Service's port by which a check through the nodes reaches a port of the pod.
pub fn service_port_to<'a>(target: &Target<'a>, pod_port: u16) -> Option<&'a ServicePort> {
    target.service.ports.iter().find(|port| target.pod_port(port) == Some(pod_port))
}

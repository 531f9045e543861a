//! States what each checker, and a user, would ask a backend's pods.

use std::time::Duration;

use super::Facts;
use crate::k8s::Pod;
use crate::lb::{PodProbe, Prediction, ProbeUse, Use};
use crate::model::check::{Check, Origin, PATH_PLACEHOLDER, Timing};
use crate::model::probers::KUBE_PROBE;
use crate::model::protocol::Protocol;
use crate::model::requests::{ExtraHeader, Request, RequestPlan, is_harmless};

/// How the names of ports that speak HTTP start. Any other port may be a database's.
const HTTP_PORT_NAMES: [&str; 3] = ["http", "web", "health"];

/// A user's request has no checker's name, so that the app treats it as it would any other.
const USER_AGENT: &str = "Mozilla/5.0";

/// A user's request is awaited for this long, or as long as the check. A page may be slow and still
/// be served.
const TRAFFIC_TIMEOUT: Duration = Duration::from_secs(4);

impl<'a> Facts<'_, 'a> {
    /// `None` where asking would not show how the real check fares.
    pub fn request_plan(&self, pod: &Pod) -> Option<RequestPlan> {
        let prediction = self.prediction().filter(|prediction| prediction.can_be_asked)?;
        let live_check = self.live_request(pod);
        let mut check = self.predicted_request(pod).or(live_check.clone())?;
        if self.loses_host_by_update() {
            match &live_check {
                Some(live) => check.host.clone_from(&live.host),
                None if self.reported.passes() == Some(false) => check.host = None,
                None => {}
            }
        }
        let serving_port = pod.spec.port_number(&prediction.target.port.target)?;
        let (host_names, path) = self.routes();
        let prefix = path.trim_end_matches('/');
        Some(RequestPlan {
            probe: self.readiness_of(pod).and_then(probe_request),
            traffic: Some(self.user_request(prediction, serving_port, host_names.first(), &path)),
            live_check,
            other_ports: other_ports(pod, serving_port, check.port),
            unproven_ports: self.unproven_ports(pod, serving_port, check.port),
            host_names,
            prefix: (!prefix.is_empty()).then(|| prefix.to_owned()),
            may_be_stale: self.may_be_stale(),
            abilities: self.info.abilities,
            ..RequestPlan::new(check)
        })
    }

    /// What a check that exists would ask of a pod, once it has taken up the present settings.
    pub fn updated_check(&self, pod: &Pod) -> Option<Request> {
        let mut request = self.predicted_request(pod).filter(|it| it.target != PATH_PLACEHOLDER)?;
        if self.loses_host_by_update() {
            request.host = None;
        }
        Some(request)
    }

    /// Whether the check fails, and could still have the `/` that it had before there was a probe.
    pub fn may_be_stale(&self) -> bool {
        let Some(Prediction { check, .. }) = self.prediction() else { return false };
        self.info.probe_use == ProbeUse::CopiedOnce
            && check.origin == Origin::ReadinessProbe
            && check.path.as_ref().is_some_and(|path| path.as_str() != "/")
            && self.real_check_passes() == Some(false)
            && self.evidence.live_check.is_none()
            && self.seen_checks().next().is_none()
    }

    /// Only a new check copies the probe's Host, so an older one that settings have merely updated
    /// has none.
    fn loses_host_by_update(&self) -> bool {
        self.prediction()
            .is_some_and(|it| it.check.origin == Origin::Settings && it.is_probe_copied)
            && !self.info.abilities.host
    }

    fn predicted_request(&self, pod: &Pod) -> Option<Request> {
        let prediction = self.prediction()?;
        let check = &prediction.check;
        if !prediction.is_created || !prediction.can_be_judged || check.origin == Origin::Unknown {
            return None;
        }
        let port = if check.port.is_some() || prediction.through_port.is_some() {
            prediction.checked_port()?
        } else {
            pod.spec.port_number(&prediction.target.port.target)?
        };
        Some(self.request_of(check, port))
    }

    fn live_request(&self, pod: &Pod) -> Option<Request> {
        let live = &self.evidence.live_check.as_ref()?.fields;
        let prediction = self.prediction()?;
        let target = prediction.target;
        let through_nodes =
            |fixed| target.service.ports.iter().find(|port| port.node_port == Some(fixed));
        let port = match live.fixed_port() {
            None => pod.spec.port_number(&target.port.target)?,
            Some(fixed) => through_nodes(fixed)
                .map_or(Some(fixed), |port| pod.spec.port_number(&port.target))?,
        };
        // Google leaves out an interval or a timeout that has its default.
        let check = Check::new(live.protocol?, Timing::even(5), self.info.prober.success);
        Some(self.request_of(&check.with(live), port))
    }

    fn request_of(&self, check: &Check, port: u16) -> Request {
        Request {
            host: check.host.clone(),
            timeout: check.timing.timeout(),
            accepted: check.accepted_statuses.clone(),
            expected_text: check.response.clone(),
            listener_port: check.listener_port,
            text: check.request.clone(),
            proxy_header: check.proxy_header,
            ..Request::new(self.info.prober, check.protocol, port, &check.target())
        }
    }

    /// Any answer short of a server's error shows that users get through.
    fn user_request(
        &self,
        prediction: &Prediction<'_>,
        port: u16,
        host: Option<&String>,
        path: &str,
    ) -> Request {
        let protocol = prediction.traffic_protocol;
        if !protocol.has_paths() || !prediction.serves_pages {
            return Request::new(self.info.prober, Protocol::Tcp, port, "");
        }
        Request {
            host: host.cloned(),
            headers: vec![ExtraHeader::new("User-Agent", USER_AGENT)],
            timeout: TRAFFIC_TIMEOUT.max(prediction.check.timing.timeout()),
            accepted: vec![100..=499],
            ..Request::new(self.info.prober, protocol, port, path)
        }
    }

    /// The host names that lead here, and the shortest plain path that does.
    fn routes(&self) -> (Vec<String>, String) {
        let mut hosts: Vec<String> = Vec::new();
        let mut paths = Vec::new();
        for Use { frontend, reference } in &self.backend.uses {
            for host in frontend.hosts_of(reference).filter(|host| !host.contains('*')) {
                if !hosts.iter().any(|known| known == host) {
                    hosts.push(host.to_owned());
                }
            }
            let written = reference.paths.iter().map(|path| path.trim_end_matches('*'));
            paths.extend(written.chain(reference.paths.is_empty().then_some("/")));
        }
        let is_plain = |path: &&str| {
            path.starts_with('/')
                && !path.contains(['*', '(', '[', '?', '$', '{'])
                && is_harmless(path)
        };
        let path = paths.into_iter().filter(is_plain).min_by_key(|path| path.len());
        (hosts, path.unwrap_or("/").to_owned())
    }

    /// This pod's own version of the probe that matters to the backend.
    fn readiness_of<'p>(&self, pod: &'p Pod) -> Option<PodProbe<'p>> {
        let container = &self.prediction()?.readiness?.container.name;
        PodProbe::all_of(pod).find(|it| it.is_readiness() && it.container.name == *container)
    }

    /// The kubelet probes at the pod's own address, and so does the checker.
    fn unproven_ports(&self, pod: &Pod, serving: u16, checked: u16) -> Vec<u16> {
        let is_probed = |port| {
            let reaches = |probe: PodProbe<'_>| {
                probe.port() == Some(port)
                    && !probe.spec.is_rewritten
                    && probe.http().is_none_or(|http| http.host.is_empty())
            };
            pod.is_ready() == Some(true) && PodProbe::all_of(pod).any(reaches)
        };
        let is_checked = |port| {
            port == checked
                && (self.reported.passes() == Some(true) || self.seen_checks().next().is_some())
        };
        let mut ports = vec![serving, checked];
        ports.dedup();
        ports.retain(|&port| !is_probed(port) && !is_checked(port));
        ports
    }
}

fn other_ports(pod: &Pod, serving: u16, checked: u16) -> Vec<u16> {
    let speaks_http = |name: &str| HTTP_PORT_NAMES.iter().any(|start| name.starts_with(start));
    let named = pod.spec.ports().filter(|port| speaks_http(&port.name)).map(|port| port.number);
    let mut ports = Vec::new();
    for port in [serving].into_iter().chain(named) {
        if port != checked && !ports.contains(&port) {
            ports.push(port);
        }
    }
    ports
}

/// `None` for a probe that runs a command, or that asks another host than the pod.
fn probe_request(probe: PodProbe<'_>) -> Option<Request> {
    let spec = probe.spec;
    let (protocol, target) = match (probe.http(), spec.action) {
        (Some(http), _) if !http.host.is_empty() => return None,
        (Some(http), _) => {
            let target = http.target.strip_prefix('/').unwrap_or(&http.target);
            (Protocol::over(http.is_tls), format!("/{target}"))
        }
        (None, "grpc") => (Protocol::Grpc, spec.grpc_service.clone().unwrap_or_default()),
        (None, "tcpSocket") => (Protocol::Tcp, String::new()),
        (None, _) => return None,
    };
    let mut request = Request::new(&KUBE_PROBE, protocol, probe.port()?, &target);
    request.timeout = Duration::from_secs(spec.timeout_seconds.unsigned_abs());
    for header in probe.http().iter().flat_map(|http| &http.headers) {
        request.add_header(&header.name, &header.value);
    }
    Some(request)
}

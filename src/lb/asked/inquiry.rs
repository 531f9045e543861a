//! Chooses the pods to ask, and states what each checker would ask them.

use std::time::Duration;

use crate::k8s::Pod;
use crate::lb::{Case, ControllerInfo, Origin, Prediction, Probed, Subject};
use crate::model::probers::{KUBE_PROBE, Prober};
use crate::model::probing::{Inquiry, Question};
use crate::model::protocol::Protocol;
use crate::yaml::Node;

/// How the names of ports that speak HTTP start. Any other port may be a database's.
const HTTP_PORT_NAMES: [&str; 3] = ["http", "web", "health"];

impl Prediction<'_> {
    /// Whether the predicted Host may be missing from the real check. Only a new check copies the
    /// probe's Host, so an older one that the settings have merely updated has none.
    pub fn loses_host_by_update(&self, info: &ControllerInfo) -> bool {
        self.check.origin == Origin::Settings && self.is_probe_copied && !info.can_set_host
    }

    /// What the check asks of one of its pods.
    pub fn question(&self, prober: &'static Prober, pod: &Pod) -> Option<Question> {
        let check = &self.check;
        if !self.is_created || !self.can_be_judged || check.origin == Origin::Unknown {
            return None;
        }
        let port = if check.port.is_some() || self.through_port.is_some() {
            self.checked_port()?
        } else {
            pod.spec.port_number(&self.target.port.target)?
        };
        let target = match (&check.path, &check.query) {
            (Some(path), Some(query)) => format!("{path}?{query}"),
            (Some(path), None) => path.to_string(),
            (None, _) => check.grpc_service.clone().unwrap_or_default(),
        };
        Some(Question {
            host: check.host.clone(),
            timeout: seconds(check.timing.timeout_seconds),
            accepted: check.accepted_statuses.clone(),
            expected_text: check.response.clone(),
            ..Question::new(prober, check.protocol, port, &target)
        })
    }
}

impl<'a> Case<'_, 'a> {
    /// One for each pod that is to be asked.
    pub fn inquiries(&self) -> Vec<Inquiry> {
        if !self.model.can_be_asked() {
            return Vec::new();
        }
        self.pods_to_ask().into_iter().filter_map(|pod| self.inquiry(pod)).collect()
    }

    /// The newest pod and the oldest, so that both versions in a rollout are asked. A pod that is not
    /// ready may only be starting, so it is asked only if none is ready.
    fn pods_to_ask(&self) -> Vec<&'a Pod> {
        let has_address = |pod: &&Pod| !pod.status.addresses.is_empty();
        let mut pods: Vec<_> = self.target.endpoints().filter(has_address).collect();
        narrow(&mut pods, |pod| pod.is_ready() == Some(true));
        narrow(&mut pods, |pod| self.is_unhealthy_in_cloud(pod));
        match pods[..] {
            [oldest, .., newest] => vec![newest, oldest],
            _ => pods,
        }
    }

    fn is_unhealthy_in_cloud(&self, pod: &Pod) -> bool {
        let cloud = self.subject.observed.cloud.iter();
        let mut endpoints = cloud.flat_map(|cloud| cloud.service.endpoints.iter().flatten());
        endpoints.any(|endpoint| {
            endpoint.is_healthy == Some(false)
                && endpoint.address.is_some_and(|address| pod.status.addresses.contains(&address))
        })
    }

    fn inquiry(&self, pod: &'a Pod) -> Option<Inquiry> {
        let live_check = self.live_question(pod);
        let mut check = self.prediction.question(self.info.prober, pod).or(live_check.clone())?;
        if self.prediction.loses_host_by_update(self.info) {
            match &live_check {
                Some(live) => check.host.clone_from(&live.host),
                None if self.subject.real_check_passes() == Some(false) => check.host = None,
                None => {}
            }
        }
        Some(Inquiry {
            backend: super::key_of(&self.subject.backend.id),
            namespace: pod.object.name.namespace.clone(),
            pod: pod.object.name.name.clone(),
            is_ready: pod.is_ready() == Some(true),
            has_passed_gate: self.has_passed_gate(pod),
            probe: self.readiness_of(pod).and_then(probe_question),
            live_check,
            other_ports: self.other_ports(pod, check.port),
            host_names: self.host_names(),
            may_be_stale: self.may_be_stale(),
            can_set_host: self.info.can_set_host,
            can_use_grpc: self.info.can_check_grpc,
            ..Inquiry::new(*pod.status.addresses.first()?, check)
        })
    }

    /// GKE's gate names the backend service in which the pod became healthy. That may be another load
    /// balancer's, as in a move from Ingress to Gateway. Only a default check counts, since any other
    /// may have been edited after the gate opened.
    fn has_passed_gate(&self, pod: &Pod) -> bool {
        let Subject { backend, reported, .. } = self.subject;
        let Some(gate) = self.info.gate_of(pod) else { return false };
        let Some((_, rest)) = gate.message.split_once("attached to BackendService") else {
            return false;
        };
        let mut words = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        self.prediction.check.origin == Origin::Default
            && words.any(|name| backend.controller.names_check(backend, reported, name))
    }

    /// Whether the check fails, and could still have the `/` that it had before there was a probe.
    pub fn may_be_stale(&self) -> bool {
        let check = &self.prediction.check;
        check.origin == Origin::ReadinessProbe
            && check.path.as_ref().is_some_and(|path| path.as_str() != "/")
            && self.subject.real_check_passes() == Some(false)
            && self.subject.observed.live_check.is_none()
            && self.subject.seen_checks().next().is_none()
    }

    fn live_question(&self, pod: &Pod) -> Option<Question> {
        let live = self.subject.observed.cloud.as_ref()?.service.check.as_ref()?;
        let mut service_ports = self.target.service.ports.iter();
        let port = match live.fixed_port {
            None => pod.spec.port_number(&self.target.port.target)?,
            Some(fixed) => match service_ports.find(|port| port.node_port == Some(fixed)) {
                Some(through_nodes) => pod.spec.port_number(&through_nodes.target)?,
                None => fixed,
            },
        };
        Some(Question {
            host: live.host.clone(),
            timeout: live.timeout,
            expected_text: live.expected_text.clone(),
            ..Question::new(self.info.prober, live.protocol?, port, &live.target)
        })
    }

    /// This pod's own version of the probe that matters to the backend.
    fn readiness_of(&self, pod: &'a Pod) -> Option<Probed<'a>> {
        let container = &self.prediction.readiness?.container.name;
        Probed::all_of(pod).find(|it| it.is_readiness() && it.container.name == *container)
    }

    fn other_ports(&self, pod: &Pod, checked: u16) -> Vec<u16> {
        let speaks_http = |name: &str| HTTP_PORT_NAMES.iter().any(|start| name.starts_with(start));
        let named = pod.spec.ports().filter(|port| speaks_http(&port.name)).map(|port| port.number);
        let mut ports = Vec::new();
        for port in pod.spec.port_number(&self.target.port.target).into_iter().chain(named) {
            if port != checked && !ports.contains(&port) {
                ports.push(port);
            }
        }
        ports
    }

    fn host_names(&self) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for frontend in self.subject.backend.frontends() {
            let spec = &frontend.object.tree["spec"];
            let rules = spec["rules"].items().iter().filter(|rule| self.is_named_in(rule));
            let hosts = rules.map(|rule| &rule["host"]).chain(spec["hostnames"].items());
            for host in hosts.filter_map(Node::as_str) {
                if !host.contains('*') && !names.iter().any(|name| name == host) {
                    names.push(host.to_owned());
                }
            }
        }
        names
    }

    /// Whether a rule of an Ingress leads to this backend's Service.
    fn is_named_in(&self, rule: &Node) -> bool {
        let service = self.target.service.object.name.name.as_str();
        let mut paths = rule["http"]["paths"].items().iter();
        paths.any(|path| path["backend"]["service"]["name"].as_str() == Some(service))
    }
}

/// Keeps the pods that qualify, if any does.
fn narrow(pods: &mut Vec<&Pod>, qualifies: impl Fn(&Pod) -> bool) {
    if pods.iter().any(|pod| qualifies(pod)) {
        pods.retain(|pod| qualifies(pod));
    }
}

/// `None` for a probe that runs a command, or that asks another host than the pod.
fn probe_question(probed: Probed<'_>) -> Option<Question> {
    let probe = probed.probe;
    let (protocol, target) = match (probed.http(), probe.action) {
        (Some(http), _) if !http.host.is_empty() => return None,
        (Some(http), _) => {
            let target = http.target.strip_prefix('/').unwrap_or(&http.target);
            (Protocol::over(http.is_tls), format!("/{target}"))
        }
        (None, "grpc") => (Protocol::Grpc, probe.grpc_service.clone().unwrap_or_default()),
        (None, "tcpSocket") => (Protocol::Tcp, String::new()),
        (None, _) => return None,
    };
    let mut question = Question::new(&KUBE_PROBE, protocol, probed.port()?, &target);
    question.timeout = seconds(probe.timeout_seconds);
    for header in probed.http().iter().flat_map(|http| &http.headers) {
        question.add_header(&header.name, &header.value);
    }
    Some(question)
}

fn seconds(seconds: i64) -> Duration {
    Duration::from_secs(seconds.unsigned_abs())
}

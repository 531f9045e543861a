//! What goes wrong with the check of a load balancer that passes connections on, whoever builds it.

use super::keys::{PATH, PORT, PROTOCOL, TRAFFIC_PORT};
use super::registration::Registration;
use super::target_group::TargetGroup;
use crate::clouds::common::{path_with_tcp, probed_protocol};

use crate::findings::{protocol_mismatch, wrong_check_port};
use crate::lb::{
    BackendModel, Facts, Finding, Fix, Prediction, Spot, TargetMode, TimeoutChange, Timeouts,
};
use crate::model::check::{CheckFields, PortChoice};
use crate::model::protocol::Protocol;
use crate::model::stages::Severity;

/// A port of a Service whose annotations set the check of all of its ports.
#[derive(Debug)]
pub struct AnnotatedPort<'a> {
    pub prediction: Prediction<'a>,
    pub group: TargetGroup<'a>,
    pub registration: Registration<'a>,
    /// What turns the PROXY protocol on, which checks then speak too.
    pub proxy_protocol_at: Option<Spot>,
    /// The unhealthy threshold that it has by default.
    pub threshold: i64,
}

impl<'a> AnnotatedPort<'a> {
    fn path_with_tcp(&self) -> Option<Finding> {
        let (annotations, prediction) = (&self.group.annotations, &self.prediction);
        if prediction.check.protocol.has_paths() || !prediction.checks_pods {
            return None;
        }
        let path = annotations.get(PATH)?;
        // One protocol covers every port, and the others may not speak HTTP.
        let has_one_check =
            prediction.target.service.ports.len() == 1 || prediction.check.port.is_some();
        Some(if annotations.get(PROTOCOL).is_some() || !has_one_check {
            path_with_tcp(&path, Severity::Info, path.remove())
        } else {
            let correction = annotations.set(PROTOCOL, probed_protocol(prediction));
            path_with_tcp(&path, Severity::Warning, correction)
        })
    }
}

impl<'a> BackendModel<'a> for AnnotatedPort<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.prediction
    }

    fn validate(&self, facts: &Facts<'_, 'a>) -> Vec<Finding> {
        let mut findings = self.group.annotations.findings.clone();
        findings.extend(self.registration.findings(facts));
        if self.prediction.can_be_judged {
            findings.extend(self.path_with_tcp());
            findings.extend(mistakes(facts, self.proxy_protocol_at.as_ref()));
        }
        findings
    }

    fn use_pod_targets(&self) -> Fix {
        self.group.use_ip_targets()
    }

    fn set_check(&self, change: &CheckFields) -> Fix {
        let change = with_paths(change, &self.prediction);
        let fix = self.group.set_check(&change);

        // One path covers every port, so all of them must be checked on the port that has it.
        let target = self.prediction.target;
        let follows_each_port = self.prediction.check.port.is_none() && change.port.is_none();
        if change.path.is_none() || !follows_each_port || target.service.ports.len() == 1 {
            return fix;
        }
        let value = match self.group.mode {
            TargetMode::Nodes if self.group.keys.is_of_cloud_provider => {
                target.port.node_port.map(|port| port.to_string())
            }
            TargetMode::Nodes => Some(target.port.name.clone()),
            _ => target.serving_port().map(|port| port.to_string()),
        };
        match value {
            Some(value) => fix.and(self.group.annotations.set(PORT, value)),
            None => fix.caution(format!(
                "That path is then asked on every port. If they do not all answer it, replace \
                 {TRAFFIC_PORT} in {PORT} by the number of the one that does."
            )),
        }
    }

    fn timeouts(&self) -> Timeouts {
        self.group.timeouts(self.threshold)
    }

    fn set_timeout(&self, change: TimeoutChange) -> Fix {
        self.group.set_timeout(change)
    }

    fn admit_checkers(&self) -> Fix {
        self.registration.admit_checkers(&self.prediction)
    }
}

/// A path counts only in a check that sends a request.
pub fn with_paths(change: &CheckFields, prediction: &Prediction<'_>) -> CheckFields {
    let mut change = change.clone();
    if change.path.is_some() && !prediction.check.protocol.has_paths() {
        change.protocol.get_or_insert(Protocol::over(prediction.check.protocol.is_tls()));
    }
    change
}

/// Where the check cannot work with the port that it asks.
pub fn mistakes(facts: &Facts<'_, '_>, proxy_protocol_at: Option<&Spot>) -> Vec<Finding> {
    if facts.is_known_to_pass() {
        return Vec::new();
    }
    let of_proxy_protocol = proxy_protocol_at.and_then(|at| proxy_header_is_refused(facts, at));
    [of_proxy_protocol, port_is_only_udp(facts), port_is_plain(facts)]
        .into_iter()
        .flatten()
        .collect()
}

/// The kubelet sends no PROXY header, so a port that it probes is unlikely to take one.
fn proxy_header_is_refused(facts: &Facts<'_, '_>, at: &Spot) -> Option<Finding> {
    let prediction = facts.prediction().filter(|it| it.check.protocol.has_paths())?;
    let is_other_probed_port = !prediction.checks_serving_port()
        && prediction.target.http_probe_on(prediction.checked_port()).is_some();
    let (severity, why) = match prediction.checks_pods {
        false => (Severity::Critical, "kube-proxy, which they ask, cannot read it"),
        true if is_other_probed_port => {
            (Severity::Warning, "the port that they ask is not the one that is set up for it")
        }
        true => return None,
    };
    let message =
        format!("with the PROXY protocol on, checks start with its header too, and {why}");
    let change =
        CheckFields { port: Some(PortChoice::Serving), ..CheckFields::of_protocol(Protocol::Tcp) };
    let fix = Fix::saying("Check the serving port over TCP.").and(facts.model?.set_check(&change));
    let finding = protocol_mismatch::RULE.finding(at.clone(), message).reason("proxy-protocol");
    Some(finding.severity(severity).fix(fix))
}

/// AWS has no check over UDP, so it connects over TCP to the port of the same number.
fn port_is_only_udp(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.check_at_pods()?;
    let (target, own) = (prediction.target, prediction.target.port);
    if own.is_tcp || prediction.check.port.is_some() || prediction.through_port.is_some() {
        return None;
    }
    let mut tcp_ports = target.service.ports.iter().filter(|port| port.is_tcp);
    let takes_tcp = if prediction.mode == TargetMode::Nodes {
        tcp_ports.any(|port| port.node_port.is_some() && port.node_port == own.node_port)
    } else {
        let number = target.serving_port();
        let mut declared = target.pods.iter().flat_map(|pod| pod.spec.ports());
        tcp_ports.any(|port| target.pod_port(port) == number)
            || declared.any(|port| port.is_tcp && Some(port.number) == number)
            || target.probes().any(|probe| probe.port() == number)
    };
    if takes_tcp {
        return None;
    }
    let message = format!(
        "port {} is for UDP, and AWS checks it over TCP, where nothing is known to listen",
        own.number
    );
    let fix = match prediction.readiness.and_then(|probe| probe.port()) {
        Some(port) if Some(port) != target.serving_port() => facts.set_check(
            format!("Check port {port}, which the readiness probe asks."),
            CheckFields { port: Some(PortChoice::Fixed(port)), ..CheckFields::default() },
        ),
        _ => Fix::saying("Give the app a TCP port for its health, and aim the check at that."),
    };
    let finding = wrong_check_port::RULE.finding(target.at_port(), message).reason("udp");
    Some(finding.severity(Severity::Warning).fix(fix))
}

/// A check that shakes hands in TLS, on a port that a probe shows to have none.
fn port_is_plain(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.check_at_pods().filter(|it| it.check.protocol == Protocol::Ssl)?;
    let port = prediction.checked_port()?;
    let (probe, _) = prediction.target.http_probe_on(Some(port)).filter(|(_, it)| !it.is_tls)?;
    let message = format!(
        "the load balancer checks port {port} with a TLS handshake, but the {} shows that the \
         port speaks plain HTTP",
        probe.spec.name()
    );
    let fix = Fix::saying(
        "Make the backend's protocol the one that the port speaks, or else set the check's own.",
    );
    Some(protocol_mismatch::RULE.finding(prediction.spot(|at| &at.protocol), message).fix(fix))
}

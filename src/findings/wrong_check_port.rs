use std::collections::BTreeSet;

use super::shared::seen;
use super::shared::seen::SeenFailure;
use super::{protocol_mismatch, status_mismatch, wrong_target_port};
use crate::lb::network::has_istio;
use crate::lb::{Basis, Facts, Finding, Fix, NODE_PORTS, Prediction, Rule, Target, TargetMode};
use crate::model::check::{CheckFields, Origin, PortChoice};
use crate::model::protocol::Protocol;
use crate::model::stages::{Severity, Stage};
use crate::model::symptom::{NotListening, Sign};
use crate::yaml::Port;

pub static RULE: Rule = Rule {
    code: "wrong-check-port",
    stage: Stage::HealthCheck,
    severity: Severity::Critical,
    summary: "the check is aimed at a port that cannot answer",
    explanation: "The check's port is the pod's or a nodePort, and never the Service's own. With \
        the `reason` `target-port` the Service points at a port that the pods do not declare. \
        With `other-port` the check has the probe's path and not its port.",
    fix: "Set a port only for a separate health port. On GKE, leave `port` out. On AWS, set \
        `healthcheck-port` to `traffic-port`. On Azure, remove the probe's port annotation.",
    conditions: &[
        is_refused,
        unknown_target_port,
        unlikely_target_port,
        cannot_answer,
        path_of_other_port,
    ],
    on_pod: None,
};

/// Where Istio's injected proxy answers for health.
const ISTIO_STATUS_PORTS: [u16; 2] = [15020, 15021];

/// The check has a port of its own, and asking shows that nothing listens there.
fn is_refused(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.prediction().filter(|prediction| !prediction.checks_serving_port())?;
    let seen = SeenFailure::of(facts)
        .filter(|seen| seen.symptom.sign == Sign::CannotConnect(NotListening::Refused))?;
    let asked = seen.asked?;
    if facts.conflict.is_some()
        || asked.solved_check().is_none()
        || facts.pods_that_pass(true).next().is_some()
    {
        return None;
    }
    let message = format!(
        "{} checks port {}, and nothing listens there in {}",
        facts.info.cloud,
        asked.plan.check.port,
        seen::failing_pods(facts).0
    );
    Some(
        RULE.finding(prediction.spot(|at| &at.port), message)
            .basis(Basis::Seen)
            .follows([&wrong_target_port::RULE])
            .fix(seen.fix(facts)),
    )
}

fn unknown_target_port(facts: &Facts<'_, '_>) -> Option<Finding> {
    let target = facts.target()?;
    let pod = target.pods.iter().rfind(|pod| !pod.is_gone())?;
    let Port::Name(name) = &target.port.target else { return None };
    if target.endpoints().next().is_some() {
        return None;
    }
    let probed = facts.prediction()?.readiness.and_then(|probe| probe.port());
    let fix = match (&Vec::from_iter(pod.spec.ports())[..], probed) {
        ([only], _) => retarget(target, only.number),
        ([], Some(probed)) => retarget(target, probed),
        _ => Fix::saying(format!(
            "Give the name {name} to the container's port that serves the app."
        )),
    };
    let message = format!(
        "the Service's targetPort is {name}, and {} has no port of that name. So the Service has \
         no endpoints",
        pod.owner
    );
    Some(RULE.finding(target.at_port(), message).reason("target-port").stage(Stage::Pods).fix(fix))
}

fn unlikely_target_port(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.prediction()?;
    let (target, meant, owner) =
        (prediction.target, prediction.likely_target_port()?, &prediction.readiness?.pod.owner);
    let port = target.serving_port()?;
    if facts.is_known_to_pass()
        || facts.transcripts().any(|asked| asked.is_open(port) == Some(true))
    {
        return None;
    }
    let message = format!(
        "the Service's targetPort is {port}, but {owner} declares and probes only port \
            {meant}. Likely nothing listens on {port}"
    );
    let fix = retarget(target, meant).caution(format!(
        "If the app does listen on {port}, list that under the container's `ports` instead."
    ));
    let finding = RULE.finding(target.at_port(), message).reason("target-port").stage(Stage::Pods);
    Some(finding.severity(Severity::Warning).follows([&wrong_target_port::RULE]).fix(fix))
}

fn retarget(target: &Target<'_>, port: u16) -> Fix {
    Fix::saying(format!("Set the Service's targetPort to {port}."))
        .and(target.set_port_field("targetPort", port))
}

/// The check is fixed to a port that the objects show to be wrong.
fn cannot_answer(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.check_at_pods()?;
    let (port, settings) = (prediction.check.port?, prediction.settings.as_ref()?);
    let in_mode = |mode: &TargetMode| match mode {
        TargetMode::Nodes => at_nodes(facts, prediction, port),
        TargetMode::Pods | TargetMode::Unknown => at_pods(facts, prediction.target, port),
    };
    let faults = Vec::from_iter(prediction.possible_modes().iter().map(in_mode));
    let (severity, why) = faults.iter().flatten().min_by_key(|(severity, _)| *severity)?;
    let (mut severity, mut message) =
        (*severity, format!("the check is aimed at port {port}, {why}"));
    if faults.iter().any(Option::is_none) {
        severity = if facts.is_down() { Severity::Warning } else { Severity::Info };
        message += &format!(
            ". Whether the Service gets a {} cannot be seen in its manifest",
            facts.info.pod_group
        );
    }
    let answers = facts.is_known_to_pass()
        || facts.transcripts().any(|asked| asked.is_open(port) == Some(true));
    if answers && severity < Severity::Critical {
        return None;
    }
    let finding = RULE.finding(settings.at.port.clone(), message).severity(severity);
    Some(finding.fix(move_check(facts, prediction, port)))
}

fn move_check(facts: &Facts<'_, '_>, prediction: &Prediction<'_>, wrong_port: u16) -> Fix {
    let target = prediction.target;
    let probe = prediction.readiness.filter(|probe| probe.path() == prediction.check.path);
    // A number that the Service knows was meant for the wrong side of it.
    let through = target
        .service
        .ports
        .iter()
        .find(|port| port.number == wrong_port || port.node_port == Some(wrong_port));
    let meant = Some(wrong_port)
        .filter(|port| listening_ports(target).contains(port))
        .or(probe.and_then(|probe| probe.port()))
        .or(through.and_then(|port| target.pod_port(port)));
    let choice = meant.map_or(PortChoice::Serving, |port| facts.port_choice(port));
    let lead = match choice {
        PortChoice::Serving => "Let the check follow the serving port.".to_owned(),
        PortChoice::Fixed(port) => format!("Check port {port}."),
    };
    facts.set_check(lead, CheckFields { port: Some(choice), ..CheckFields::default() })
}

/// Every port that something says the pods listen on.
fn listening_ports(target: &Target<'_>) -> BTreeSet<u16> {
    let mut ports = BTreeSet::from_iter(target.probes().filter_map(|probe| probe.port()));
    ports.extend(target.service.ports.iter().filter_map(|port| target.pod_port(port)));
    for pod in &target.pods {
        ports.extend(pod.spec.ports().map(|port| port.number));
        if has_istio(target.store, pod) {
            ports.extend(ISTIO_STATUS_PORTS);
        }
    }
    ports
}

fn at_pods(facts: &Facts<'_, '_>, target: &Target<'_>, port: u16) -> Option<(Severity, String)> {
    if listening_ports(target).contains(&port) {
        return None;
    }
    let ports = &target.service.ports;
    let has_pods = !target.pods.is_empty();
    // Istio may be injected by a label on a namespace that is not in the input.
    let may_be_istios = ISTIO_STATUS_PORTS.contains(&port) && !target.store.is_from_cluster;
    // A target port that cannot be resolved may well have the number of the Service's port.
    let (severity, what) = if ports
        .iter()
        .any(|other| other.number == port && target.pod_port(other).is_some())
    {
        (if has_pods { Severity::Critical } else { Severity::Warning }, "the Service's own port")
    } else if ports.iter().any(|other| other.node_port == Some(port)) {
        (Severity::Critical, "a nodePort")
    } else if has_pods && !may_be_istios {
        (Severity::Warning, "which no container declares or probes")
    } else {
        return None;
    };
    Some((
        severity,
        format!(
            "{what}. With a {} it must be a port that the pod listens on",
            facts.info.pod_group
        ),
    ))
}

fn at_nodes(
    facts: &Facts<'_, '_>,
    prediction: &Prediction<'_>,
    port: u16,
) -> Option<(Severity, String)> {
    let target = prediction.target;
    let is_on_host = target.pods.iter().any(|pod| {
        pod.spec.uses_host_network || pod.spec.ports().any(|it| it.host_port == Some(port))
    });
    let may_be_assigned = NODE_PORTS.contains(&port)
        && target.service.ports.iter().any(|port| port.node_port.is_none());
    if is_on_host || may_be_assigned || facts.topology.has_node_port(port) {
        return None;
    }
    let severity = if NODE_PORTS.contains(&port) { Severity::Warning } else { Severity::Critical };
    Some((
        severity,
        format!(
            "which is no nodePort. Without a {} the check goes to the nodes",
            facts.info.pod_group
        ),
    ))
}

/// Both ports may well answer, but seldom with a path that only one of them is probed on.
fn path_of_other_port(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.check_at_pods().filter(|it| it.check.origin == Origin::Settings)?;
    let (probe, path, port) =
        (prediction.readiness?, prediction.check.path.as_ref()?, prediction.checked_port()?);
    let on_port = || {
        prediction
            .target
            .probes()
            .filter(|other| other.port() == Some(port) && other.http().is_some())
    };
    if probe.path().as_ref() != Some(path) || on_port().any(|other| other.is_readiness()) {
        return None;
    }
    // Behind a layer-4 balancer that is the documented set-up of proxies such as ingress-nginx.
    let is_usual = path.as_str() == "/"
        || prediction.traffic_protocol == Protocol::Tcp
        || on_port().any(|other| other.path().as_ref() == Some(path));
    let severity = match facts.app_passes() {
        Some(false) => Severity::Critical,
        None if !is_usual => Severity::Warning,
        _ => Severity::Info,
    };
    let message = format!(
        "the check asks port {port} for {path}, and the readiness probe asks port {} for it",
        probe.port()?
    );
    let finding = RULE
        .finding(prediction.settings.as_ref()?.at.port.clone(), message)
        .reason("other-port")
        .severity(severity);
    let finding = finding.follows([&wrong_target_port::RULE]).fix(facts.point_at(probe));
    Some(if facts.searched().is_some() {
        finding.says_why([
            &status_mismatch::RULE,
            &protocol_mismatch::RULE,
            &wrong_target_port::RULE,
        ])
    } else {
        finding
    })
}

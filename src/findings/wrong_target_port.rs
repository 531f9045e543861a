use super::shared::seen;
use super::shared_selector;
use crate::lb::{Basis, Facts, Finding, Fix, Rule, is_management_port};
use crate::model::phrases::share_of_pods;
use crate::model::requests::{Transcript, Variation};
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "wrong-target-port",
    stage: Stage::Pods,
    severity: Severity::Critical,
    summary: "nothing listens on the Service's targetPort",
    explanation: "Users' requests go there, so moving the check to a port that answers would only \
        hide the outage. From files, a likely case is `wrong-check-port`.",
    fix: "Set `targetPort` to the port on which the app serves.",
    conditions: &[is_closed],
    on_pod: None,
};

fn is_closed(facts: &Facts<'_, '_>) -> Option<Finding> {
    let (prediction, target) = (facts.prediction()?, facts.target()?);
    let serving_port = |asked: &Transcript| asked.plan.traffic.as_ref().map(|request| request.port);
    // A closed port keeps a pod from being Ready, so with none Ready the others count.
    let has_ready_pod = facts.counted_pods().next().is_some();
    let pods = facts.pods.iter().filter(|pod| pod.counts() || (!has_ready_pod && facts.is_down()));
    let tried = pods
        .filter_map(|pod| pod.transcript)
        .filter_map(|asked| Some((asked, serving_port(asked)?)));
    let tried = Vec::from_iter(tried.filter(|(asked, port)| asked.is_open(*port).is_some()));
    let closed = Vec::from_iter(tried.iter().filter(|(asked, port)| asked.is_closed(*port)));
    let &&(asked, port) = closed.iter().min_by_key(|(asked, _)| !asked.is_searched)?;
    // Where the check asks the same port, the pods that refuse it beside others are `pods-failing`.
    if closed.len() < tried.len() && prediction.checks_serving_port() {
        return None;
    }

    let pods = share_of_pods(closed.len(), tried.len());
    let message =
        format!("the Service sends requests to port {port}, and nothing listens there in {pods}");
    let ports = asked.exchanges.iter().map(|exchange| exchange.attempt.request.port);
    let open = ports.filter(|&other| asked.is_open(other) == Some(true));
    // The settings expect the serving port to answer their path, so the port that does is the one
    // that is meant.
    let has_set_path = prediction.checks_serving_port() && prediction.is_path_set();
    let takes_check =
        |other| asked.passes(&asked.plan.check.with(&[Variation::Port(other)])) == Some(true);
    let may_serve =
        |other| !is_for_management(facts, other) || (has_set_path && takes_check(other));
    let answering = open.min_by_key(|&other| !may_serve(other));
    let fix = match answering {
        Some(other) if !may_serve(other) => Fix::saying(format!(
            "Make the app listen on 0.0.0.0:{port}. Port {other} does answer, but is named as one \
             for administration: set the Service's targetPort to it only if it serves users too."
        )),
        Some(other) if closed.len() == tried.len() => Fix::saying(format!(
            "Port {other} does answer, so set the Service's targetPort to that."
        ))
        .and(target.set_port_field("targetPort", other))
        .caution(format!(
            "If the app is meant to serve on {port}, make it listen there instead: this opens all \
             that {other} serves to users."
        )),
        _ => seen::look_at_pod(
            facts,
            &asked.pod.name,
            &format!(
                "make the app listen on 0.0.0.0:{port}, or set the Service's targetPort to \
                the port on which it serves. This shows its ports and its events:"
            ),
        ),
    };
    Some(
        RULE.finding(target.at_port(), message)
            .basis(Basis::Seen)
            .follows([&shared_selector::RULE])
            .fix(fix),
    )
}

/// Sending users to a port for metrics or administration would expose it, and serve them nothing.
fn is_for_management(facts: &Facts<'_, '_>, port: u16) -> bool {
    let mut declared = facts.backend.pods().iter().flat_map(|pod| pod.spec.ports());
    declared.any(|declared| declared.number == port && is_management_port(&declared.name))
}

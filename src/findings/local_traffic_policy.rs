use crate::lb::{Facts, Finding, Fix, Prediction, Rule, Target, TargetMode};
use crate::model::check::CheckFields;
use crate::model::protocol::Protocol;
use crate::model::stages::{Severity, Stage};
use crate::yaml::Change;

pub static RULE: Rule = Rule {
    code: "local-traffic-policy",
    stage: Stage::Network,
    severity: Severity::Warning,
    summary: "with externalTrafficPolicy Local, nodes that run no pod drop what reaches them",
    explanation: "Traffic flows through the other nodes, but the backend looks unhealthy, and \
        requests fail whenever a pod moves. For a LoadBalancer Service that is `by-design`, \
        unless it checks over TCP, which passes even on such a node.",
    fix: "Behind an Ingress, set `externalTrafficPolicy: Cluster`, or make the pods the targets. \
        X-Forwarded-For has the client's address either way. For an NLB, check over HTTP.",
    conditions: &[empty_nodes_fail, empty_nodes_pass, empty_nodes_are_left_out],
    on_pod: None,
};

fn empty_nodes_fail(facts: &Facts<'_, '_>) -> Option<Finding> {
    let (model, info) = (facts.model?, facts.info);
    let Prediction { target, mode, traffic_protocol, .. } = *model.prediction();
    let service = target.service;
    let is_through_nodes = mode != TargetMode::Pods && service.has_node_ports();
    if !service.has_local_traffic_policy
        || !is_through_nodes
        || traffic_protocol == Protocol::Tcp
        || is_on_every_node(target)
    {
        return None;
    }
    let mut message = format!(
        "with externalTrafficPolicy Local and no {}, every node that runs no ready pod fails the \
         check",
        info.pod_group
    );
    if mode == TargetMode::Unknown {
        message += &format!(", unless {} gives the Service one by itself", info.builder);
    }
    let fix = if service.is_load_balancer() {
        model.use_pod_targets().say("The Service's own load balancer keeps its policy.")
    } else {
        Fix::saying("Let every node forward. The client's address is still in X-Forwarded-For.")
            .edit(&service.object, Change::set(&["spec", "externalTrafficPolicy"], "Cluster"))
    };
    Some(RULE.finding(target.at_spec("externalTrafficPolicy"), message).fix(fix))
}

fn empty_nodes_pass(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.prediction().filter(|it| it.can_be_judged && !it.checks_pods)?;
    if prediction.check.protocol != Protocol::Tcp
        || !prediction.target.service.has_local_traffic_policy
    {
        return None;
    }
    let message = "with externalTrafficPolicy Local the check asks kube-proxy, and over TCP it \
        passes even on a node that has no pod. Connections to such a node are dropped";
    let fix = facts.set_check(
        "Check over HTTP, so that kube-proxy's answer counts.",
        CheckFields::of_protocol(Protocol::Http),
    );
    Some(RULE.finding(prediction.settings.as_ref()?.at.protocol.clone(), message).fix(fix))
}

fn empty_nodes_are_left_out(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.prediction().filter(|it| it.can_be_judged && !it.checks_pods)?;
    let Prediction { target, check, .. } = prediction;
    let asks_for_pods = check.port == target.service.health_check_node_port();
    if !target.service.has_local_traffic_policy || !asks_for_pods || is_on_every_node(target) {
        return None;
    }
    let message = "with externalTrafficPolicy Local, each node that runs no ready pod is unhealthy \
                   by design, and gets no traffic";
    let finding =
        RULE.finding(target.at_spec("externalTrafficPolicy"), message).reason("by-design");
    Some(finding.severity(Severity::Info).fix(Fix::saying("Act only if every node is unhealthy.")))
}

fn is_on_every_node(target: &Target<'_>) -> bool {
    target.pods.iter().any(|pod| pod.owner.kind == "DaemonSet")
}

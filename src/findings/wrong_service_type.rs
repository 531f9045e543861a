use crate::lb::{Facts, Finding, Fix, NodePortNeed, Prediction, Rule};
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "wrong-service-type",
    stage: Stage::Config,
    severity: Severity::Critical,
    summary: "the load balancer cannot reach this type of Service",
    explanation: "Going through the nodes takes a nodePort, which ClusterIP and \
        `allocateLoadBalancerNodePorts: false` withhold. ExternalName is never a backend. GKE \
        mostly turns NEGs on by itself, so in its manifests ClusterIP is only `info`.",
    fix: "Set `type: NodePort`, or make the pods the targets. That is `cloud.google.com/neg: \
        '{\"ingress\":true}'` on a VPC-native GKE cluster, and the target type `ip` on AWS.",
    conditions: &[is_external_name, lacks_node_port],
    on_pod: None,
};

fn is_external_name(facts: &Facts<'_, '_>) -> Option<Finding> {
    let target = facts.target().filter(|target| target.service.r#type == "ExternalName")?;
    let finding = RULE.finding(
        target.at_spec("type"),
        "an ExternalName Service has no endpoints, so it cannot be a backend",
    );
    Some(finding.fix(Fix::saying("Send the traffic to a Service that selects pods.")))
}

fn lacks_node_port(facts: &Facts<'_, '_>) -> Option<Finding> {
    let model = facts.model?;
    let Prediction { target, node_port_need, .. } = model.prediction();
    let NodePortNeed { severity, note } = (*node_port_need)?;
    let (key, why) = if target.service.withholds_node_port(target.port) {
        ("allocateLoadBalancerNodePorts", "allocateLoadBalancerNodePorts is false")
    } else if target.service.has_node_ports() {
        return None;
    } else {
        ("type", "the Service is of type ClusterIP")
    };
    let mut message =
        format!("without a {} the load balancer needs a nodePort, and {why}", facts.info.pod_group);
    message.extend(note.map(|note| format!(". {note}")));
    let finding = RULE.finding(target.at_spec(key), message).severity(severity).stops(facts.info);
    Some(finding.fix(model.use_pod_targets()))
}

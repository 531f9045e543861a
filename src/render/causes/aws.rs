//! The words for what the AWS Load Balancer Controller does.

use super::Words;
use crate::k8s::Object;
use crate::lb::aws::{Advice, Cause};
use crate::model::findings::Step;
use crate::model::phrases::{count_of, statuses};

pub fn words(cause: &Cause, object: &Object) -> Words {
    match cause {
        Cause::NoClass { is_sure } => {
            let unless =
                if *is_sure { "" } else { ", unless the cluster's default class is an ALB's" };
            Words::of(format!(
                "{object} has an ALB's annotations and no class, so it gets no ALB{unless}"
            ))
            .then("Name the controller's class in `ingressClassName`.")
        }
        Cause::MissingClass { name } => Words::of(format!(
            "{object} names the IngressClass {name}, which does not exist, so it gets no ALB"
        ))
        .then("Name the controller's class in `ingressClassName`."),
        Cause::NoNodePort { is_sure, is_withheld } => {
            let error = if *is_withheld {
                ", since allocateLoadBalancerNodePorts is false. So the controller stops"
            } else {
                ". So the controller stops with \"TargetGroup port is empty\""
            };
            let unless = if *is_sure {
                ""
            } else {
                ". That does not hold if its IngressClass, which was not seen, is EKS Auto TargetMode's \
                 or sets the type"
            };
            Words::of(format!(
                "the target type is instance, which needs a nodePort, and {object} has \
                 none{error}{unless}"
            ))
        }
        Cause::NamedTargetPort { name } => Words::of(format!(
            "healthcheck-port names the Service's port {name}, whose targetPort is a name too. So \
             the controller stops with \"cannot use named healthCheckPort\""
        ))
        .then("Give the pod's port as a number, or as traffic-port."),
        Cause::TimeoutTooLong { timing, may_be_equal } => {
            let rule = if *may_be_equal { "may not exceed" } else { "must be shorter than" };
            Words::of(format!(
                "the check's timeout of {} s {rule} its interval of {} s, so AWS refuses it",
                timing.timeout_seconds, timing.interval_seconds
            ))
            .then("Set the interval and the timeout together.")
        }
        Cause::GrpcCode { gets, accepted } => {
            let method =
                if *gets == 0 { "the health service" } else { "a method that no server has" };
            Words::of(format!(
                "the gRPC check calls {method}, which gives the code {gets}, and only {} passes",
                statuses(accepted)
            ))
            .then(format!("Accept the code {gets}."))
        }
        Cause::GrpcOverHttp1 => Words::of(
            "the readiness probe shows that the serving port speaks gRPC, and the ALB speaks \
             HTTP/1.1 to it",
        )
        .then(
            "Unless the port serves both, make the target group a gRPC one. That needs an HTTPS \
             listener.",
        ),
        Cause::TcpWithLocalPolicy => Words::of(
            "with externalTrafficPolicy Local the check asks kube-proxy, and over TCP it passes \
             even on a node that has no pod. Connections to such a node are dropped",
        )
        .then("Check over HTTP, so that kube-proxy's answer counts."),
        Cause::ProxyProtocolOnCheck => Words::of(
            "with the PROXY protocol on, checks start with its header too, and the port that they \
             ask is not the one that is set up for it",
        )
        .then("Unless that port accepts the header, check the serving port over TCP."),
        Cause::GateClosed { pods, reason, message } => Words::of(format!(
            "AWS's readiness gate holds back {}, and has no timeout, so the rollout waits. It \
             says {reason}: {message}",
            count_of(*pods as u64, "pod")
        )),
    }
}

pub fn advice(advice: &Advice) -> Vec<Step> {
    let sentence = match advice {
        Advice::UseIpTargets => {
            "Make the pods themselves the targets, with the target type ip. That needs pod \
             addresses from the VPC, as on EKS by default."
                .to_owned()
        }
        Advice::AddServicePort(port) => format!(
            "The class makes nodes the targets, so first give the Service a named port with the \
             targetPort {port}."
        ),
        Advice::PassTheCheck => "The gate opens by itself once the check passes.".to_owned(),
        Advice::OpenSecurityGroups => {
            "The security groups of the nodes or pods must admit the load balancer to the checked \
             port."
                .to_owned()
        }
    };
    vec![Step::Say(sentence)]
}

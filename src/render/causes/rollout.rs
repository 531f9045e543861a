//! The words for what goes wrong as pods come and go.

use super::Words;
use crate::k8s::Object;
use crate::lb::ControllerInfo;
use crate::lb::rollout::{Advice, Cause};
use crate::model::findings::Step;

pub fn words(cause: &Cause, _object: &Object, _info: &ControllerInfo) -> Words {
    const RESULT: &str = "while the load balancer still sends to them";
    Words::of(match cause {
        Cause::NoDelay { owner } => {
            format!("{owner} has no preStop delay, so in a rollout its pods can stop {RESULT}")
        }
        Cause::GracePeriodTooShort { owner, delay_seconds, grace_seconds } => format!(
            "the preStop hook of {owner} waits {delay_seconds} s, but its grace period is \
             {grace_seconds} s. So its pods can be killed {RESULT}"
        ),
        Cause::HookFailed { owner } => format!(
            "the preStop hook of {owner} has failed, as it does in an image with no shell or no \
             `sleep`. So its pods stop {RESULT}"
        ),
        Cause::NegWithoutHealthCheck { pod } => format!(
            "GKE made the pod {pod} Ready with the reason LoadBalancerNegWithoutHealthCheck: its \
             NEG was in no backend service that has a health check. So Ready does not show that a \
             load balancer sends it traffic"
        ),
    })
}

pub fn advice(advice: &Advice) -> Vec<Step> {
    let sentence = match advice {
        Advice::Sleep { seconds, grace_seconds } => format!(
            "Let the kubelet wait {seconds} s before it stops the container, within a grace period \
             of {grace_seconds} s. This preStop hook needs no shell, and Kubernetes 1.30 or later."
        ),
        Advice::ExtendGracePeriod { grace_seconds } => format!(
            "Raise terminationGracePeriodSeconds to {grace_seconds}, which covers the wait and the \
             app's own shutdown."
        ),
        Advice::AttachNeg => "If the load balancer is older than the pod, add the NEG of every \
                              zone to a backend service that has a health check. `probelens check \
                              --cloud` shows whether one has it now."
            .to_owned(),
    };
    vec![Step::Say(sentence)]
}

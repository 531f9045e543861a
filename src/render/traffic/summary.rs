//! The verdict in one sentence.

use crate::model::probers::Role;
use crate::verdict::{Assessment, Caveat, UnknownReason};

pub fn summary(pod: &Assessment) -> String {
    if pod.is_replaced() {
        return "a rollout has replaced this pod".to_owned();
    }
    if pod.caveats.contains(&Caveat::RefusesOwnAddress) {
        return "cannot tell: the app refuses its own address as Host, so checks may be failing"
            .to_owned();
    }
    if let Some(reason) = pod.reason {
        return format!("cannot tell: {}", why_unknown(reason));
    }
    if let Some(worst) = pod.findings.first() {
        return worst.describe().headline;
    }
    let row = pod.checks.iter().find(|row| row.current && row.prober.role == Role::LoadBalancer);
    let check = row.map_or("the load balancer's check", |row| row.prober.title);
    if pod.caveats.iter().any(|caveat| matches!(caveat, Caveat::Ignored(_))) {
        return format!("{check} passes, and the findings on this pod are accepted");
    }
    match &pod.readiness_paths[..] {
        [path] => format!("the checkers agree: {check} passes on {path}"),
        _ => format!("the checkers agree: {check} passes on a path that the kubelet probes"),
    }
}

pub fn why_unknown(reason: UnknownReason) -> &'static str {
    match reason {
        UnknownReason::SourceStalled => "the evidence cannot be read just now",
        UnknownReason::NoChecks => "no health check was seen",
        UnknownReason::NoUserAgent => {
            "the log has no user agents, and too little else to tell the checkers by"
        }
        UnknownReason::Stale => "health checks were seen, but none lately",
        UnknownReason::NoLoadBalancer => "only the kubelet's probes were seen",
        UnknownReason::NoReadinessPath => "the check does not fail, but no readiness path is known",
        UnknownReason::NoStatus => "the paths agree, but the log shows no answer to the check",
        UnknownReason::TcpOnly => "the load balancer only opens a TCP connection",
        UnknownReason::Starting => "the pod is less than 2 minutes old",
        UnknownReason::Terminating => "the pod is terminating",
        UnknownReason::Unready => "the check passes, but readiness does not",
        UnknownReason::Ignored => "the check fails, and its findings are ignored",
        UnknownReason::MixedPods => {
            "the log seems to hold several pods, and one of them fails the check"
        }
        UnknownReason::TlsUnread => "checks may be arriving inside TLS",
        UnknownReason::PacketsLost => {
            "packets were lost or skipped, and checks may have been among them"
        }
        UnknownReason::OlderConnection => {
            "checks may be arriving on a connection that is older than the capture"
        }
        UnknownReason::RecentFailure => {
            "the check has failed, but too briefly to call it an outage"
        }
        UnknownReason::OverLimit => "more paths are checked than probelens can follow",
    }
}

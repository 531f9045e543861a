//! The verdict in one sentence.

use super::readiness_paths;
use crate::model::probers::GOOGLE_HC;
use crate::verdict::judge::Situation;
use crate::verdict::judgement::{Judgement, UnknownReason};

pub fn summary(judgement: &Judgement<'_>, situation: &Situation<'_>) -> String {
    if let Some(doubt) = judgement.doubt {
        return format!("cannot tell: {}", why_not(doubt));
    }
    if let Some(worst) = judgement.faults.first() {
        return worst.headline();
    }
    let check = situation.lb.first().map_or(GOOGLE_HC.title, |check| check.prober.title);
    if !judgement.ignored.is_empty() {
        return format!("{check} passes, and the findings on this pod are accepted");
    }
    match situation.readiness_paths.len() {
        1 => format!("the checkers agree: {check} passes on {}", readiness_paths(situation, "")),
        _ => format!("the checkers agree: {check} passes on a path that the kubelet probes"),
    }
}

fn why_not(doubt: UnknownReason) -> &'static str {
    match doubt {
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
        UnknownReason::TlsUnread => "checks may be passing the proxy inside TLS",
    }
}

//! Says what was assumed, and what to try next.

use super::{joined, path_or_port};
use crate::model::observation::Evidence;
use crate::model::text::duration;
use crate::verdict::{Assessment, Caveat, UnknownReason, Verdict};

const LOOK_DIRECTLY: &str = "`probelens probe URL` asks the app directly, and `probelens check` \
                             predicts the check from your manifests.";

/// Whole sentences.
pub fn notes(pod: &Assessment) -> Vec<String> {
    let mut notes = pod.notes.clone();
    notes.extend(pod.caveats.iter().filter_map(|caveat| note(caveat, pod)));
    if pod.verdict == Verdict::Agree {
        notes.push(
            "This says nothing of checks that never arrive. If the backend is still UNHEALTHY, \
             run `probelens check`."
                .into(),
        );
    }
    notes
}

fn note(caveat: &Caveat, pod: &Assessment) -> Option<String> {
    Some(match caveat {
        Caveat::Given(text) => text.clone(),
        Caveat::CheckMoved { from, to, clears_after } => format!(
            "The check seems to have moved to {}, where it passes. If so, the findings on {} clear \
             by themselves after {} without it.",
            path_or_port(to.as_ref()),
            path_or_port(from.as_ref()),
            duration(*clears_after),
        ),
        Caveat::Lacks(reason) => return next_step(*reason, pod),
        Caveat::TooSoonForSilence(watched) => format!(
            "A check is expected, but {} of probes is too little to call it silent.",
            duration(*watched)
        ),
        Caveat::ProbesStopped => {
            "The kubelet's probes have stopped, as they do when a pod terminates.".into()
        }
        Caveat::AnsweredEarlier => format!(
            "It was answered earlier. The app may hang, or be too busy for its lines to be paired. \
             {LOOK_DIRECTLY}"
        ),
        Caveat::ProbeTimesOut => {
            "The app answers too slowly for the kubelet, whose timeoutSeconds is 1 by default."
                .into()
        }
        Caveat::Inferred { prober, path, evidence } => {
            let how = match evidence {
                Evidence::UserAgent => return None,
                Evidence::Address => "by its address range and its rhythm",
                Evidence::ReadinessPath => "by the readiness path and its rhythm",
                Evidence::Rhythm => "by its rhythm alone",
            };
            let path = path_or_port(path.as_ref());
            format!("{} on {path} was recognised {how}, with no user agent.", prober.label)
        }
        Caveat::PathsAssumed => format!(
            "The readiness path is assumed to be {}, since liveness and startup probes look the \
             same. Name it with --readiness-path.",
            joined(&pod.readiness_paths, " or ")
        ),
        Caveat::Ignored(kind) => format!("{} holds, and is ignored.", kind.code),
        Caveat::ProbeFails { path, outcome } => format!(
            "The kubelet gets {outcome} from {}. If that is the readiness probe, this pod is \
             unready and still passes the check.",
            path_or_port(path.as_ref())
        ),
        Caveat::TimesGoBackwards => {
            "The log's times go backwards. If it joins several pods, pass each alone.".into()
        }
    })
}

fn next_step(reason: UnknownReason, pod: &Assessment) -> Option<String> {
    let source = pod.source;
    let log_agents = source.user_agent_hint.unwrap_or("Add the user agent to the log's format.");
    let name_path = if pod.paths_are_assumed { "Giving --readiness-path can help. " } else { "" };
    Some(match reason {
        UnknownReason::NoUserAgent => format!("{log_agents} {name_path}{LOOK_DIRECTLY}"),
        UnknownReason::NoChecks if !source.has_log => {
            "No check has passed through the proxy. It refuses them until the app listens. If the \
             app is up, point the Service's targetPort and the probes at the proxy's port."
                .into()
        }
        UnknownReason::NoChecks if source.has_requests_with_agent => format!(
            "Requests are logged, but none from a checker. The server may leave health checks out \
             of its log. {LOOK_DIRECTLY}"
        ),
        UnknownReason::NoChecks => format!(
            "No request was recognised. Turn the access log on, or see what is understood with \
             `probelens parse --all`. {LOOK_DIRECTLY}"
        ),
        UnknownReason::TlsUnread => {
            "Give the proxy the app's certificate, with --proxy-tls-cert.".into()
        }
        UnknownReason::MixedPods => {
            "Pass each pod's log alone, or use `kubectl logs --prefix`.".into()
        }
        UnknownReason::Stale => {
            format!("The app may have stopped, or stopped logging. {LOOK_DIRECTLY}")
        }
        UnknownReason::NoLoadBalancer if source.has_requests_without_agent => {
            format!("Without user agents, a check can go unrecognised. {name_path}{log_agents}")
        }
        UnknownReason::NoReadinessPath if pod.paths_are_assumed => {
            "No kubelet probe was seen: it may be an exec or TCP probe, or use another port. Name \
             its path with --readiness-path."
                .into()
        }
        UnknownReason::NoReadinessPath => {
            "The pod has no HTTP readiness probe to compare with.".into()
        }
        UnknownReason::NoStatus => format!("Add the status to the log's format. {LOOK_DIRECTLY}"),
        UnknownReason::TcpOnly => {
            "A TCP check passes whenever the port is open, ready or not.".into()
        }
        UnknownReason::Unready => {
            "That is normal while a pod drains, and a finding after 2 minutes.".into()
        }
        UnknownReason::NoLoadBalancer
        | UnknownReason::SourceStalled
        | UnknownReason::Starting
        | UnknownReason::Terminating
        | UnknownReason::Ignored => return None,
    })
}

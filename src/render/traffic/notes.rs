//! Says what was assumed, and what to try next.

use super::{check_command, path_or_port};
use crate::model::observation::Recognition;
use crate::model::phrases::duration;
use crate::model::phrases::joined;
use crate::model::probers::AWS_ELB;
use crate::verdict::{Assessment, Caveat, UnknownReason, Verdict};

/// Whole sentences.
pub fn notes(pod: &Assessment) -> Vec<String> {
    let mut notes: Vec<_> = pod.caveats.iter().filter_map(|caveat| note(caveat, pod)).collect();
    if pod.verdict == Verdict::Agree {
        notes.push(
            "This says nothing of checks that never arrive. If the backend is still UNHEALTHY, \
             run `probelens check`."
                .into(),
        );
        if pod.checks.iter().any(|row| *row.prober == AWS_ELB) {
            notes.push(
                "AWS can still call a target unhealthy if its success codes leave this status \
                 out, if the answer comes after its timeout, or if a security group stops the \
                 checks of another zone or target group. `aws elbv2 describe-target-health` gives \
                 its reason."
                    .into(),
            );
        }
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
             {}",
            look_directly(pod)
        ),
        Caveat::ProbeTimesOut => {
            "The app answers too slowly for the kubelet, whose timeoutSeconds is 1 by default."
                .into()
        }
        Caveat::Inferred { prober, path, evidence } => {
            let how = match evidence {
                Recognition::UserAgent | Recognition::Guess => return None,
                Recognition::Address => "by its address range and its rhythm",
                Recognition::ReadinessPath => "by the readiness path and its rhythm",
                Recognition::Rhythm => "by its rhythm alone",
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
        Caveat::ProbeRedirected { from, to, outcome } => format!(
            "The kubelet follows the redirect from {} to {}, and gets {outcome} there.",
            path_or_port(from.as_ref()),
            path_or_port(to.as_ref())
        ),
        Caveat::ScatteredFailures { failures, checks } => format!(
            "{failures} of {checks} checks failed, up to the latest failure. If this log merges \
             several pods, one of them may fail every check: `kubectl logs --prefix` shows which."
        ),
        Caveat::RefusesOwnAddress => format!(
            "Load balancers and the kubelet send the pod's address as the Host header. Add it, from \
             `status.podIP`, to the app's allowed hosts (ALLOWED_HOSTS in Django), or answer the \
             health path before that list is checked. {}",
            look_directly(pod)
        ),
        Caveat::TooFewProbes(path) => format!(
            "The check asks for {path}, and the kubelet was seen only on {}. This log is too short \
             or too thin to show every probe: pass a whole minute of it, or name the path with \
             --readiness-path.",
            joined(&pod.readiness_paths, " and ")
        ),
        Caveat::Guessed { path, outcome } => format!(
            "Something asks for {} as steadily as a load balancer, and gets {outcome}. It could as \
             well be open browser tabs.",
            path_or_port(path.as_ref())
        ),
        Caveat::RuleAssumed(prober) if prober.follows_redirects => format!(
            "{} follows redirects, and the answer at the end of this one was not seen.",
            prober.label
        ),
        Caveat::RuleAssumed(prober) => format!(
            "Traffic does not show which statuses {} is set to accept, and this one may be among \
             them. If it is, say so with --prober {}={}:200-399.",
            prober.label, prober.name, prober.agent
        ),
        Caveat::MayBeRollout => "It has answered 503 for under 2 minutes while other pods pass, \
                                 as a pod does when it starts or drains. `kubectl get pods` \
                                 shows whether it does."
            .into(),
        Caveat::Replaced => return None,
        Caveat::SiblingsGoOn => "Other pods' checks go on. Unless this pod has been deleted, it \
                                 may hang: see `kubectl get pods`."
            .into(),
        Caveat::TimesGoBackwards => {
            "The log's times go backwards. If it joins several pods, pass each alone.".into()
        }
    })
}

/// The commands that show the checks without any log.
fn look_directly(pod: &Assessment) -> String {
    let check = check_command(&pod.name, pod.workload.as_deref());
    if pod.source.has_capture {
        return format!("`{check}` asks the pod directly.");
    }
    format!(
        "`{check}` asks the pod directly. `probelens capture`, run in the pod with `kubectl debug`, \
         sees the real checks without any log."
    )
}

fn next_step(reason: UnknownReason, pod: &Assessment) -> Option<String> {
    let source = pod.source;
    let look_directly = look_directly(pod);
    let log_agents = source.user_agent_hint.unwrap_or("Add the user agent to the log's format.");
    let name_path = if pod.paths_are_assumed { "Giving --readiness-path can help. " } else { "" };
    Some(match reason {
        UnknownReason::NoChecks | UnknownReason::Stale | UnknownReason::NoUserAgent
            if source.has_capture =>
        {
            format!(
                "No checker has reached the pod lately. Checks can be 5 minutes apart, or be \
                 stopped by a firewall. {look_directly}"
            )
        }
        UnknownReason::NoUserAgent => format!("{log_agents} {name_path}{look_directly}"),
        UnknownReason::NoChecks if !source.has_log => {
            "No check has passed through the proxy. It refuses them until the app listens. If the \
             app is up, point the Service's targetPort and the probes at the proxy's port."
                .into()
        }
        UnknownReason::NoChecks if source.has_requests_with_agent => format!(
            "Requests are logged, but none from a checker. The server may leave health checks out \
             of its log. {look_directly}"
        ),
        UnknownReason::NoChecks => format!(
            "No request was recognised. Turn the access log on, or see what is understood with \
             `probelens parse --explain`. {look_directly}"
        ),
        UnknownReason::TlsUnread if source.has_capture => format!(
            "A capture cannot read TLS. The app's own log can, and so can the proxy if it has the \
             app's certificate. {look_directly}"
        ),
        UnknownReason::PacketsLost => {
            "Capture again in the pod, with whole packets and more CPU.".into()
        }
        UnknownReason::OlderConnection => {
            format!("A connection can be read only from its start. {look_directly}")
        }
        UnknownReason::RecentFailure => {
            "A load balancer acts only on failures in a row. Look again in a minute.".into()
        }
        UnknownReason::OverLimit => "Some paths were not judged. Pass each container's log alone, \
                                     and see whether someone forges a checker's user agent."
            .into(),
        UnknownReason::TlsUnread => {
            "Give the proxy the app's certificate, with --proxy-tls-cert.".into()
        }
        UnknownReason::MixedPods => {
            "Pass each pod's log alone, or use `kubectl logs --prefix`.".into()
        }
        UnknownReason::Stale => {
            format!("The app may have stopped, or stopped logging. {look_directly}")
        }
        UnknownReason::NoLoadBalancer if source.has_requests_without_agent => {
            format!(
                "Without user agents, a check can go unrecognised. {name_path}{log_agents} \
                 {look_directly}"
            )
        }
        UnknownReason::NoReadinessPath if pod.paths_are_assumed => {
            "No kubelet probe was seen: it may be an exec or TCP probe, or use another port. Name \
             its path with --readiness-path."
                .into()
        }
        UnknownReason::NoReadinessPath => {
            "The pod has no HTTP readiness probe to compare with.".into()
        }
        UnknownReason::NoStatus => format!("Add the status to the log's format. {look_directly}"),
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

//! What each reason for an `unknown` verdict means.

use super::RunbookEntry;
use crate::render::traffic::why_unknown;
use crate::verdict::UnknownReason;

const ASK_OR_CAPTURE: &str = "`probelens check` asks the pods directly. `probelens capture`, run \
in the pod with `kubectl debug`, sees the real checks without any log.";

pub fn page(reason: UnknownReason) -> RunbookEntry {
    let (explanation, fix) = match reason {
        UnknownReason::NoChecks => (
            "Most apps log no requests, or leave health checks out of their log. \
             `probelens parse --explain` shows what was made of each request.",
            ASK_OR_CAPTURE,
        ),
        UnknownReason::NoUserAgent => (
            "Users arrive from the load balancer's addresses too, and a few open browser tabs can \
             poll as steadily as its checkers. probelens reports nothing on such a guess.",
            "Add the user agent to the log's format: the report says how for your server. Or see \
             the real checks with `probelens capture`.",
        ),
        UnknownReason::NoLoadBalancer => (
            "That is right for a pod behind no load balancer. It is also how a pod looks while it \
             drains, and before a missing check has been missing for long enough.",
            "If a load balancer should check this pod, pass `--expect-lb`, and run `probelens \
             check`.",
        ),
        UnknownReason::NoReadinessPath => (
            "There is nothing to compare the check's path with. The pod may have no HTTP \
             readiness probe, or the log may be too short or too thin to show every probe.",
            "Name the path with `--readiness-path`, or pass a whole minute of the log. \
             `kubectl logs -l` gives only ten lines of each pod unless it has `--tail=-1`.",
        ),
        UnknownReason::NoStatus => (
            "The log's format has no status, or the app has stopped answering, or its lines \
             overlap so that no answer can be paired with its request.",
            "Add the status to the log's format, or see the answers with `probelens capture`.",
        ),
        UnknownReason::TcpOnly => (
            "A TCP check passes whenever the port is open, whether the pod is ready or not.",
            "Nothing, if that is what you want. Otherwise give the check the readiness path.",
        ),
        UnknownReason::Stale => (
            "The pod may have been deleted, or it may hang, or it may have stopped logging.",
            "See whether it still runs, with `kubectl get pods`. If it does, `probelens check` \
             asks it directly.",
        ),
        UnknownReason::SourceStalled => (
            "A source is failing or far behind, so a missing check means nothing.",
            "probelens's own log and `/status` name the place and the cause.",
        ),
        UnknownReason::Starting | UnknownReason::Terminating => (
            "A pod fails its checks in every rollout, so only `path-mismatch` is reported \
             meanwhile.",
            "Wait for the rollout to end. `kubectl rollout status` follows it.",
        ),
        UnknownReason::Unready => (
            "That is normal while a pod drains. After 2 minutes it is `unready-but-lb-healthy`.",
            "If the pod is not draining, `kubectl describe pod` says why it is not ready.",
        ),
        UnknownReason::RecentFailure => (
            "A load balancer acts only when one of its checkers fails twice in a row. In a log of \
             several pods, one that answers 503 for under 2 minutes may also be starting or \
             draining.",
            "Look again in a minute. A failure that lasts becomes a finding.",
        ),
        UnknownReason::Ignored => (
            "`--ignore` or the pod's annotation accepts the finding. A check that fails is still \
             never called agreement.",
            "Stop ignoring the finding to see it, with its fix.",
        ),
        UnknownReason::MixedPods => (
            "The log goes through the same minutes twice, once with a failing check. \
             `kubectl logs -l` prints one pod after another, and does not name them.",
            "Pass each pod's log alone, or use `kubectl logs --prefix`.",
        ),
        UnknownReason::OverLimit => (
            "probelens follows 24 paths for each checker of a pod. More than that keep coming, so \
             some were not judged.",
            "Pass each container's log alone, and see whether someone forges a checker's user \
             agent.",
        ),
        UnknownReason::TlsUnread => (
            "A capture cannot read TLS, and the proxy can only with the app's certificate.",
            "Read the app's log instead, or give the proxy the certificate with \
             `--proxy-tls-cert`.",
        ),
        UnknownReason::PacketsLost => (
            "Some packets were lost or could not be read, so a check that seems missing may have come.",
            "Capture again in the pod, with whole packets and more CPU.",
        ),
        UnknownReason::OlderConnection => (
            "A connection can be read only from its start, and some checkers keep theirs open.",
            "Read the app's log instead, or let `probelens check` ask the pod directly.",
        ),
    };
    RunbookEntry {
        label: "unknown",
        name: reason.into(),
        summary: why_unknown(reason),
        explanation,
        fix,
    }
}

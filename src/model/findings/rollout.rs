//! Findings about pods that come and go.

use super::{Kind, Severity};

pub static ALL: &[&Kind] = &[&NO_DRAIN_DELAY, &NO_HEALTH_CHECK];

pub static NO_DRAIN_DELAY: Kind = Kind {
    code: "no-drain-delay",
    severity: Severity::Info,
    summary: "pods stop while the load balancer still sends to them",
    explanation: "A load balancer that talks straight to pods learns only after a while that one is stopping. If \
the app exits on SIGTERM, the requests of that time fail with 502 or 504, in every rollout and scale-down. The \
`reason` `grace-period` means that the pod is killed before its preStop delay is over, and `hook-failed` that the \
hook's command could not run, as in an image with no shell.

It is a warning where the hook has failed, or where the backend fails while a pod is stopping. An app that keeps \
serving after SIGTERM needs no hook: accept the finding for it.",
    remedy: "Let the kubelet wait before it sends SIGTERM. This needs no shell in the image, and Kubernetes 1.30 or \
later. The grace period must cover the wait and the app's own shutdown.

    terminationGracePeriodSeconds: 90
    containers:
    - lifecycle: {preStop: {sleep: {seconds: 60}}}",
};

pub static NO_HEALTH_CHECK: Kind = Kind {
    code: "no-health-check",
    severity: Severity::Warning,
    summary: "GKE made a pod Ready because nothing checks its NEG",
    explanation: "The event `LoadBalancerNegWithoutHealthCheck` says that the pod's NEG belonged to no backend \
service with a health check. The readiness gate then opens at once, so Ready says nothing of the load balancer, \
and a rollout does not wait for it.

That is normal for the first pods of a new load balancer. So it is a warning only for a recent event behind a \
standalone NEG, and it is left out once a check is seen.",
    remedy: "Add the NEG of every zone to a backend service that has a health check. Behind an Ingress or a Gateway, \
GKE does that: if the event comes back with new pods, look for an error in `kubectl describe`.",
};

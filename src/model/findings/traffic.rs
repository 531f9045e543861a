//! Findings that come from watching traffic. `check` also predicts the path and protocol ones.

use super::{Kind, Severity};

pub static ALL: &[&Kind] = &[
    &STATUS_MISMATCH,
    &PATH_MISMATCH,
    &PROTOCOL_MISMATCH,
    &LB_FAILING,
    &SLOW_CHECK,
    &NOT_LISTENING,
    &LB_SILENT,
    &LB_FLAPPING,
    &UNREADY_BUT_LB_HEALTHY,
];

pub static STATUS_MISMATCH: Kind = Kind {
    code: "status-mismatch",
    severity: Severity::Critical,
    summary: "the load balancer's check fails while the readiness probe passes",
    explanation: "Kubernetes calls the pod Ready, and the load balancer sends it no traffic. \
With every pod in this state, an external GKE Ingress answers 502.

The two grade differently. The kubelet accepts 200 to 399 and follows redirects on the same host. \
Google accepts exactly 200. So the same 204 or 302 passes one and fails the other.

On AWS an ALB accepts 200 and an NLB 200 to 399. A log cannot tell them apart, so from a log alone a \
status between those is only a warning. When every target fails, AWS sends traffic to all of them. \
Azure Load Balancer accepts only 200, and then leaves new connections unanswered.",
    remedy: "If the two ask for different paths, point the check at the readiness path: see `path-mismatch`.

If they ask for the same path, no BackendConfig for that path can help. Make it answer 200 with no \
login and no redirect, or give the check another path that does. Google's check cannot send extra \
headers, and its Host header is an IP address unless a HealthCheckPolicy or a copied probe sets it.",
};

pub static PATH_MISMATCH: Kind = Kind {
    code: "path-mismatch",
    severity: Severity::Warning,
    summary: "the load balancer checks a path that the readiness probe does not",
    explanation: "GKE Ingress checks `/` unless a BackendConfig says otherwise, or it could copy the \
readiness probe when it created the check. It never reads the probe again. GKE Gateway never reads it at all.

Even while both pass, the load balancer does not see what readiness sees, and putting `/` behind a \
login or a redirect will take the site down.",
    remedy: "Set the path in a BackendConfig, which updates the existing check. Editing the probe does not.

    apiVersion: cloud.google.com/v1
    kind: BackendConfig
    metadata:
      name: NAME
    spec:
      healthCheck:
        requestPath: /READINESS-PATH

Then annotate the Service, not the Ingress:

    kubectl annotate service SERVICE 'cloud.google.com/backend-config={\"default\":\"NAME\"}'

Behind a Gateway, set `requestPath` in a HealthCheckPolicy instead.

On AWS, set `alb.ingress.kubernetes.io/healthcheck-path` for an ALB, or \
`service.beta.kubernetes.io/aws-load-balancer-healthcheck-path` for an NLB. On Azure, set \
`service.beta.kubernetes.io/azure-load-balancer-health-probe-request-path` on a LoadBalancer Service, or \
`appgw.ingress.kubernetes.io/health-probe-path` on an Application Gateway's Ingress.

`probelens check` prints the right one, with the real names.",
};

pub static PROTOCOL_MISMATCH: Kind = Kind {
    code: "protocol-mismatch",
    severity: Severity::Critical,
    summary: "the load balancer speaks plain HTTP to a TLS port, or the reverse",
    explanation: "GKE talks plain HTTP to a backend unless the Service's `cloud.google.com/app-protocols` \
annotation says otherwise. That annotation is keyed by the port's name, so an entry for a port number is ignored.

In traffic, it takes three protocol errors from a load balancer's range, or errors with a checker's \
rhythm where the source is not known. From manifests it is a warning where it is only likely: plain \
HTTP aimed at port 443 or 8443, or at a port named `https`.",
    remedy: "Name the Service port, and give that name the protocol that the app speaks: HTTP, HTTPS or HTTP2.

    kubectl annotate service SERVICE --overwrite 'cloud.google.com/app-protocols={\"PORT-NAME\":\"HTTPS\"}'

HTTP2 always uses TLS, and the app must offer `h2` in ALPN. A BackendConfig's `healthCheck.type` \
overrides the protocol of the check alone, so make sure that it agrees.",
};

pub static LB_FAILING: Kind = Kind {
    code: "lb-failing",
    severity: Severity::Critical,
    summary: "the load balancer's check fails, and readiness fails too or cannot be seen",
    explanation: "The pod gets no traffic from the load balancer. If its readiness probe fails too, the \
checkers agree and the app is at fault. If no probe can be seen, there may be none for GKE to copy, \
so it checks `/`.",
    remedy:
        "If `check` shows that the pods pass, wait ten minutes after a fix. Otherwise run it with `--cloud`, \
which reads the live check and the firewall.

On a 5xx status or no answer, look at the app: `kubectl logs` and `kubectl describe pod`.

On a 3xx or 4xx status the check most likely asks for the wrong path. Choose one that answers 200 \
without a login, and set it as `path-mismatch` shows.",
};

pub static SLOW_CHECK: Kind = Kind {
    code: "slow-check",
    severity: Severity::Critical,
    summary: "the app answers the load balancer's check after its timeout",
    explanation: "The app's log shows a good status, but the checker had left by then and counted a \
failure. It holds when the answer took longer than the timeout, or the app logged the request as aborted.

The timeout is the backend's own where probelens can read its settings. Otherwise it is the checker's \
default, such as 15 s for Google. A GKE check that was copied from a readiness probe has that probe's \
`timeoutSeconds`, which is 1 by default.",
    remedy: "Check a cheap path that does not wait for a database or another service, and look for CPU \
throttling. If the answer has to be slow, raise the check's timeout and its interval together: the \
timeout may not exceed the interval.",
};

pub static NOT_LISTENING: Kind = Kind {
    code: "not-listening",
    severity: Severity::Critical,
    summary: "nothing answers at the pod's address and the checked port",
    explanation: "The check never gets as far as a request, so no access log shows it. The `reason` says \
how it fails.

With `localhost-only` the app listens on 127.0.0.1 or ::1, where a port-forward reaches it and a load \
balancer does not. With `refused` nothing listens on that port. With `dropped` the attempt to connect \
gets no answer at all.",
    remedy: "For `localhost-only`, make the app listen on 0.0.0.0 or on `::`.

For `refused`, see that the app is running, and that the Service's targetPort and the check's port are \
the port that it listens on.

For `dropped`, look for a NetworkPolicy or a packet filter, and for an app that has stopped accepting connections.",
};

pub static LB_SILENT: Kind = Kind {
    code: "lb-silent",
    severity: Severity::Critical,
    summary: "the kubelet's probes arrive, and the load balancer's checks do not",
    explanation:
        "A check is expected because of `--expect-lb`, because it came before, or because the \
pod is a Ready backend of a load balancer. Where none is expected this is only `info`. It is never \
reported while the log itself has stalled, nor for the two minutes that a pod may take to drain. \
It also holds when one of two checks stops.

The usual causes are a missing firewall rule, a NetworkPolicy, a check aimed at another port, or a \
protocol error that never reaches the access log.",
    remedy: "On GKE, let Google's checkers reach the pod's port, or the nodePort if the Service has no NEG:

    gcloud compute firewall-rules create allow-health-checks --network=NETWORK \\
      --source-ranges=35.191.0.0/16,130.211.0.0/22 --allow=tcp:PORT

On AWS, see that the targets' security group admits the load balancer. On Azure, see that the network \
security group admits 168.63.129.16, or the Application Gateway's subnet.

`probelens check` finds a NetworkPolicy or a wrong port, and `probelens probe` a protocol error.",
};

pub static LB_FLAPPING: Kind = Kind {
    code: "lb-flapping",
    severity: Severity::Warning,
    summary: "the load balancer's check keeps changing between pass and fail",
    explanation: "There were three outages in five minutes, or four in thirty. A slow check gets \
longer. An outage is one checker failing again within two checks, so lone failures do not count, and \
nor does one outage with ragged edges. The pod drops in and out of rotation, and users see errors now and then.

It also holds when some of the checkers always fail while the others pass.",
    remedy: "Check a cheap path that does not wait for a database or another service, and look for \
restarts and CPU throttling. If the answers are only slow, raise the check's timeout and its interval \
together: the timeout may not exceed the interval. If only some checkers fail, look for a list of \
allowed addresses, or for a second load balancer that checks another port.",
};

pub static UNREADY_BUT_LB_HEALTHY: Kind = Kind {
    code: "unready-but-lb-healthy",
    severity: Severity::Warning,
    summary: "readiness has failed for over 2 minutes while the load balancer's check passes",
    explanation: "A network endpoint group holds unready pods too, and only the load balancer's own check \
takes one out of rotation. While that check passes, users can be sent to a pod that says it cannot serve them.",
    remedy: "Point the check at the readiness path, as `path-mismatch` shows, so that both fail together. \
Then find out why the pod is not ready: `kubectl describe pod`.",
};

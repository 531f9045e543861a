//! The kinds of finding that come from asking the pods and the cloud.

use crate::model::findings::{Kind, Severity};

pub static PROBE_ONLY_HEADER: Kind = Kind {
    code: "probe-only-header",
    severity: Severity::Warning,
    summary: "the readiness probe sends a header that the load balancer's check cannot",
    explanation: "A probe can send any header, and often sends `Host` to satisfy a list of allowed hosts, or \
`X-Forwarded-Proto` to avoid a redirect to HTTPS. A load balancer's check sends neither, unless it has a setting \
for `Host`. So the pod is Ready while the same path fails the check.

It is critical where asking the pod has shown that the header decides the answer.",
    remedy: "Let the health path answer without the header. In Django, add the pod's address to `ALLOWED_HOSTS`, \
and the path to `SECURE_REDIRECT_EXEMPT`. A container can get its own address like this:

    env:
      - name: POD_IP
        valueFrom: {fieldRef: {fieldPath: status.podIP}}

Behind a GKE Gateway, a HealthCheckPolicy can set `host` instead. `probelens check` says which header matters.",
};

pub static FIREWALL_BLOCKS: Kind = Kind {
    code: "firewall-blocks",
    severity: Severity::Critical,
    summary: "the effective firewall does not admit Google's health checkers",
    explanation: "Google's checks come from 35.191.0.0/16, and a VPC denies whatever no rule allows. GKE makes \
the rule itself, but cannot in a Shared VPC without rights in the host project. A deny rule or a firewall policy \
can also come before it.

Only `probelens check --cloud` reports this. Where a rule that could decide cannot be judged, the finding is \
`info`, with the reason `unknown`.",
    remedy: "Add a rule that admits the checkers to the checked port, ahead of any rule that denies them. \
`probelens check --cloud` prints the command with your project, network, tags and port. In a Shared VPC, \
someone with rights in the host project must run it.",
};

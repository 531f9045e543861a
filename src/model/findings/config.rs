//! Findings that come from configuration.

use super::{Kind, Severity};

pub static ALL: &[&Kind] = &[
    &PROBE_NOT_ADOPTED,
    &PROBE_ONLY_HEADER,
    &NO_READINESS_PROBE,
    &GATEWAY_DEFAULT_CHECK,
    &STALE_CHECK,
    &TIMEOUT_EXCEEDS_INTERVAL,
    &WRONG_CHECK_PORT,
    &INVALID_HEALTH_CHECK,
    &INVALID_ANNOTATION,
    &WRONG_SERVICE_TYPE,
    &IGNORED_INGRESS,
    &INVALID_INGRESS,
    &MISSING_BACKEND_CONFIG,
    &MISSING_FRONTEND_CONFIG,
    &MISSING_SERVICE,
    &NO_PODS,
    &NETWORK_POLICY_BLOCKS,
    &LOCAL_TRAFFIC_POLICY,
    &SHARED_SELECTOR,
];

pub static PROBE_NOT_ADOPTED: Kind = Kind {
    code: "probe-not-adopted",
    severity: Severity::Warning,
    summary: "the controller will not copy the readiness probe, so it checks /",
    explanation: "GKE Ingress copies a readiness probe only if it meets every one of these conditions, and \
raises no event when it does not. The finding's `reason` names the one that fails.

It is an httpGet probe (`not-http`). It sets no `host` (`has-host`), and no header but one named Host \
(`has-headers`). It asks the Service's targetPort (`other-port`), and its own container lists that port \
(`port-undeclared`). Its scheme fits the port's app-protocols entry (`scheme`). It is on a regular \
container (`native-sidecar`). Istio has not moved it to port 15020 (`mesh-rewrite`). Its workload has a pod (`no-replicas`).

It is only `info` where the probe asks for `/` on the checked port anyway.

For AWS and Azure, see docs/clouds.md.",
    remedy: "Set the path, and the port if it differs, in a BackendConfig. `probelens check --print-fix` prints it. \
Making the probe fit helps only a check that does not exist yet, because GKE reads the probe once.",
};

pub static PROBE_ONLY_HEADER: Kind = Kind {
    code: "probe-only-header",
    severity: Severity::Warning,
    summary: "the probe sends a header that the check does not, such as Host or X-Forwarded-Proto",
    explanation: "Someone gave the probe that header because the app failed it without. The load balancer's \
check sends an IP address as its Host and no X-Forwarded-Proto, so Django's ALLOWED_HOSTS answers it with 400, \
and a redirect to HTTPS with 301. Setting the path alone does not help.

It is critical where the check is seen to fail on the probe's path. It is only `info` for a header that apps \
seldom need, and is not reported where the check is known to pass.",
    remedy: "Make the health path answer without the header: handle it before the check of hosts, and exempt it \
from the redirect and the login. Then take the header off the probe. Behind a Gateway, a HealthCheckPolicy \
can set `host`. A BackendConfig can set no header.",
};

pub static NO_READINESS_PROBE: Kind = Kind {
    code: "no-readiness-probe",
    severity: Severity::Info,
    summary: "there is no probe to copy and nothing sets a path, so / is checked",
    explanation:
        "That works for as long as `/` answers exactly 200. A login, a redirect or an API with no \
root page makes every backend unhealthy. It is a warning where the backend is known to fail.

For AWS and Azure, see docs/clouds.md.",
    remedy: "Choose a path that answers 200 without a login, and set it in a BackendConfig, or behind a Gateway \
in a HealthCheckPolicy. Add a readiness probe on the same path, so that rollouts wait for it too.",
};

pub static GATEWAY_DEFAULT_CHECK: Kind = Kind {
    code: "gateway-default-check",
    severity: Severity::Warning,
    summary: "a Gateway backend has no HealthCheckPolicy, and its probe is not on /",
    explanation: "GKE Gateway reads neither probes nor BackendConfigs. Without a HealthCheckPolicy it checks \
`/` on the serving port. This often shows first in a move from Ingress, which copied the probe.",
    remedy: "Create a HealthCheckPolicy for the Service, in its namespace. `probelens check --print-fix` prints it.",
};

pub static STALE_CHECK: Kind = Kind {
    code: "stale-check",
    severity: Severity::Critical,
    summary: "the real check is not the one that the manifests predict",
    explanation: "GKE reads the readiness probe when it creates a check, and never again. A probe that was \
added or edited later, or an Ingress that was synced before any pod existed, leaves the old path in place.

It takes evidence to see this: the pods' answers, their logs, or the live check from `--cloud` or `--health-check`. With the \
live check, its protocol and port are compared too.

With the `reason` `moving` it is only `info`: the settings are right, and the checkers are changing over.",
    remedy: "Set the path in a BackendConfig, the one change that updates an existing check. If one sets it \
already, GKE has not synced it: look for a warning in `kubectl describe ingress`.",
};

pub static TIMEOUT_EXCEEDS_INTERVAL: Kind = Kind {
    code: "timeout-exceeds-interval",
    severity: Severity::Critical,
    summary: "the check's timeout is longer than its interval, so the cloud refuses it",
    explanation: "The rule applies to the merged check. A BackendConfig that sets only a short interval keeps \
the default timeout: 15 s with a NEG, and 60 s without. A copied probe whose `timeoutSeconds` exceeds its \
`periodSeconds` is fine for Kubernetes, but not for a NEG. In a HealthCheckPolicy both default to 5 s.

It is only `info` where it depends on something that the input does not show.

For AWS and Azure, see docs/clouds.md.",
    remedy: "Set `checkIntervalSec` and `timeoutSec` together. They may be equal.",
};

pub static WRONG_CHECK_PORT: Kind = Kind {
    code: "wrong-check-port",
    severity: Severity::Critical,
    summary: "the check is aimed at a port that cannot answer",
    explanation: "With a NEG, `healthCheck.port` is a port of the pod. Without one it is a nodePort. It is never \
the Service's own port. The `reason` `target-port` means that the Service itself points at a port which the \
pods lack, and `other-port` that the check has the probe's path but not its port.

A pod can listen on a port that it does not declare, so that case is a warning. So is a path that is probed only on another port. It is only `info` where the \
set-up may well be right and the backend is not known to fail.

For AWS and Azure, see docs/clouds.md.",
    remedy: "Leave `port` out, so that the check follows the serving port. Set it only for a separate health port.",
};

pub static INVALID_HEALTH_CHECK: Kind = Kind {
    code: "invalid-health-check",
    severity: Severity::Critical,
    summary: "the settings of a check, such as a BackendConfig, have a bad or unknown field",
    explanation: "A bad value in a BackendConfig is accepted by `kubectl apply`, and stops the Ingress's sync \
later. An unknown field, such as `path` for `requestPath`, has no effect, so the check stays as it was.

The rest of a BackendConfig can stop the sync too: an unknown `affinityType`, a cookie that lives longer than \
a day, a `sampleRate` above 1, IAP together with CDN, or either on a regional external Ingress. A threshold \
above 10 or a time above 300 s is a warning.

For AWS and Azure, see docs/clouds.md.",
    remedy: "A BackendConfig's `healthCheck` has seven fields: `requestPath`, `port`, `type`, `checkIntervalSec`, \
`timeoutSec`, `healthyThreshold` and `unhealthyThreshold`. `type` is HTTP, HTTPS or HTTP2, in capitals.",
};

pub static INVALID_ANNOTATION: Kind = Kind {
    code: "invalid-annotation",
    severity: Severity::Critical,
    summary: "the controller cannot read an annotation, or silently ignores it",
    explanation: "The `reason` says how. `malformed`: the JSON or a value in it is wrong. `ignored`: the key is \
misspelt, or the backend-config entry is for no port of the Service. `port-not-named`: app-protocols is keyed by \
something other than the port's name. `on-ingress`: it belongs on the Service. `neg-required`: an internal \
Ingress needs NEGs turned on. One that does no harm is only `info`.

For AWS and Azure, see docs/clouds.md.",
    remedy: "These go on the Service:

    cloud.google.com/backend-config: '{\"default\":\"NAME\"}'
    cloud.google.com/app-protocols: '{\"PORT-NAME\":\"HTTPS\"}'
    cloud.google.com/neg: '{\"ingress\":true}'",
};

pub static WRONG_SERVICE_TYPE: Kind = Kind {
    code: "wrong-service-type",
    severity: Severity::Critical,
    summary: "the load balancer cannot reach this type of Service",
    explanation: "Without a NEG, a backend must be a NodePort or LoadBalancer Service. It must also have a nodePort, which \
`allocateLoadBalancerNodePorts: false` withholds. An ExternalName Service is never one. On most clusters GKE adds the NEG annotation by itself, so a ClusterIP manifest without it is only `info`.

For AWS and Azure, see docs/clouds.md.",
    remedy: "Annotate the Service with `cloud.google.com/neg: '{\"ingress\":true}'`. If the cluster is not \
VPC-native, set `type: NodePort` instead.",
};

pub static IGNORED_INGRESS: Kind = Kind {
    code: "ignored-ingress",
    severity: Severity::Critical,
    summary: "the controller that the Ingress is meant for skips it",
    explanation: "GKE takes its class from the annotation `kubernetes.io/ingress.class` alone. An Ingress with \
only `ingressClassName`, even `gce`, gets no load balancer, no address and no event. Nor does one whose class is mistyped.

For AWS and Azure, see docs/clouds.md.",
    remedy: "Remove `ingressClassName`, and set the annotation to `gce` or `gce-internal`.",
};

pub static INVALID_INGRESS: Kind = Kind {
    code: "invalid-ingress",
    severity: Severity::Critical,
    summary: "GKE will not route as the Ingress or route means it to",
    explanation: "The `reason` says why. `no-such-port`: a backend names a port that its Service lacks, often the \
targetPort. `duplicate-host`: of several rules for one host, only the last is kept. `rule-without-http`: a rule \
has no paths, which is only `info` if the Ingress has a default backend. `internal-frontend-config`: an internal \
Ingress names a FrontendConfig. `no-backend`: it has no rule and no default. `duplicate-path`: of two paths \
that match the same, only the last is kept. `wildcard-path`: a Prefix or Exact path has a `*`. \
`resource-backend`: a backend is not a Service.

One error stops the sync of a whole Ingress, so each of its other backends gets `stopped`, as `info`.",
    remedy: "Name the Service's own port, and give each host one rule with all of its paths. \
`probelens check --print-fix` prints the corrected object.",
};

pub static MISSING_BACKEND_CONFIG: Kind = Kind {
    code: "missing-backend-config",
    severity: Severity::Critical,
    summary: "a Service names a BackendConfig that is not there",
    explanation: "In a cluster this stops the sync of the whole Ingress. In files it is only `info`, since they \
may be a part of the whole, and the check is then unknown. Beside an unused BackendConfig of a like name it \
is a warning (`like-name`).",
    remedy: "Create the BackendConfig in the Service's namespace, or correct its name in the annotation.",
};

pub static MISSING_FRONTEND_CONFIG: Kind = Kind {
    code: "missing-frontend-config",
    severity: Severity::Critical,
    summary: "an Ingress names a FrontendConfig that is not there",
    explanation: "Its redirect and TLS policy cannot be applied. In files it is only `info`, since they may be a \
part of the whole. Beside an unused FrontendConfig of a like name it is a warning (`like-name`).",
    remedy: "Create the FrontendConfig in the Ingress's namespace, or correct its name in the annotation.",
};

pub static MISSING_SERVICE: Kind = Kind {
    code: "missing-service",
    severity: Severity::Critical,
    summary: "an Ingress or route names a Service that is not there",
    explanation: "In a cluster this stops the sync of the whole Ingress, so its other backends get no updates \
either. In files it is only `info`, since they may be a part of the whole. Beside an unused Service of a \
like name it is a warning (`like-name`), and so is a HealthCheckPolicy whose target is such a near miss.",
    remedy: "Create the Service in the Ingress's namespace, or correct its name. For files where only some \
objects state a namespace, give the others theirs with `-n`.",
};

pub static NO_PODS: Kind = Kind {
    code: "no-pods",
    severity: Severity::Critical,
    summary: "a Service selects no pods",
    explanation: "Nothing can answer, and a check that GKE creates now stays on `/` after the pods arrive. In \
files it is only `info`, since the workload may be elsewhere. It is a warning where one workload has \
all of the selector's labels but one (`one-label`).",
    remedy: "Compare the Service's selector with the labels of the pod template, which are not the Deployment's \
own. `kubectl get pods --show-labels` lists them.",
};

pub static NETWORK_POLICY_BLOCKS: Kind = Kind {
    code: "network-policy-blocks",
    severity: Severity::Warning,
    summary: "a NetworkPolicy keeps the checks from the pods",
    explanation: "With a NEG, checks come from 35.191.0.0/16. Without one they come through every node, with the \
node's address. A policy that admits only Google then passes just the nodes that run a pod: \"1 of 4 instances \
healthy\". The kubelet's probes are never blocked, so the pods stay Ready.

It is only `info` where the checks are known to get through, as when the cluster does not enforce policies.

For AWS and Azure, see docs/clouds.md.",
    remedy: "Add a policy that admits 35.191.0.0/16 and 130.211.0.0/22 to the checked port. Without a NEG, turn \
NEGs on as well, or admit the nodes' subnet.",
};

pub static LOCAL_TRAFFIC_POLICY: Kind = Kind {
    code: "local-traffic-policy",
    severity: Severity::Warning,
    summary: "with externalTrafficPolicy Local, nodes that run no pod fail the check",
    explanation: "Without a NEG every node is checked, and one with no ready pod drops the check. Traffic still \
flows through the others, but the backend looks unhealthy, and requests fail for a while whenever a pod moves. \
It is not reported for a DaemonSet.",
    remedy: "Set `externalTrafficPolicy: Cluster`, or turn NEGs on. The client's address is in X-Forwarded-For either way.",
};

pub static SHARED_SELECTOR: Kind = Kind {
    code: "shared-selector",
    severity: Severity::Warning,
    summary: "a Service selects the pods of another app too",
    explanation: "Checks and users reach either app, and GKE copies the probe of whichever pod is oldest. Two \
workloads count as different apps if their images differ in name, if only one declares the port, or if each has \
a Service of its own name that selects both. Names that differ only by a version, or by a word such as canary, \
blue or green, are one app.",
    remedy: "Give each app's pod template a label of its own. Once those pods are ready, add it to the Service's selector.",
};

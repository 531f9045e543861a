//! Whether GKE Ingress copies a readiness probe into the check, and why not.

use crate::k8s::conventions::parse_boolean;
use crate::k8s::{Pod, Store};
use crate::lb::network::has_istio;
use crate::lb::{NotCopied, PodProbe, Target};
use crate::model::protocol::Protocol;
use crate::yaml::Port;

/// The controller tries the pods oldest first, and takes the first probe that it can.
pub fn copied_probe<'a>(target: &Target<'a>, protocol: Protocol) -> Option<PodProbe<'a>> {
    let first_of = |pod: &'a Pod| {
        let mut probes = PodProbe::all_of(pod).filter(PodProbe::is_readiness);
        probes.find(|probe| refusal(target, probe, protocol).is_none())
    };
    if !target.service.selector.is_empty() {
        return target.pods.iter().copied().find_map(first_of);
    }
    // To the controller, having no selector is selecting every pod of the namespace.
    let probes = target.store.pods_in(target.namespace()).filter_map(first_of);
    probes.min_by_key(|probe| (probe.pod.is_template(), probe.pod.status.created))
}

/// `protocol` is that of the Service's port.
pub fn refusal(target: &Target<'_>, probe: &PodProbe<'_>, protocol: Protocol) -> Option<NotCopied> {
    // The controller looks the port up again by number, and so finds UDP's if that comes first.
    let own = target.port;
    let first = target.service.first_port(&Port::Number(own.number)).unwrap_or(own);
    let refusal = |target_port| refusal_for(target, target_port, probe, protocol);
    refusal(&first.target)?;
    let why = format!(
        "the Service has port {} twice, and GKE takes the targetPort of the first",
        own.number
    );
    refusal(&own.target).or(Some(NotCopied {
        reason: "other-port",
        why,
        sends_more: false,
        fix: None,
    }))
}

fn refusal_for(
    target: &Target<'_>,
    target_port: &Port,
    probe: &PodProbe<'_>,
    protocol: Protocol,
) -> Option<NotCopied> {
    let PodProbe { container, spec, .. } = probe;
    let refusal = |reason, why| {
        Some(NotCopied {
            reason,
            why,
            sends_more: reason == "has-host" || reason == "has-headers",
            fix: None,
        })
    };
    let Some(http) = probe.http() else {
        return refusal(
            "not-http",
            format!("the probe is {}, and only httpGet is copied", spec.action),
        );
    };
    let mut serving = container.ports.iter().filter(|port| port.is(target_port));
    let is_declared = serving.any(|port| spec.port.as_ref().is_some_and(|probed| port.is(probed)));
    let names_target = probe.asks(target_port) || spec.port.as_ref() == Some(target_port);
    let (headers, name) = (http.header_names(), &container.name);

    if !http.host.is_empty() {
        refusal("has-host", "the probe sets `host`".to_owned())
    } else if !headers.is_empty() && headers != ["Host"] {
        refusal(
            "has-headers",
            format!(
                "the probe sends {}, and the only header allowed is one named exactly Host",
                headers.join(", ")
            ),
        )
    } else if !is_declared && !names_target {
        let port = spec.port.as_ref().map(ToString::to_string).unwrap_or_default();
        refusal(
            "other-port",
            format!(
                "the probe asks port {port} of the container {name}, and the Service's \
                targetPort is {target_port}"
            ),
        )
    } else if container.is_native_sidecar {
        refusal(
            "native-sidecar",
            format!("the container {name} is a native sidecar, and GKE skips initContainers"),
        )
    } else if http.is_tls != protocol.is_tls() {
        refusal(
            "scheme",
            format!(
                "the probe's scheme is {}, and the Service's port counts as {protocol}",
                Protocol::over(http.is_tls)
            ),
        )
    } else if !is_declared {
        refusal(
            "port-undeclared",
            format!("the container {name} does not list port {target_port} under `ports`"),
        )
    } else if spec.is_rewritten || will_be_rewritten(target.store, probe) {
        refusal(
            "mesh-rewrite",
            "Istio moves the probe to port 15020 in the running pod, which is what GKE reads"
                .to_owned(),
        )
    } else if probe.pod.has_no_replicas {
        refusal(
            "no-replicas",
            "with `replicas: 0` there is no pod to read it from, and the check stays as it is \
             when pods arrive"
                .to_owned(),
        )
    } else {
        None
    }
}

/// Whether Istio will move this probe to its own port when it injects the pod.
fn will_be_rewritten(store: &Store, probe: &PodProbe<'_>) -> bool {
    let pod = probe.pod;
    let is_injected_already = pod.object.is_live() && !pod.is_template();
    let rewrites = pod.spec.annotations.get("sidecar.istio.io/rewriteAppHTTPProbers");
    !is_injected_already
        && probe.container.name != "istio-proxy"
        && rewrites.and_then(|value| parse_boolean(value)) != Some(false)
        && has_istio(store, pod)
}

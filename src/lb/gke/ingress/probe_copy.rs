//! Whether GKE Ingress copies a readiness probe into the check, and why not.

use crate::k8s::{Pod, Store};
use crate::lb::probes::has_istio;
use crate::lb::{Probed, Target};
use crate::model::protocol::Protocol;
use crate::yaml::Port;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WhyNotCopied {
    NotHttp {
        action: &'static str,
    },
    HasHost,
    HasHeaders {
        names: Vec<String>,
    },
    /// The probe's scheme does not fit this protocol of the Service's port.
    Scheme(Protocol),
    PortUndeclared {
        container: String,
        target: Port,
    },
    OtherPort {
        container: String,
        port: Option<Port>,
        target: Port,
    },
    NativeSidecar {
        container: String,
    },
    MeshRewrite,
    /// There is no pod to read it from.
    NoReplicas,
    /// An earlier port of the Service has this number too, and another target.
    SharedNumber(u16),
}

impl WhyNotCopied {
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NotHttp { .. } => "not-http",
            Self::HasHost => "has-host",
            Self::HasHeaders { .. } => "has-headers",
            Self::Scheme(_) => "scheme",
            Self::PortUndeclared { .. } => "port-undeclared",
            Self::OtherPort { .. } | Self::SharedNumber(_) => "other-port",
            Self::NativeSidecar { .. } => "native-sidecar",
            Self::MeshRewrite => "mesh-rewrite",
            Self::NoReplicas => "no-replicas",
        }
    }
}

/// The controller tries the pods oldest first, and takes the first probe that it can.
pub fn copied_probe<'a>(target: &Target<'a>, protocol: Protocol) -> Option<Probed<'a>> {
    let first_of = |pod: &'a Pod| {
        let mut probes = Probed::all_of(pod).filter(Probed::is_readiness);
        probes.find(|probed| refusal(target, probed, protocol).is_none())
    };
    if !target.service.selector.is_empty() {
        return target.pods.iter().copied().find_map(first_of);
    }
    // To the controller, having no selector is selecting every pod of the namespace.
    let probes = target.store.pods_in(target.namespace()).filter_map(first_of);
    probes.min_by_key(|probed| (probed.pod.is_template(), probed.pod.status.created))
}

/// `protocol` is that of the Service's port.
pub fn refusal(
    target: &Target<'_>,
    probed: &Probed<'_>,
    protocol: Protocol,
) -> Option<WhyNotCopied> {
    // The controller looks the port up again by number, and so finds UDP's if that comes first.
    let own = target.port;
    let first = target.service.first_port(&Port::Number(own.number)).unwrap_or(own);
    let refusal = |target_port| refusal_for(target, target_port, probed, protocol);
    refusal(&first.target)?;
    refusal(&own.target).or(Some(WhyNotCopied::SharedNumber(own.number)))
}

fn refusal_for(
    target: &Target<'_>,
    target_port: &Port,
    probed: &Probed<'_>,
    protocol: Protocol,
) -> Option<WhyNotCopied> {
    let Probed { container, probe, .. } = probed;
    let Some(http) = probed.http() else {
        return Some(WhyNotCopied::NotHttp { action: probe.action });
    };
    let mut serving = container.ports.iter().filter(|port| port.is(target_port));
    let is_declared = serving.any(|port| probe.port.as_ref().is_some_and(|probed| port.is(probed)));
    let names_target = probed.asks(target_port) || probe.port.as_ref() == Some(target_port);
    let header_names = http.header_names();

    Some(if !http.host.is_empty() {
        WhyNotCopied::HasHost
    } else if !header_names.is_empty() && header_names != ["Host"] {
        WhyNotCopied::HasHeaders { names: header_names.into_iter().map(str::to_owned).collect() }
    } else if !is_declared && !names_target {
        WhyNotCopied::OtherPort {
            container: container.name.clone(),
            port: probe.port.clone(),
            target: target_port.clone(),
        }
    } else if container.is_native_sidecar {
        WhyNotCopied::NativeSidecar { container: container.name.clone() }
    } else if http.is_tls != protocol.is_tls() {
        WhyNotCopied::Scheme(protocol)
    } else if !is_declared {
        WhyNotCopied::PortUndeclared {
            container: container.name.clone(),
            target: target_port.clone(),
        }
    } else if probe.is_rewritten || will_be_rewritten(target.store, probed) {
        WhyNotCopied::MeshRewrite
    } else if probed.pod.has_no_replicas {
        WhyNotCopied::NoReplicas
    } else {
        return None;
    })
}

/// Whether Istio will move this probe to its own port when it injects the pod.
fn will_be_rewritten(store: &Store, probed: &Probed<'_>) -> bool {
    let pod = probed.pod;
    let is_injected_already = pod.object.is_live() && !pod.is_template();
    let rewrites = pod.spec.annotations.get("sidecar.istio.io/rewriteAppHTTPProbers");
    !is_injected_already
        && probed.container.name != "istio-proxy"
        && rewrites.is_none_or(|value| value != "false")
        && has_istio(store, pod)
}

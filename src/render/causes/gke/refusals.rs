//! Why GKE refuses an annotation or a BackendConfig, or does not copy a probe.

use serde_json::Value as Json;

use crate::k8s::Object;
use crate::lb::ControllerInfo;
use crate::lb::gke::ingress::{AnnotationFault, ConfigFault, MAX_COOKIE_SECONDS, WhyNotCopied};
use crate::render::causes::Words;
use crate::render::causes::phrases::stops_sync;

pub fn malformed(
    key: &str,
    fault: &AnnotationFault,
    means_no_neg: bool,
    meant: Option<&Json>,
    consequence: &str,
) -> Words {
    let what = match fault {
        AnnotationFault::NotAString => "must be a string: put its JSON in single quotes".to_owned(),
        AnnotationFault::NotJson => "is not a JSON object".to_owned(),
        AnnotationFault::NamesNoConfig => {
            "must name BackendConfigs under `default` or `ports`".to_owned()
        }
        AnnotationFault::UnknownProtocol(value) => {
            format!("allows only HTTP, HTTPS and HTTP2, and has {value}")
        }
        AnnotationFault::NotABoolean => "needs `true` without quotes".to_owned(),
        AnnotationFault::BadExposedPorts => {
            r#"needs `exposed_ports` as a mapping by port number, such as {"80":{}}"#.to_owned()
        }
    };
    let effect = match fault {
        AnnotationFault::NotAString => ". Kubernetes refuses the Service as it is".to_owned(),
        _ if means_no_neg => format!(". That counts as having no NEG{consequence}"),
        _ => consequence.to_owned(),
    };
    Words::of(format!("the annotation {key} {what}{effect}")).then(match meant {
        Some(meant) => format!("Write it as {meant}."),
        None => r#"Remove the annotation, or name a BackendConfig in it: {"default":"NAME"}."#
            .to_owned(),
    })
}

pub fn refused_config(fault: &ConfigFault, config: &Object, info: &ControllerInfo) -> Words {
    let refused = |what: &str| Words::of(format!("in {config}, {what}{}", stops_sync(info)));
    match fault {
        ConfigFault::AffinityType(written) => refused(&format!(
            "`spec.sessionAffinity.affinityType` must be NONE, CLIENT_IP or GENERATED_COOKIE, and \
             is {written}"
        ))
        .then("Set `affinityType` to one of those."),
        ConfigFault::CookieSeconds(written) => refused(&format!(
            "`spec.sessionAffinity.affinityCookieTtlSec` must be from 0 to {MAX_COOKIE_SECONDS}, \
             and is {written}"
        ))
        .then("Set `affinityCookieTtlSec` to a day or less."),
        ConfigFault::SampleRate(written) => {
            refused(&format!("`spec.logging.sampleRate` must be from 0 to 1, and is {written}"))
                .then("Set `sampleRate` to a fraction.")
        }
        ConfigFault::IapWithCdn => refused("IAP and CDN are both on, which GKE does not allow")
            .then("Turn CDN off, so that the app stays behind IAP."),
        ConfigFault::NotRegional(key) => {
            refused(&format!("`spec.{key}` is on, which a regional external Ingress cannot have"))
                .then(format!("Use the class gce, or else do without `{key}`."))
        }
    }
}

pub fn why_not_copied(refusal: &WhyNotCopied) -> String {
    match refusal {
        WhyNotCopied::NotHttp { action } => {
            format!("the probe is {action}, and only httpGet is copied")
        }
        WhyNotCopied::HasHost => "the probe sets `host`".to_owned(),
        WhyNotCopied::HasHeaders { names } => {
            format!(
                "the probe sends {}, and the only header allowed is one named exactly Host",
                names.join(", ")
            )
        }
        WhyNotCopied::Scheme(protocol) => {
            let scheme = if protocol.is_tls() { "HTTP" } else { "HTTPS" };
            format!("the probe's scheme is {scheme}, and the Service's port counts as {protocol}")
        }
        WhyNotCopied::PortUndeclared { container, target } => {
            format!("the container {container} does not list port {target} under `ports`")
        }
        WhyNotCopied::OtherPort { container, port, target } => {
            let port = port.as_ref().map(ToString::to_string).unwrap_or_default();
            format!(
                "the probe asks port {port} of the container {container}, and the Service's \
                 targetPort is {target}"
            )
        }
        WhyNotCopied::NativeSidecar { container } => {
            format!("{container} is a native sidecar, and GKE does not look at initContainers")
        }
        WhyNotCopied::NoReplicas => {
            "with `replicas: 0` there is no pod to read it from, and the check stays as it is \
             when pods arrive"
                .to_owned()
        }
        WhyNotCopied::SharedNumber(number) => {
            format!(
                "the Service has port {number} twice, and GKE takes the targetPort of the first"
            )
        }
        WhyNotCopied::MeshRewrite => {
            "Istio moves the probe to port 15020 in the running pod, which is what GKE reads"
                .to_owned()
        }
    }
}

//! The objects that the command line names.

use anyhow::bail;

use crate::check::Options;
use crate::k8s::resource::FRONTENDS;

const USAGE: &str = "expected KIND/NAME, where KIND is ingress, httproute, grpcroute, svc, deploy, \
                     statefulset, daemonset or pod. Manifests go after -f";

/// Each kind with what kubectl calls it, the form for hints first.
const KINDS: [(&str, &[&str]); 8] = [
    ("Ingress", &["ingress", "ingresses", "ing"]),
    ("HTTPRoute", &["httproute", "httproutes"]),
    ("GRPCRoute", &["grpcroute", "grpcroutes"]),
    ("Service", &["svc", "service", "services"]),
    ("Deployment", &["deploy", "deployment", "deployments"]),
    ("StatefulSet", &["statefulset", "statefulsets", "sts"]),
    ("DaemonSet", &["daemonset", "daemonsets", "ds"]),
    ("Pod", &["pod", "pods", "po"]),
];

/// Reads `KIND/NAME...` or `KIND NAME...`, as kubectl does.
pub fn add_to(options: &mut Options, words: &[String]) -> anyhow::Result<()> {
    let (shared_kind, words) = match words {
        [kind, names @ ..] if !kind.contains('/') && !names.is_empty() => (Some(kind), names),
        _ => (None, words),
    };
    for word in words {
        let (kind, name) = match (shared_kind, word.split_once('/')) {
            (Some(kind), None) => (kind.as_str(), word.as_str()),
            (None, Some(parts)) => parts,
            _ => ("", ""),
        };
        let Some(kind) = kind_named(kind).filter(|_| !name.is_empty()) else {
            bail!("invalid value '{word}': {USAGE}");
        };
        let is_frontend = FRONTENDS.iter().any(|resource| resource.kind == kind);
        let list = if is_frontend { &mut options.frontends } else { &mut options.destinations };
        list.push((kind, name.to_owned()));
    }
    Ok(())
}

fn kind_named(word: &str) -> Option<&'static str> {
    // `kubectl get -o name` adds the group.
    let word = word.split('.').next()?.to_lowercase();
    KINDS.iter().find(|(_, words)| words.contains(&word.as_str())).map(|&(kind, _)| kind)
}

/// What hints call a kind.
pub fn short_name(kind: &str) -> &'static str {
    KINDS.iter().find(|(known, _)| *known == kind).map_or("", |(_, words)| words[0])
}

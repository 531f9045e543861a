//! The objects that the command line names.

use anyhow::bail;
use http::uri::Authority;

use crate::check::{HOST, Options};
use crate::k8s::resource::FRONTENDS;

const USAGE: &str = "expected KIND/NAME, where KIND is ingress, httproute, grpcroute, svc, \
    deploy, statefulset, daemonset or pod, or else a host name or a URL. Manifests go after -f";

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
        [kind, names @ ..]
            if !kind.contains('/') && host_in(kind).is_none() && !names.is_empty() =>
        {
            (Some(kind), names)
        }
        _ => (None, words),
    };
    for word in words {
        if let (None, Some(host)) = (shared_kind, host_in(word)) {
            options.destinations.push((HOST, host));
            continue;
        }
        let (kind, name) = match (shared_kind, word.split_once('/')) {
            (Some(kind), None) => (kind.as_str(), word.as_str()),
            (None, Some(parts)) => parts,
            _ => ("", ""),
        };
        let (Some(kind), false) = (kind_named(kind), name.is_empty()) else {
            // A URL's query may hold a secret.
            bail!("invalid value '{}': {USAGE}", word.split('?').next().unwrap_or_default());
        };
        let is_frontend = FRONTENDS.iter().any(|resource| resource.kind == kind);
        let list = if is_frontend { &mut options.frontends } else { &mut options.destinations };
        list.push((kind, name.to_owned()));
    }
    Ok(())
}

/// The host of a URL, or a name with a dot that is neither a file nor a kind with its group.
fn host_in(word: &str) -> Option<String> {
    let (has_scheme, rest) = word.split_once("://").map_or((false, word), |(_, rest)| (true, rest));
    let authority = rest.split(['/', '?', '#']).next()?;
    let host =
        authority.parse::<Authority>().ok()?.host().trim_end_matches('.').to_ascii_lowercase();
    let is_file = [".yaml", ".yml", ".json"].iter().any(|end| host.ends_with(end));
    let is_kind =
        kind_named(&host).is_some() && (host.ends_with(".k8s.io") || host.ends_with(".apps"));
    (has_scheme || (host.contains('.') && !is_file && !is_kind)).then_some(host)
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

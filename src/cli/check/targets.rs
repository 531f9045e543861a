//! The objects that the command line names, and hints for those that are not there.

use std::collections::BTreeSet;

use anyhow::bail;
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{Api, ListParams};

use super::Input;
use crate::check::{Options, Report};
use crate::clients::kubernetes::ApiClient;
use crate::k8s::Object;
use crate::k8s::resource::FRONTENDS;
use crate::model::text::shell_word;
use crate::render::check::gap;

const USAGE: &str = "expected KIND/NAME, where KIND is ingress, httproute, grpcroute, svc, deploy, \
                     statefulset, daemonset or pod. Manifests go after -f";
const MAX_NAMED: usize = 5;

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

/// Fails on the first target that nothing in the report belongs to.
pub fn ensure_found(options: &Options, input: &Input, report: &Report) -> anyhow::Result<()> {
    for (kind, name) in options.frontends.iter().chain(&options.destinations) {
        let is_frontend = FRONTENDS.iter().any(|resource| resource.kind == *kind);
        let known = if is_frontend {
            let objects = input.store.frontends().map(|frontend| &frontend.object);
            objects.filter(|it| it.kind == *kind).map(|it: &Object| it.name.name.clone()).collect()
        } else if report.backends.iter().any(|backend| backend.destinations(kind).contains(name)) {
            continue;
        } else {
            destinations(input, options, kind)
        };
        if is_frontend && known.contains(name) {
            continue;
        }
        let word = KINDS.iter().find(|(known, _)| known == kind).map_or("", |(_, words)| words[0]);
        let hint = match nearest(name, &known) {
            Some(meant) => format!("; did you mean {word}/{meant}?"),
            None if known.is_empty() => String::new(),
            None => format!("; there is {}", some_of(&known)),
        };
        let place = if is_frontend { "" } else { "behind a load balancer " };
        let gaps = input.store.coverage.gaps();
        let why: String = gaps.iter().map(|one| format!("\n{}", gap(one))).collect();
        bail!("no {kind} named {name} was found {place}in {}{hint}{why}", input.name);
    }
    Ok(())
}

/// The names of that kind which some backend leads to.
fn destinations(input: &Input, options: &Options, kind: &str) -> BTreeSet<String> {
    let everything = Options { namespace: options.namespace.clone(), ..Options::default() };
    let report = crate::check::evaluate(&input.store, &crate::check::Evidence::new(), &everything);
    report.backends.iter().flat_map(|backend| backend.destinations(kind)).collect()
}

/// Where to look instead, for a namespace that has no frontend. A refusal only costs the hint.
pub async fn namespace_hint(api: &ApiClient, namespace: &str) -> String {
    let listing = ListParams::default().limit(500);
    let all = Api::<Namespace>::all(api.client().clone()).list_metadata(&listing).await.ok();
    if let Some(all) = all.filter(|all| all.metadata.continue_.as_deref().is_none_or(str::is_empty))
    {
        let names: BTreeSet<_> = all.items.into_iter().filter_map(|it| it.metadata.name).collect();
        if !names.contains(namespace) {
            return match nearest(namespace, &names) {
                Some(meant) => format!(
                    "There is no namespace {namespace}. Did you mean `-n {}`?",
                    shell_word(meant)
                ),
                None => format!("There is no namespace {namespace}. `-A` checks them all."),
            };
        }
    }
    "Name another namespace with `-n`, or check them all with `-A`.".to_owned()
}

fn nearest<'a>(name: &str, known: &'a BTreeSet<String>) -> Option<&'a String> {
    let distance = |other: &&String| strsim::osa_distance(name, other);
    known.iter().min_by_key(distance).filter(|other| distance(other) <= name.len().div_ceil(3))
}

fn some_of(names: &BTreeSet<String>) -> String {
    let more = if names.len() > MAX_NAMED { ", ..." } else { "" };
    names.iter().take(MAX_NAMED).cloned().collect::<Vec<_>>().join(", ") + more
}

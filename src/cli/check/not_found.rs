//! Errors and hints for a target or a namespace that is not there.

use std::collections::BTreeSet;

use anyhow::bail;

use super::targets::short_name;
use crate::check::{HOST, Options};
use crate::clients::kubernetes::ApiClient;
use crate::k8s::Store;
use crate::lb::fixes::likeness::typos;
use crate::model::phrases::listed;
use crate::model::text::shell_word;
use crate::render::check::gap;

const MAX_NAMED: usize = 5;

/// Fails on the first target that nothing in the report belongs to. `source` names the stores.
pub fn ensure_targets(options: &Options, stores: &[&Store], source: &str) -> anyhow::Result<()> {
    let gaps = stores.iter().flat_map(|store| store.coverage.gaps());
    let why: String = gaps.map(|one| format!("\n{}", gap(&one))).collect();
    for (kind, name) in &options.frontends {
        let objects = stores.iter().flat_map(|store| store.frontends()).map(|one| &one.object);
        let of_kind = objects.filter(|object| object.kind == *kind);
        let known: BTreeSet<_> = of_kind.map(|object| object.name.name.clone()).collect();
        if !known.contains(name) {
            let hint = name_hint(kind, name, &known);
            bail!("no {kind} named {name} was found in {source}{hint}{why}");
        }
    }
    if let Some(((kind, name), known)) = options.missing_destination(stores) {
        let mut hint = name_hint(kind, name, &known);
        if !matches!(*kind, HOST | "Service" | "Pod") {
            hint +=
                "\nA workload is found by its pods. If it has none, name its Service, as svc/NAME.";
        }
        bail!("no {kind} named {name} was found behind a load balancer in {source}{hint}{why}");
    }
    Ok(())
}

/// Where to look instead, for a namespace that has no frontend. A refusal only costs the hint.
pub async fn namespace_hint(api: &ApiClient, namespace: &str) -> String {
    let names = api.namespace_names().await.ok().flatten();
    let Some(names) = names.filter(|names| !names.contains(namespace)) else {
        return "Name another namespace with `-n`, or check them all with `-A`.".to_owned();
    };
    let instead = match nearest(namespace, &names) {
        Some(meant) => format!("Did you mean `-n {}`?", shell_word(meant)),
        None => "`-A` checks them all.".to_owned(),
    };
    format!("There is no namespace {namespace}. {instead}")
}

fn name_hint(kind: &str, name: &str, known: &BTreeSet<String>) -> String {
    match nearest(name, known) {
        Some(meant) if kind == HOST => format!("; did you mean {meant}?"),
        Some(meant) => format!("; did you mean {}/{meant}?", short_name(kind)),
        None if known.is_empty() => String::new(),
        None => format!("; there is {}", listed(known.iter(), MAX_NAMED)),
    }
}

fn nearest<'a>(name: &str, known: &'a BTreeSet<String>) -> Option<&'a String> {
    let distance = |other: &&String| typos(name, other);
    known.iter().min_by_key(distance).filter(|other| distance(other) <= name.len().div_ceil(3))
}

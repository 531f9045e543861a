//! Paths of an Ingress that GKE refuses, or never routes to.

use foldhash::HashSet;

use super::invalid;
use crate::clouds::gke::ingress::INFO;
use crate::clouds::gke::ingress::paths::{self, Path, Shadowed};
use crate::k8s::{Frontend, Object};
use crate::lb::Finding;
use crate::lb::fixes::Fix;
use crate::yaml::{Change, Node};

/// Showing a fix takes a copy of all the paths. So beyond this many, the first holds every edit.
const MAX_SEPARATE_EDITS: usize = 16;

pub fn findings(ingress: &Frontend) -> Vec<Finding> {
    let object = &ingress.object;
    let mut shadowed = paths::shadowed(ingress);
    shadowed.retain(|one| one.path.node["backend"].to_json() != one.by.node["backend"].to_json());
    let contested: HashSet<_> =
        shadowed.iter().flat_map(|one| [one.path.place, one.by.place]).collect();

    let wildcards = paths::all_in(ingress).filter(Path::has_refused_wildcard);
    let mut findings: Vec<_> =
        wildcards.map(|path| wildcard(object, path, contested.contains(&path.place))).collect();
    join_many_edits(&mut findings);

    let of_paths = paths::all_in(ingress).map(|path| &path.node["backend"]);
    let backends = of_paths.chain([&object.tree["spec"]["defaultBackend"]]);
    findings.extend(backends.filter_map(|backend| resource(object, &backend["resource"])));

    findings.extend(shadowed.iter().rev().map(|shadowed| duplicate(object, shadowed)));
    findings
}

fn join_many_edits(findings: &mut [Finding]) {
    let fixes = findings.iter_mut().map(|finding| &mut finding.fix);
    let mut fixes = Vec::from_iter(fixes.filter(|fix| !fix.edits.is_empty()));
    if fixes.len() > MAX_SEPARATE_EDITS
        && let [first, others @ ..] = &mut fixes[..]
    {
        for other in others {
            first.edits.append(&mut other.edits);
            other.is_covered_by_others = true;
        }
    }
}

/// As a prefix, a path that `is_contested` would match the same as one of another backend.
fn wildcard(ingress: &Object, path: Path<'_>, is_contested: bool) -> Finding {
    let rule = if path.allows_last_wildcard() {
        "Google allows only in a last /*".to_owned()
    } else {
        format!("pathType {} does not allow", path.path_type())
    };
    let message = format!("in {ingress}, the path {} has a wildcard, which {rule}", path.text());
    let fix = match path.meant_prefix() {
        Some(prefix) if !is_contested => {
            Fix::saying(format!("Write it as {prefix}, with pathType Prefix."))
                .edit(ingress, path.place.change(Change::set(&["path"], prefix)))
                .edit(ingress, path.place.change(Change::set(&["pathType"], "Prefix")))
        }
        _ => Fix::saying("GKE has no patterns. List the prefixes or exact paths that are meant."),
    };
    invalid(ingress, path.node["path"].line, "wildcard-path", message).stops(&INFO).fix(fix)
}

fn resource(ingress: &Object, resource: &Node) -> Option<Finding> {
    if resource.is_null() {
        return None;
    }
    let message = format!(
        "{ingress} has a {} resource as a backend, and GKE takes only Services",
        resource["kind"].text()
    );
    let fix = Fix::saying("Send that traffic to a Service, or remove the path.");
    Some(invalid(ingress, resource.line, "resource-backend", message).stops(&INFO).fix(fix))
}

/// Which of two backends is wanted cannot be told, so there is no edit.
fn duplicate(ingress: &Object, Shadowed { path, by }: &Shadowed<'_>) -> Finding {
    let shown =
        |path: &Path<'_>| if path.text().is_empty() { "/*" } else { path.text() }.to_owned();
    let message = format!(
        "in {ingress}, the path {} gets no request: the later {} matches the same, and GKE keeps \
         only the last",
        shown(path),
        shown(by)
    );
    let fix = Fix::saying(
        "Give each backend a path of its own, or remove one. Only you know which is \
            meant.",
    );
    invalid(ingress, path.node.line, "duplicate-path", message).fix(fix)
}

//! Paths of an Ingress that GKE refuses, or never routes to.

use crate::k8s::{Frontend, Object};
use crate::lb::Problem;
use crate::lb::fixes::Remedy;
use crate::lb::gke::Cause;
use crate::lb::gke::ingress::paths::{self, Path, Shadowed};
use crate::yaml::{Change, Node};

pub fn problems(ingress: &Frontend) -> Vec<Problem> {
    let object = &ingress.object;
    let wildcards = paths::all_in(ingress).filter(Path::has_refused_wildcard);
    let mut problems: Vec<_> = wildcards.map(|path| wildcard(object, path)).collect();

    let of_paths = paths::all_in(ingress).map(|path| &path.node["backend"]);
    let backends = of_paths.chain([&object.tree["spec"]["defaultBackend"]]);
    problems.extend(backends.filter_map(|backend| resource(object, &backend["resource"])));

    let shadowed = paths::shadowed(ingress).into_iter().rev();
    problems.extend(shadowed.filter_map(|shadowed| duplicate(object, &shadowed)));
    problems
}

fn wildcard(ingress: &Object, path: Path<'_>) -> Problem {
    let prefix = path.before_wildcard();
    let old = path.node.to_json();
    let mut new = old.clone();
    new["path"] = prefix.into();
    new["pathType"] = "Prefix".into();
    let cause = Cause::WildcardPath {
        path: path.text().to_owned(),
        path_type: path.path_type().to_owned(),
        prefix: prefix.to_owned(),
    };
    Problem::new(cause, ingress, path.node["path"].line)
        .fix(Remedy::of_edit(ingress, Change::substitute(&["spec", "rules"], old, new)))
}

fn resource(ingress: &Object, resource: &Node) -> Option<Problem> {
    if resource.is_null() {
        return None;
    }
    let cause = Cause::ResourceBackend { kind: resource["kind"].text() };
    Some(Problem::new(cause, ingress, resource.line))
}

/// Which of two backends is wanted cannot be told, so there is no edit.
fn duplicate(ingress: &Object, Shadowed { path, by }: &Shadowed<'_>) -> Option<Problem> {
    if path.node["backend"].to_json() == by.node["backend"].to_json() {
        return None;
    }
    let shown =
        |path: &Path<'_>| if path.text().is_empty() { "/*" } else { path.text() }.to_owned();
    let cause = Cause::DuplicatePath { path: shown(path), later: shown(by) };
    Some(Problem::new(cause, ingress, path.node.line))
}

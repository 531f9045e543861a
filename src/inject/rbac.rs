//! The sidecar's own ServiceAccount and its permissions, for each workload, so that each can be
//! applied and deleted by itself.
//!
//! Whatever the pod's ServiceAccount may do, the app may do, and so may every other pod with that
//! account. So the sidecar gets another. Kubernetes projects only the pod's own token, which is why
//! this one comes in a Secret.

use std::collections::{HashMap, HashSet};

use serde_json::{Value as Json, json};

use super::workload::name_of;
use super::{Decisions, InjectOptions, Injection, SidecarMode};
use crate::k8s::{Name, Object};
use crate::yaml::Change;

const GROUP: &str = "rbac.authorization.k8s.io";

/// Grants the planned workloads their permissions, and takes them from those that lose their
/// sidecar.
pub fn update(
    objects: &[&Object],
    injections: &[Injection<'_>],
    stripped: &[&Object],
    options: &InjectOptions,
    decisions: &mut Decisions,
) {
    let positions: HashMap<_, _> = objects
        .iter()
        .enumerate()
        .filter(|(_, object)| [GROUP, ""].contains(&object.group.as_str()))
        .map(|(position, object)| ((object.kind.as_str(), object.name.clone()), position))
        .collect();
    let position_of = |kind, name: &Name| positions.get(&(kind, name.clone())).copied();

    // `kubectl apply` would not delete a Role that was left out, so it is emptied.
    for position in stripped.iter().filter_map(|workload| position_of("Role", &name_for(workload)))
    {
        decisions.edits.changed.insert(position, vec![Change::set(&["rules"], json!([]))]);
    }

    let rules = rules(options);
    let mut granted = HashSet::new();
    for workload in injections.iter().map(|injection| injection.workload.object) {
        let name = name_for(workload);
        if !granted.insert(name.clone()) {
            continue;
        }
        // The account comes first, since Kubernetes deletes the Secret of one that is not there.
        let wanted = [
            ("ServiceAccount", account(workload, &name), None),
            ("Secret", token(workload, &name), None),
            ("Role", role(workload, &name, &rules), Some("rules")),
            ("RoleBinding", role_binding(workload, &name), Some("subjects")),
        ];
        for (kind, object, field_to_update) in wanted {
            match (position_of(kind, &name), field_to_update) {
                (Some(position), Some(key)) => {
                    let change = Change::set(&[key], object[key].clone());
                    decisions.edits.changed.insert(position, vec![change]);
                }
                (None, _) if !rules.is_empty() => decisions.edits.added.push(object.into()),
                _ => {}
            }
        }
    }
}

/// The name of all four objects.
pub fn name_for(workload: &Object) -> Name {
    let kind = workload.kind.to_lowercase();
    workload.name.sibling(&format!("probelens-{kind}-{}", name_of(workload)))
}

fn account(workload: &Object, name: &Name) -> Json {
    json!({
        "apiVersion": "v1",
        "kind": "ServiceAccount",
        "metadata": in_namespace_of(workload, json!({"name": name.name})),
    })
}

/// Kubernetes fills it in.
fn token(workload: &Object, name: &Name) -> Json {
    let mut metadata = in_namespace_of(workload, json!({"name": name.name}));
    metadata["annotations"] = json!({"kubernetes.io/service-account.name": name.name});
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": metadata,
        "type": "kubernetes.io/service-account-token",
    })
}

fn role(workload: &Object, name: &Name, rules: &[Json]) -> Json {
    json!({
        "apiVersion": format!("{GROUP}/v1"),
        "kind": "Role",
        "metadata": in_namespace_of(workload, json!({"name": name.name})),
        "rules": rules,
    })
}

fn role_binding(workload: &Object, name: &Name) -> Json {
    // A subject with no namespace is in that of its binding, wherever that is applied.
    let subject = json!({"kind": "ServiceAccount", "name": name.name});
    json!({
        "apiVersion": format!("{GROUP}/v1"),
        "kind": "RoleBinding",
        "metadata": in_namespace_of(workload, json!({"name": name.name})),
        "roleRef": {"apiGroup": GROUP, "kind": "Role", "name": name.name},
        "subjects": [in_namespace_of(workload, subject)],
    })
}

fn in_namespace_of(workload: &Object, mut fields: Json) -> Json {
    if workload.has_namespace {
        fields["namespace"] = workload.name.namespace.as_str().into();
    }
    fields
}

fn rules(options: &InjectOptions) -> Vec<Json> {
    let rule =
        |verb, resource| json!({"apiGroups": [""], "resources": [resource], "verbs": [verb]});
    let mut rules = Vec::new();
    if options.needs_api_server() {
        rules.push(rule("get", "pods"));
    }
    if options.mode == SidecarMode::LogApi {
        rules.push(rule("get", "pods/log"));
    }
    if options.raises_events {
        rules.push(rule("create", "events"));
    }
    rules
}

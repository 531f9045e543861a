//! A Role and a RoleBinding for each workload, so that each can be applied and deleted by itself.
//!
//! The pod keeps its ServiceAccount, since its cloud identity and pull secrets depend on that.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Value as Json, json};

use super::workload::{Workload, name_of};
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
        .filter(|(_, object)| object.group == GROUP)
        .map(|(position, object)| ((object.kind.as_str(), object.name.clone()), position))
        .collect();
    // Sets a field of the object that an earlier run added, and says whether there is one.
    let mut update_earlier = |kind, name: &Name, key, value: &Json| {
        let Some(&position) = positions.get(&(kind, name.clone())) else { return false };
        decisions.edits.changed.insert(position, vec![Change::set(&[key], value.clone())]);
        true
    };

    // `kubectl apply` would not delete a Role that was left out, so it is emptied.
    for workload in stripped {
        update_earlier("Role", &role_name(workload), "rules", &json!([]));
    }

    let rules = rules(options);
    let mut accounts = BTreeSet::new();
    let mut granted = HashSet::new();
    for Injection { workload, .. } in injections {
        let name = role_name(workload.object);
        if !granted.insert(name.clone()) {
            continue;
        }
        let account = account_of(workload);
        let role = role(workload.object, &name, &rules);
        let binding = role_binding(workload.object, &name, &account);
        for (kind, key, object) in [("Role", "rules", role), ("RoleBinding", "subjects", binding)] {
            let was_there = update_earlier(kind, &name, key, &object[key]);
            if !was_there && !rules.is_empty() {
                decisions.edits.added.push(object.into());
            }
        }
        accounts.insert(account);
    }
    decisions.warnings.extend(accounts.iter().filter_map(|account| warning(account, options)));
}

fn role_name(workload: &Object) -> Name {
    let kind = workload.kind.to_lowercase();
    workload.name.sibling(&format!("probelens-{kind}-{}", name_of(workload)))
}

fn role(workload: &Object, name: &Name, rules: &[Json]) -> Json {
    json!({
        "apiVersion": format!("{GROUP}/v1"),
        "kind": "Role",
        "metadata": in_namespace_of(workload, json!({"name": name.name})),
        "rules": rules,
    })
}

fn role_binding(workload: &Object, name: &Name, account: &Name) -> Json {
    // A subject with no namespace is in that of its binding, wherever that is applied.
    let subject = json!({"kind": "ServiceAccount", "name": account.name});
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

fn account_of(workload: &Workload<'_>) -> Name {
    let spec = &workload.template["spec"];
    let names = ["serviceAccountName", "serviceAccount"].map(|key| spec[key].as_str());
    let name = names.into_iter().flatten().find(|name| !name.is_empty());
    workload.object.name.sibling(name.unwrap_or("default"))
}

fn warning(account: &Name, options: &InjectOptions) -> Option<String> {
    let is_default = account.name == "default";
    let who = if is_default { "every pod that names no other account" } else { "the app" };
    let start = format!("the ServiceAccount {}, and so {who}, can now read", account.name);
    if options.mode == SidecarMode::LogApi {
        Some(format!(
            "{start} the logs and spec of any pod in its namespace. The DaemonSet and the other \
             modes need no RBAC permission for logs"
        ))
    } else if is_default && options.raises_events {
        Some(format!(
            "{start} the spec of any pod in its namespace. --events=false needs no RBAC \
            permissions"
        ))
    } else {
        None
    }
}

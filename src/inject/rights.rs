//! A Role and a RoleBinding for each workload, so that each can be applied and deleted by itself.
//!
//! The pod keeps its ServiceAccount: Workload Identity and pull secrets hang on it.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::{Value as Json, json};

use super::workload::{Workload, name_of};
use super::{Mode, Options};
use crate::k8s::{Input, Name, Object};
use crate::yaml::edit::slot;

const GROUP: &str = "rbac.authorization.k8s.io";

#[derive(Debug, Default)]
pub struct Rights<'a> {
    /// Those of an earlier run.
    pub changed: Vec<(&'a Object, Json)>,
    pub added: Vec<Json>,
}

pub fn grant<'a, 'b>(
    input: &'a Input,
    workloads: impl Iterator<Item = &'b Workload<'b>>,
    options: &Options,
    warnings: &mut Vec<String>,
) -> Rights<'a> {
    let known = input.objects.iter().filter(|object| object.group == GROUP);
    let known: HashMap<_, _> =
        known.map(|one| ((one.kind.as_str(), one.name.clone()), one)).collect();
    let (rules, mut rights) = (rules(options), Rights::default());
    let (mut accounts, mut done) = (BTreeSet::new(), HashSet::new());
    for workload in workloads {
        let beside = workload.object;
        let name = role_name(beside);
        if !done.insert(name.clone()) {
            continue;
        }
        let account = account_of(workload);
        // A subject with no namespace is in that of its binding, wherever that is applied.
        let mut subject = json!({"kind": "ServiceAccount", "name": account.name});
        let mut metadata = json!({"name": name.name});
        if beside.has_namespace {
            subject["namespace"] = name.namespace.as_str().into();
            metadata["namespace"] = name.namespace.as_str().into();
        }
        let head =
            |kind| json!({"apiVersion": format!("{GROUP}/v1"), "kind": kind, "metadata": metadata});
        let mut binding = head("RoleBinding");
        binding["roleRef"] = json!({"apiGroup": GROUP, "kind": "Role", "name": name.name});
        for (kind, new, key, value) in [
            ("Role", head("Role"), "rules", json!(rules)),
            ("RoleBinding", binding, "subjects", json!([subject])),
        ] {
            let earlier = known.get(&(kind, name.clone()));
            let mut object = earlier.map_or(new, |earlier| earlier.tree.to_json());
            *slot(&mut object, &[key]) = value;
            match earlier {
                Some(earlier) => rights.changed.push((earlier, object)),
                None if rules.is_empty() => {}
                None => rights.added.push(object),
            }
        }
        accounts.insert(account);
    }
    warnings.extend(accounts.iter().filter_map(|account| warning(account, options)));
    rights
}

/// Empties the Role, since `kubectl apply` would not delete one that was left out.
pub fn revoke<'a>(input: &'a Input, workload: &Object) -> Option<(&'a Object, Json)> {
    let name = role_name(workload);
    let role = input
        .objects
        .iter()
        .find(|one| one.group == GROUP && one.kind == "Role" && one.name == name)?;
    let mut emptied = role.tree.to_json();
    *slot(&mut emptied, &["rules"]) = json!([]);
    Some((role, emptied))
}

fn role_name(workload: &Object) -> Name {
    let (kind, name) = (workload.kind.to_lowercase(), name_of(workload));
    workload.name.sibling(&format!("probelens-{kind}-{name}"))
}

fn rules(options: &Options) -> Vec<Json> {
    let reads_logs = options.mode == Mode::LogApi;
    let needs = [
        (reads_logs || options.raises_events, "pods", "get"),
        (reads_logs, "pods/log", "get"),
        (options.raises_events, "events", "create"),
    ];
    let rule =
        |(_, resource, verb)| json!({"apiGroups": [""], "resources": [resource], "verbs": [verb]});
    needs.into_iter().filter(|(is_needed, ..)| *is_needed).map(rule).collect()
}

fn account_of(workload: &Workload<'_>) -> Name {
    let spec = &workload.template["spec"];
    let names = ["serviceAccountName", "serviceAccount"].map(|key| spec[key].as_str());
    let name = names.into_iter().flatten().find(|name| !name.is_empty());
    workload.object.name.sibling(name.unwrap_or("default"))
}

fn warning(account: &Name, options: &Options) -> Option<String> {
    let is_default = account.name == "default";
    let (what, user_agent_hint) = match options.mode {
        Mode::LogApi => {
            ("logs and spec", "The DaemonSet and the other modes need no right to logs")
        }
        _ if is_default && options.raises_events => ("spec", "--events=false needs no rights"),
        _ => return None,
    };
    let who = if is_default { "every pod that names no other account" } else { "the app" };
    Some(format!(
        "the ServiceAccount {}, and so {who}, can now read the {what} of any pod in its namespace. {user_agent_hint}",
        account.name
    ))
}

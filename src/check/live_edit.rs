//! The manifests with which `kubectl apply` makes one draft's change to a live object, and no
//! other.
//!
//! `kubectl apply` sets every field of a manifest, and removes those that the last manifest had and
//! this one lacks. So a manifest needs the changed fields, and also the present value of each field
//! that was applied before. Any other field would be taken from the tool that set it, and removed
//! by the next deploy.

use super::Draft;
use crate::yaml::Node;
use crate::yaml::node::Value;

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// What tells one of a Service's ports from another. `kubectl apply` merges that list, and replaces
/// the others that fixes edit.
const PORT_KEY: &str = "port";

impl Draft {
    /// What to apply, in order. A new object, and one from a file, is given whole.
    pub fn manifests(&self) -> Vec<Node> {
        if self.is_new || self.object.file.is_some() {
            return vec![self.after.clone()];
        }
        let applied = self.last_applied();
        let changed = self.part_of(&self.after, &applied, &self.before);

        // Only a field that was applied can be removed, so one manifest takes it over first.
        if !removes_unapplied(&self.before, &self.after, &applied) {
            return vec![changed];
        }
        vec![self.part_of(&self.before, &applied, &self.after), changed]
    }

    /// Whether its manifests repeat fields that the fix does not change, and so can go out of date.
    pub fn repeats_applied_fields(&self) -> bool {
        self.object.file.is_none() && !self.last_applied().is_null()
    }

    fn last_applied(&self) -> Node {
        let text = self.object.annotations()[LAST_APPLIED].as_str().unwrap_or_default();
        serde_json::from_str::<serde_json::Value>(text).unwrap_or_default().into()
    }

    /// What names the object, with the fields of `tree` that `applied` has or `other` differs in.
    fn part_of(&self, tree: &Node, applied: &Node, other: &Node) -> Node {
        let mut manifest = Node::from(Value::Null);
        let names: [&[&str]; 4] =
            [&["apiVersion"], &["kind"], &["metadata", "name"], &["metadata", "namespace"]];
        for path in names {
            manifest.set(path, tree.at(path).clone());
        }

        let Some(part) = select(tree, applied, other) else { return manifest };
        for (key, value) in part["metadata"].entries() {
            manifest.set(&["metadata", key], value.clone());
        }
        for (key, value) in part.entries().filter(|(key, _)| *key != "metadata") {
            manifest.set(&[key], value.clone());
        }
        // A number that is both a TCP and a UDP port cannot be merged, so that list stays whole.
        let ports = tree["spec"]["ports"].items();
        let can_merge = ports.iter().all(|port| same_port(ports, port) == Some(port));
        if self.object.kind == "Service" && can_merge && !part["spec"]["ports"].is_null() {
            let [ports, applied, other] =
                [tree, applied, other].map(|it| it["spec"]["ports"].items());
            manifest.set(&["spec", "ports"], select_ports(ports, applied, other));
        }
        manifest
    }
}

fn select(tree: &Node, applied: &Node, other: &Node) -> Option<Node> {
    if applied.is_null() && tree == other {
        return None;
    }
    if !tree.is_map() {
        return Some(tree.clone());
    }
    let fields = tree.fields().iter().filter_map(|(key, value)| {
        Some((key.clone(), select(value, &applied[&**key], &other[&**key])?))
    });
    Some(Value::Map(Vec::from_iter(fields).into()).into())
}

fn select_ports(ports: &[Node], applied: &[Node], other: &[Node]) -> Node {
    let absent = Node::from(Value::Null);
    let selected = ports.iter().filter_map(|port| {
        let [applied, other] =
            [applied, other].map(|list| same_port(list, port).unwrap_or(&absent));
        let mut part = select(port, applied, other)?;
        part.set(&[PORT_KEY], port[PORT_KEY].clone());
        Some(part)
    });
    Value::List(selected.collect()).into()
}

fn same_port<'a>(ports: &'a [Node], port: &Node) -> Option<&'a Node> {
    ports.iter().find(|other| other[PORT_KEY] == port[PORT_KEY])
}

fn removes_unapplied(before: &Node, after: &Node, applied: &Node) -> bool {
    if before == after {
        return false;
    }
    let absent = Node::from(Value::Null);
    let in_ports = before.items().iter().filter(|port| !port[PORT_KEY].is_null()).any(|port| {
        let [after, applied] =
            [after, applied].map(|list| same_port(list.items(), port).unwrap_or(&absent));
        removes_unapplied(port, after, applied)
    });
    let in_fields =
        before.entries().any(|(key, old)| removes_unapplied(old, &after[key], &applied[key]));
    in_ports || in_fields || (after.is_null() && applied.is_null())
}

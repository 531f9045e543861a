//! Changes to an object, as data.
//!
//! A change names a place and not a whole new object, so that several fixes to one object add up.

use std::sync::Arc;

use serde_json::{Map, Value as Json};

use super::node::{Node, Value};

/// The keys that lead to a value. A number indexes a list.
type Keys = Vec<String>;

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    Set {
        at: Keys,
        value: Node,
    },
    /// Sets a value only if it is still `old`, so that an earlier change to it stands.
    Replace {
        at: Keys,
        old: Node,
        new: Node,
    },
    /// Removes a field of a mapping, or an item of a list.
    Remove {
        at: Keys,
    },
    /// A mapping is merged into one that is already there.
    Move {
        from: Keys,
        to: Keys,
    },
    /// Adds an item to a list that does not hold it yet.
    Include {
        list: Keys,
        item: Node,
    },
    /// Replaces every value that equals `old`, wherever it is below `within`.
    Substitute {
        within: Keys,
        old: Node,
        new: Node,
    },
    /// Changes the JSON mapping that a string holds, as many annotations do.
    InJsonText {
        at: Keys,
        changes: Vec<Change>,
    },
}

impl Change {
    pub fn set(at: &[&str], value: impl Into<Json>) -> Self {
        Self::Set { at: keys(at), value: Node::from(value.into()) }
    }

    pub fn set_if_absent(at: &[&str], value: impl Into<Json>) -> Self {
        Self::Replace { at: keys(at), old: Value::Null.into(), new: Node::from(value.into()) }
    }

    pub fn remove(at: &[&str]) -> Self {
        Self::Remove { at: keys(at) }
    }

    pub fn substitute(within: &[&str], old: impl Into<Json>, new: impl Into<Json>) -> Self {
        Self::Substitute {
            within: keys(within),
            old: Node::from(old.into()),
            new: Node::from(new.into()),
        }
    }

    pub fn relocate(from: &[&str], to: &[&str]) -> Self {
        Self::Move { from: keys(from), to: keys(to) }
    }

    pub fn include(list: &[&str], item: Json) -> Self {
        Self::Include { list: keys(list), item: item.into() }
    }

    /// The same change, for a tree that holds the changed object at `prefix`.
    pub fn under(mut self, prefix: &[&str]) -> Self {
        let extend = |path: &mut Keys| *path = [keys(prefix), std::mem::take(path)].concat();
        match &mut self {
            Self::Move { from, to } => [from, to].into_iter().for_each(extend),
            Self::Set { at, .. }
            | Self::Replace { at, .. }
            | Self::Remove { at }
            | Self::Include { list: at, .. }
            | Self::Substitute { within: at, .. }
            | Self::InJsonText { at, .. } => extend(at),
        }
        self
    }

    pub fn apply(&self, object: &mut Node) {
        match self {
            Self::Set { at, value } => object.set(at, value.clone()),
            Self::Replace { at, old, new } => {
                if object.at(at) == old {
                    object.set(at, new.clone());
                }
            }
            Self::Remove { at } => drop(object.remove(at)),
            Self::Move { from, to } => {
                let Some(moved) = object.remove(from) else { return };
                let mut there = object.at(to).clone();
                if there.is_map() && moved.is_map() {
                    moved.entries().for_each(|(key, value)| there.set(&[key], value.clone()));
                } else {
                    there = moved;
                }
                object.set(to, there);
            }
            Self::Include { list, item } => {
                let items = object.at(list).items();
                if !items.contains(item) {
                    let longer = items.iter().chain([item]).cloned().collect();
                    object.set(list, Value::List(longer).into());
                }
            }
            Self::Substitute { within, old, new } => {
                let part = object.at(within);
                if !part.is_null()
                    && let Some(value) = substituted(part, old, new)
                {
                    object.set(within, value.into());
                }
            }
            Self::InJsonText { at, changes } => {
                let entries: Option<Map<_, _>> =
                    object.at(at).as_str().and_then(|text| serde_json::from_str(text).ok());
                let inner = Node::from(Json::Object(entries.unwrap_or_default())).changed(changes);
                object.set(at, Value::Text(inner.text().into()).into());
            }
        }
    }
}

impl Node {
    /// A copy with the changes applied in order. It shares all that they leave alone.
    pub fn changed(&self, changes: &[Change]) -> Self {
        let mut tree = self.clone();
        changes.iter().for_each(|change| change.apply(&mut tree));
        tree
    }
}

pub fn keys(path: &[&str]) -> Keys {
    path.iter().map(|&key| key.to_owned()).collect()
}

/// `None` if nothing in `node` equals `old`. Only the mappings and lists that hold a match are
/// copied.
fn substituted(node: &Node, old: &Node, new: &Node) -> Option<Value> {
    if node == old {
        return Some(new.value.clone());
    }
    let mut copy = None;
    let children = node.items().iter().chain(node.entries().map(|(_, child)| child));
    for (place, child) in children.enumerate() {
        let Some(value) = substituted(child, old, new) else { continue };
        match copy.get_or_insert_with(|| node.value.clone()) {
            Value::List(items) => Arc::make_mut(items)[place].value = value,
            Value::Map(fields) => Arc::make_mut(fields)[place].1.value = value,
            _ => {}
        }
    }
    copy
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_change_reaches_into_lists_and_leaves_no_trace_where_nothing_matches() {
        let mut object = Node::from(json!({"ports": [{"name": "a", "port": 80}]}));
        for change in [
            Change::remove(&["ports", "0", "name"]),
            Change::Replace { at: keys(&["absent"]), old: json!(1).into(), new: json!(2).into() },
            Change::substitute(&["absent"], 1, 2),
            Change::set_if_absent(&["ports", "0", "port"], 81),
            Change::set_if_absent(&["type"], "NodePort"),
        ] {
            change.apply(&mut object);
        }
        assert_eq!(object.to_json(), json!({"ports": [{"port": 80}], "type": "NodePort"}));
    }

    #[test]
    fn a_substitution_shares_what_it_only_searched() {
        let before = Node::from(json!({"spec": {"a": [{"port": 80}, 80], "b": [{"port": 81}]}}));
        let after = before.changed(&[Change::substitute(&["spec"], 80, 82)]);
        assert_eq!(after["spec"]["a"].to_json(), json!([{"port": 82}, 82]));
        assert!(std::ptr::eq(before["spec"]["b"].items(), after["spec"]["b"].items()));
    }
}

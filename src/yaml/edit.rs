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
                let mut part = object.at(within).clone();
                if !part.is_null() {
                    substitute(&mut part, old, new);
                    object.set(within, part);
                }
            }
            Self::InJsonText { at, changes } => {
                let entries: Option<Map<_, _>> =
                    object.at(at).as_str().and_then(|text| serde_json::from_str(text).ok());
                let mut inner = Node::from(Json::Object(entries.unwrap_or_default()));
                for change in changes {
                    change.apply(&mut inner);
                }
                object.set(at, Value::Text(inner.text().into()).into());
            }
        }
    }
}

pub fn keys(path: &[&str]) -> Keys {
    path.iter().map(|&key| key.to_owned()).collect()
}

fn substitute(node: &mut Node, old: &Node, new: &Node) {
    if node == old {
        node.value = new.value.clone();
        return;
    }
    match &mut node.value {
        Value::Map(entries) => {
            Arc::make_mut(entries).iter_mut().for_each(|(_, child)| substitute(child, old, new));
        }
        Value::List(items) => {
            Arc::make_mut(items).iter_mut().for_each(|child| substitute(child, old, new));
        }
        _ => {}
    }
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
}

//! Changes to an object, as data.
//!
//! A change names a place and not a whole new object, so that several fixes to one object add up.

use serde_json::{Map, Value as Json};

/// The keys that lead to a value. A number indexes a list.
type Keys = Vec<String>;

#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    Set {
        at: Keys,
        value: Json,
    },
    /// Sets a value only if it is still `old`, so that an earlier change to it stands.
    Replace {
        at: Keys,
        old: Json,
        new: Json,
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
        item: Json,
    },
    /// Replaces every value that equals `old`, wherever it is below `within`.
    Substitute {
        within: Keys,
        old: Json,
        new: Json,
    },
    /// Changes the JSON mapping that a string holds, as many annotations do.
    InJsonText {
        at: Keys,
        changes: Vec<Change>,
    },
}

impl Change {
    pub fn set(at: &[&str], value: impl Into<Json>) -> Self {
        Self::Set { at: keys(at), value: value.into() }
    }

    pub fn set_if_absent(at: &[&str], value: impl Into<Json>) -> Self {
        Self::Replace { at: keys(at), old: Json::Null, new: value.into() }
    }

    pub fn remove(at: &[&str]) -> Self {
        Self::Remove { at: keys(at) }
    }

    pub fn relocate(from: &[&str], to: &[&str]) -> Self {
        Self::Move { from: keys(from), to: keys(to) }
    }

    pub fn include(list: &[&str], item: Json) -> Self {
        Self::Include { list: keys(list), item }
    }

    pub fn apply(&self, object: &mut Json) {
        match self {
            Self::Set { at, value } => *slot(object, at) = value.clone(),
            Self::Replace { at, old, new } => {
                if *existing(object, at).unwrap_or(&mut Json::Null) == *old {
                    *slot(object, at) = new.clone();
                }
            }
            Self::Remove { at } => drop(take(object, at)),
            Self::Move { from, to } => {
                let Some(moved) = take(object, from) else { return };
                match (slot(object, to), moved) {
                    (Json::Object(there), Json::Object(moved)) => there.extend(moved),
                    (there, moved) => *there = moved,
                }
            }
            Self::Include { list, item } => match slot(object, list) {
                Json::Array(items) if items.contains(item) => {}
                Json::Array(items) => items.push(item.clone()),
                absent => *absent = Json::Array(vec![item.clone()]),
            },
            Self::Substitute { within, old, new } => {
                if let Some(json) = existing(object, within) {
                    substitute(json, old, new);
                }
            }
            Self::InJsonText { at, changes } => {
                let text = slot(object, at);
                let entries: Option<Map<_, _>> =
                    text.as_str().and_then(|text| serde_json::from_str(text).ok());
                let mut inner = Json::Object(entries.unwrap_or_default());
                for change in changes {
                    change.apply(&mut inner);
                }
                *text = inner.to_string().into();
            }
        }
    }
}

pub fn keys(path: &[&str]) -> Keys {
    path.iter().map(|&key| key.to_owned()).collect()
}

fn substitute(json: &mut Json, old: &Json, new: &Json) {
    match json {
        _ if json == old => *json = new.clone(),
        Json::Object(map) => map.values_mut().for_each(|child| substitute(child, old, new)),
        Json::Array(items) => items.iter_mut().for_each(|child| substitute(child, old, new)),
        _ => {}
    }
}

/// The place at `path`, made if it is not there. A number indexes a list.
pub fn slot<'a>(json: &'a mut Json, path: &[impl AsRef<str>]) -> &'a mut Json {
    path.iter().map(AsRef::as_ref).fold(json, |json, key| {
        if let Some(index) = key.parse::<usize>().ok().filter(|&index| json.get(index).is_some()) {
            return &mut json[index];
        }
        if !json.is_object() {
            *json = Map::new().into();
        }
        &mut json[key]
    })
}

/// Removes a field of a mapping, and gives its value.
pub fn take(json: &mut Json, path: &[impl AsRef<str>]) -> Option<Json> {
    let (key, parents) = path.split_last()?;
    existing(json, parents)?.as_object_mut()?.shift_remove(key.as_ref())
}

fn existing<'a>(json: &'a mut Json, path: &[impl AsRef<str>]) -> Option<&'a mut Json> {
    path.iter().map(AsRef::as_ref).try_fold(json, |json, key| match json {
        Json::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
        other => other.get_mut(key),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_change_reaches_into_lists_and_leaves_no_trace_where_nothing_matches() {
        let mut object = json!({"ports": [{"name": "a", "port": 80}]});
        for change in [
            Change::remove(&["ports", "0", "name"]),
            Change::Replace { at: keys(&["absent"]), old: json!(1), new: json!(2) },
            Change::Substitute { within: keys(&["absent"]), old: json!(1), new: json!(2) },
            Change::set_if_absent(&["ports", "0", "port"], 81),
            Change::set_if_absent(&["type"], "NodePort"),
        ] {
            change.apply(&mut object);
        }
        assert_eq!(object, json!({"ports": [{"port": 80}], "type": "NodePort"}));
    }
}

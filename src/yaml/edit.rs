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
                let value = slot(object, at);
                if value == old {
                    *value = new.clone();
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
            Self::Substitute { within, old, new } => substitute(slot(object, within), old, new),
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

pub fn take(json: &mut Json, path: &[impl AsRef<str>]) -> Option<Json> {
    let (key, parents) = path.split_last()?;
    let parent = parents.iter().try_fold(json, |json, key| json.get_mut(key.as_ref()))?;
    parent.as_object_mut()?.shift_remove(key.as_ref())
}

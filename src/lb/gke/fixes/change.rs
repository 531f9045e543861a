//! One change to one object.

use std::fmt;
use std::rc::Rc;

use serde_json::{Map, Value as Json};

/// A function rather than a value, so that several changes to one annotation or list add up.
#[derive(Clone)]
pub struct Change(Rc<dyn Fn(&mut Json)>);

impl Change {
    pub fn new(change: impl Fn(&mut Json) + 'static) -> Self {
        Self(Rc::new(change))
    }

    pub fn set(path: &[&str], value: Json) -> Self {
        let path = owned(path);
        Self::new(move |object| *slot(object, &path) = value.clone())
    }

    pub fn set_if_absent(path: &[&str], value: Json) -> Self {
        let path = owned(path);
        Self::new(move |object| {
            let slot = slot(object, &path);
            if slot.is_null() {
                *slot = value.clone();
            }
        })
    }

    pub fn remove(path: &[&str]) -> Self {
        let path = owned(path);
        Self::new(move |object| drop(take(object, &path)))
    }

    /// Moves a value. A mapping is merged into one that is already there.
    pub fn relocate(from: &[&str], to: &[&str]) -> Self {
        let (from, to) = (owned(from), owned(to));
        Self::new(move |object| {
            let Some(value) = take(object, &from) else { return };
            match (slot(object, &to), value) {
                (Json::Object(there), Json::Object(moved)) => there.extend(moved),
                (there, moved) => *there = moved,
            }
        })
    }

    pub fn apply(&self, object: &mut Json) {
        (self.0)(object);
    }
}

impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Change")
    }
}

fn owned(path: &[&str]) -> Vec<String> {
    path.iter().map(|&key| key.to_owned()).collect()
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

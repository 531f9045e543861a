//! Reaches into JSON that is being put together for printing.

use serde_json::{Map, Value as Json};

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

/// Removes a field of nested mappings, and gives its value.
pub fn take(json: &mut Json, path: &[&str]) -> Option<Json> {
    let (key, parents) = path.split_last()?;
    let parent = parents.iter().try_fold(json, |json, key| json.get_mut(key))?;
    parent.as_object_mut()?.shift_remove(*key)
}

//! Lists in a JSON value, where an absent list counts as an empty one.

use serde_json::Value as Json;

use crate::yaml::json::slot;

pub fn items(list: &Json) -> &[Json] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn items_mut<'a>(json: &'a mut Json, pointer: &str) -> &'a mut [Json] {
    json.pointer_mut(pointer).and_then(Json::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

/// Adds to the list at `path`, which is made if it is not there.
pub fn push(json: &mut Json, path: &[&str], item: Json) {
    match slot(json, path) {
        Json::Array(items) => items.push(item),
        absent => *absent = Json::Array(vec![item]),
    }
}

/// The ordinary containers of a pod's spec, and then its init containers.
pub fn all_containers(pod_spec: &Json) -> impl Iterator<Item = &Json> {
    items(&pod_spec["containers"]).iter().chain(items(&pod_spec["initContainers"]))
}

//! What a draft changes, value by value.

use std::borrow::Cow;

use serde_json::{Map, Value as Json};

use crate::lb::fixes::Draft;

/// A value that is set, or with `None` removed.
pub struct FieldChange<'a> {
    pub path: Vec<String>,
    pub value: Option<&'a Json>,
    /// How many keys of the path lead to the innermost list item that holds it. Zero if none does.
    pub item_depth: usize,
}

pub fn differences(draft: &Draft) -> Vec<FieldChange<'_>> {
    let mut found = Vec::new();
    compare(Some(&draft.before), Some(&draft.after), &mut Vec::new(), 0, &mut found);
    found
}

fn compare<'a>(
    before: Option<&'a Json>,
    after: Option<&'a Json>,
    path: &mut Vec<Cow<'a, str>>,
    item_depth: usize,
    found: &mut Vec<FieldChange<'a>>,
) {
    match (before, after) {
        (Some(Json::Object(old)), Some(Json::Object(new))) => {
            for (key, old, new) in paired_fields(old, new) {
                path.push(key.into());
                compare(old, new, path, item_depth, found);
                path.pop();
            }
        }
        (Some(Json::Array(old)), Some(Json::Array(new)))
            if old.len() == new.len() && new.iter().all(Json::is_object) =>
        {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                path.push(index.to_string().into());
                let item_depth = path.len();
                compare(Some(old), Some(new), path, item_depth, found);
                path.pop();
            }
        }
        _ if before == after => {}
        _ => {
            let path = path.iter().map(|key| key.to_string()).collect();
            found.push(FieldChange { path, value: after, item_depth });
        }
    }
}

/// Each key with its old and its new value. An edit keeps the order of the keys, so few of them
/// need looking up.
fn paired_fields<'a>(
    old: &'a Map<String, Json>,
    new: &'a Map<String, Json>,
) -> Vec<(&'a str, Option<&'a Json>, Option<&'a Json>)> {
    let mut old_fields = old.iter().peekable();
    let mut pairs = Vec::new();
    for (key, value) in new {
        let in_order = old_fields.next_if(|(old_key, _)| *old_key == key).map(|(_, old)| old);
        pairs.push((key.as_str(), in_order.or_else(|| old.get(key)), Some(value)));
    }
    let removed = old_fields.filter(|(key, _)| !new.contains_key(*key));
    pairs.extend(removed.map(|(key, old)| (key.as_str(), Some(old), None)));
    pairs
}

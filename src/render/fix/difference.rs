//! What a draft changes, value by value.

use serde_json::Value as Json;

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
    compare(&draft.before, &draft.after, &mut Vec::new(), 0, &mut found);
    found
}

fn compare<'a>(
    before: &Json,
    after: &'a Json,
    path: &mut Vec<String>,
    item_depth: usize,
    found: &mut Vec<FieldChange<'a>>,
) {
    match (before, after) {
        _ if before == after => {}
        (Json::Object(old), Json::Object(new)) => {
            for key in new.keys().chain(old.keys().filter(|key| !new.contains_key(*key))) {
                path.push(key.clone());
                match (old.get(key), new.get(key)) {
                    (Some(old), Some(new)) => compare(old, new, path, item_depth, found),
                    (_, value) => found.push(FieldChange { path: path.clone(), value, item_depth }),
                }
                path.pop();
            }
        }
        (Json::Array(old), Json::Array(new))
            if old.len() == new.len() && new.iter().all(Json::is_object) =>
        {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                path.push(index.to_string());
                let item_depth = path.len();
                compare(old, new, path, item_depth, found);
                path.pop();
            }
        }
        _ => found.push(FieldChange { path: path.clone(), value: Some(after), item_depth }),
    }
}

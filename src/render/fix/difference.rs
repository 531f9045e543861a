//! What a draft changes, value by value.

use std::borrow::Cow;

use crate::check::Draft;
use crate::yaml::Node;

/// A value that is set, or with `None` removed.
pub struct FieldChange<'a> {
    pub path: Vec<Cow<'a, str>>,
    pub value: Option<&'a Node>,
    /// How many keys of the path lead to the innermost list item that holds it. Zero if none does.
    pub item_depth: usize,
}

pub fn differences(draft: &Draft) -> Vec<FieldChange<'_>> {
    let mut found = Vec::new();
    compare(Some(&draft.before), Some(&draft.after), &mut Vec::new(), 0, &mut found);
    found
}

fn compare<'a>(
    before: Option<&'a Node>,
    after: Option<&'a Node>,
    path: &mut Vec<Cow<'a, str>>,
    item_depth: usize,
    found: &mut Vec<FieldChange<'a>>,
) {
    match (before, after) {
        _ if before == after => {}
        (Some(old), Some(new)) if old.is_map() && new.is_map() => {
            for (key, old, new) in old.paired_with(new) {
                path.push(key.into());
                compare(old, new, path, item_depth, found);
                path.pop();
            }
        }
        (Some(old), Some(new)) if can_pair_items(old.items(), new.items()) => {
            for (index, (old, new)) in old.items().iter().zip(new.items()).enumerate() {
                path.push(index.to_string().into());
                let item_depth = path.len();
                compare(Some(old), Some(new), path, item_depth, found);
                path.pop();
            }
        }
        _ => found.push(FieldChange { path: path.clone(), value: after, item_depth }),
    }
}

/// Whether two lists can be compared item by item. Any other list is replaced whole.
fn can_pair_items(old: &[Node], new: &[Node]) -> bool {
    !old.is_empty() && old.len() == new.len() && new.iter().all(Node::is_map)
}

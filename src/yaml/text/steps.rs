//! Decides which children of a written mapping or list stay, which go, and where new ones come.

use foldhash::{HashMap, HashSet};

use super::layout::Child;
use crate::yaml::Node;

/// A new item is compared with no more old ones than this, so that the time stays linear.
const MAX_COMPARED: usize = 64;

/// The steps of one mapping or list are in the order of its text.
pub enum Step<'a> {
    /// `values` are the old and the new one. They are `None` for what is no field of the mapping:
    /// a `<<`, or a key that a later one overrides.
    Keep {
        child: &'a Child,
        new_key: Option<&'a str>,
        values: Option<(&'a Node, &'a Node)>,
    },
    Remove(&'a Child),
    Insert {
        key: Option<&'a str>,
        value: &'a Node,
    },
}

/// A mapping keeps its order, and new fields go last. A field that has moved to another key of the
/// same mapping stays where it is.
pub fn of_mapping<'a>(children: &'a [Child], old: &'a Node, new: &'a Node) -> Vec<Step<'a>> {
    let key_of = |child: &'a Child| child.key.as_ref().map_or("", |key| &key.text);
    let last_places: HashMap<_, _> = children.iter().map(key_of).zip(0..).collect();
    let old_fields: HashMap<_, _> = old.entries().collect();
    let new_fields: HashMap<_, _> = new.entries().collect();
    // What `<<` brings in is written elsewhere, so a change to it is a new field here.
    let added = new.entries().filter(|(key, value)| {
        !last_places.contains_key(key) && old_fields.get(key) != Some(value)
    });
    let added: Vec<_> = added.collect();
    let mut moved: HashMap<_, _> = added.iter().map(|field| (field.1.offset, *field)).collect();

    let mut steps = Vec::new();
    let mut renamed = HashSet::default();
    for (place, child) in children.iter().enumerate() {
        let key = key_of(child);
        let is_last = last_places.get(key) == Some(&place);
        steps.push(match (old_fields.get(key), new_fields.get(key)) {
            (Some(&old), Some(&new)) if is_last => {
                Step::Keep { child, new_key: None, values: Some((old, new)) }
            }
            (Some(&old), None) => match moved.remove(&old.offset) {
                Some((key, new)) if is_last => {
                    renamed.insert(key);
                    Step::Keep { child, new_key: Some(key), values: Some((old, new)) }
                }
                _ => Step::Remove(child),
            },
            _ => Step::Keep { child, new_key: None, values: None },
        });
    }
    let inserted = added.into_iter().filter(|(key, _)| !renamed.contains(key));
    steps.extend(inserted.map(|(key, value)| Step::Insert { key: Some(key), value }));
    steps
}

/// Between the items that stay, old and new ones are paired in order, so that as little as possible
/// is written anew.
pub fn of_list<'a>(children: &'a [Child], old: &'a [Node], new: &'a [Node]) -> Vec<Step<'a>> {
    let mut steps = Vec::new();
    let mut old_items = children.iter().zip(old);
    let mut new_items = new.iter();
    let mut done = (0, 0);
    // The ends of both lists close the last gap.
    for (old_place, new_place) in surviving(old, new).into_iter().chain([(old.len(), new.len())]) {
        let mut old_gap = old_items.by_ref().take(old_place - done.0);
        let mut new_gap = new_items.by_ref().take(new_place - done.1);
        while let Some(step) = item_step(old_gap.next(), new_gap.next()) {
            steps.push(step);
        }
        steps.extend(item_step(old_items.next(), new_items.next()));
        done = (old_place + 1, new_place + 1);
    }
    steps
}

fn item_step<'a>(old: Option<(&'a Child, &'a Node)>, new: Option<&'a Node>) -> Option<Step<'a>> {
    match (old, new) {
        (Some((child, old)), Some(new)) => {
            Some(Step::Keep { child, new_key: None, values: Some((old, new)) })
        }
        (Some((child, _)), None) => Some(Step::Remove(child)),
        (None, Some(value)) => Some(Step::Insert { key: None, value }),
        (None, None) => None,
    }
}

/// The old and the new place of each item that stays, in order. An item that was edited is known by
/// its offset, and one in a list that was set as a whole by its value.
fn surviving(old: &[Node], new: &[Node]) -> Vec<(usize, usize)> {
    let old_places: HashMap<_, _> = old.iter().map(|item| item.offset).zip(0..).collect();
    let new_offsets: HashSet<_> = new.iter().map(|item| item.offset).collect();
    let mut pairs = Vec::new();
    let mut next = 0;
    for (new_place, item) in new.iter().enumerate() {
        let with_offset = old_places.get(&item.offset).copied().filter(|&place| place >= next);
        let with_value = || {
            let candidates = (next..old.len()).take(MAX_COMPARED);
            let mut free = candidates.take_while(|&at| !new_offsets.contains(&old[at].offset));
            free.find(|&at| old[at] == *item)
        };
        if let Some(old_place) = with_offset.or_else(with_value) {
            pairs.push((old_place, new_place));
            next = old_place + 1;
        }
    }
    pairs
}

//! Reads and changes a tree by the keys that lead into it. A number indexes a list.
//!
//! Setting or removing a value copies only the mappings and lists on its way. The rest stays shared
//! with every clone of the tree.

use std::sync::Arc;

use foldhash::HashMap;

use super::node::{ABSENT, Node, Value};

impl Node {
    /// `None` only if there is no such field or item. One that is null is there.
    pub fn child(&self, key: &str) -> Option<&Node> {
        match &self.value {
            Value::List(items) => items.get(key.parse::<usize>().ok()?),
            _ => Some(&self.fields()[self.place_of(key)?].1),
        }
    }

    /// What is absent reads as null.
    pub fn at(&self, path: &[impl AsRef<str>]) -> &Node {
        path.iter().try_fold(self, |node, key| node.child(key.as_ref())).unwrap_or(ABSENT)
    }

    /// Makes the mappings on the way that are not there. A value that is replaced keeps its line.
    pub fn set(&mut self, path: &[impl AsRef<str>], new: Node) {
        let Some((key, rest)) = path.split_first() else {
            self.value = new.value;
            // A value that moves to a new key keeps its offset, by which its text is found again.
            if self.offset == 0 {
                self.offset = new.offset;
            }
            return;
        };
        if let Some(child) = self.child_mut(key.as_ref()) {
            return child.set(rest, new);
        }
        let mut child = ABSENT.clone();
        child.set(rest, new);
        let entries = self.fields().iter().cloned().chain([(key.as_ref().into(), child)]);
        self.value = Value::Map(entries.collect());
    }

    /// Removes a field of a mapping or an item of a list, and gives its value.
    pub fn remove(&mut self, path: &[impl AsRef<str>]) -> Option<Node> {
        let (key, parents) = path.split_last()?;
        let parent = self.at(parents);
        let removed = parent.child(key.as_ref())?.clone();
        let rest = match &parent.value {
            Value::List(items) => Value::List(without(items, key.as_ref().parse().ok()?)),
            _ => Value::Map(without(parent.fields(), parent.place_of(key.as_ref())?)),
        };
        self.set(parents, rest.into());
        Some(removed)
    }

    /// Each key of either mapping, with its value here and in `new`. Those that `new` lacks come
    /// last.
    pub fn paired_with<'a>(
        &'a self,
        new: &'a Node,
    ) -> Vec<(&'a str, Option<&'a Node>, Option<&'a Node>)> {
        // A change keeps the order of the keys, so few of them need looking up.
        let in_order = self.entries().zip(new.entries()).take_while(|(old, new)| old.0 == new.0);
        let mut pairs =
            Vec::from_iter(in_order.map(|((key, old), (_, new))| (key, Some(old), Some(new))));
        let old_rest = self.fields()[pairs.len()..].iter().map(|(key, old)| (&**key, old));
        let mut unpaired: HashMap<_, _> = old_rest.clone().collect();
        for (key, new) in new.entries().skip(pairs.len()) {
            pairs.push((key, unpaired.remove(key), Some(new)));
        }
        let removed = old_rest.filter(|(key, _)| unpaired.contains_key(key));
        pairs.extend(removed.map(|(key, old)| (key, Some(old), None)));
        pairs
    }

    fn child_mut(&mut self, key: &str) -> Option<&mut Node> {
        match (self.place_of(key), &mut self.value) {
            (_, Value::List(items)) => Arc::make_mut(items).get_mut(key.parse::<usize>().ok()?),
            (Some(place), Value::Map(fields)) => Some(&mut Arc::make_mut(fields)[place].1),
            _ => None,
        }
    }
}

fn without<T: Clone>(all: &[T], place: usize) -> Arc<[T]> {
    all.iter().take(place).chain(all.iter().skip(place + 1)).cloned().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::yaml::parse_value;

    #[test]
    fn a_change_leaves_a_clone_as_it_was_and_other_lines_where_they_are() {
        let original = parse_value("a:\n  - b: 1\n    c: ~\nd: 2\n").unwrap();
        let mut tree = original.clone();
        tree.set(&["a", "0", "b"], json!(5).into());
        tree.set(&["d", "e", "f"], json!(6).into());
        assert!(tree.remove(&["a", "0", "c"]).is_some());
        assert!(tree.remove(&["a", "1", "b"]).is_none());

        assert_eq!(tree.to_json(), json!({"a": [{"b": 5}], "d": {"e": {"f": 6}}}));
        assert_eq!(original.to_json(), json!({"a": [{"b": 1, "c": null}], "d": 2}));
        assert_eq!((tree.at(&["a", "0", "b"]).line, tree["d"].line), (2, 4));
    }
}

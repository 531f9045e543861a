//! The objects of one kind, in order of name.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Name;

/// What tells the entries of a table apart. It sorts by namespace first.
pub trait Key: Ord + Clone {
    fn namespace(&self) -> &str;
}

/// Where a kind shares a table with others, such as Deployments with Pods.
pub type NameAndKind = (Name, String);

type Entries<K, T> = BTreeMap<Arc<K>, Arc<T>>;

/// A clone shares each namespace with the original until one of them changes it, and even then
/// shares its keys and objects. So trying a fix on a copy of a large cluster costs little.
#[derive(Debug)]
pub struct Table<T, K = Name> {
    /// None of them is empty.
    namespaces: BTreeMap<String, Arc<Entries<K, T>>>,
}

impl<T, K: Key> Table<T, K> {
    pub fn get(&self, key: &K) -> Option<&T> {
        self.namespaces.get(key.namespace())?.get(key).map(Arc::as_ref)
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.get(key).is_some()
    }

    pub fn is_empty(&self) -> bool {
        self.namespaces.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &T)> {
        self.shared().map(|(key, value)| (key, &**value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.iter().map(|(_, value)| value)
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &T> + use<'_, T, K> {
        let entries = self.namespaces.get(namespace).into_iter();
        entries.flat_map(|entries| entries.values()).map(Arc::as_ref)
    }

    pub(super) fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.keys().map(String::as_str)
    }

    /// The entries of one namespace that sort at or after a key.
    pub(super) fn starting_at(&self, key: &K) -> impl Iterator<Item = &T> + use<'_, T, K> {
        let later =
            self.namespaces.get(key.namespace()).map(|entries| entries.range::<K, _>(key..));
        later.into_iter().flatten().map(|(_, value)| &**value)
    }

    pub(super) fn shared(&self) -> impl Iterator<Item = (&K, &Arc<T>)> {
        let entries = self.namespaces.values().flat_map(|entries| entries.iter());
        entries.map(|(key, value)| (&**key, value))
    }

    /// Gives the entry that it replaces.
    pub(super) fn insert(&mut self, key: K, value: impl Into<Arc<T>>) -> Option<Arc<T>> {
        let entries = self.namespaces.entry(key.namespace().to_owned()).or_default();
        Arc::make_mut(entries).insert(Arc::new(key), value.into())
    }

    pub(super) fn remove(&mut self, key: &K) -> Option<Arc<T>> {
        let entries = self.namespaces.get_mut(key.namespace())?;
        let removed = Arc::make_mut(entries).remove(key);
        if entries.is_empty() {
            self.namespaces.remove(key.namespace());
        }
        removed
    }

    pub(super) fn retain(&mut self, is_kept: impl Fn(&K) -> bool) {
        self.namespaces.retain(|_, entries| {
            Arc::make_mut(entries).retain(|key, _| is_kept(key));
            !entries.is_empty()
        });
    }

    /// A copy with only some entries.
    pub(super) fn filtered(&self, is_kept: impl Fn(&T) -> bool) -> Self {
        let mut kept = Self::default();
        for (key, value) in self.shared().filter(|(_, value)| is_kept(value)) {
            kept.insert(key.clone(), value.clone());
        }
        kept
    }
}

impl<T, K> Default for Table<T, K> {
    fn default() -> Self {
        Self { namespaces: BTreeMap::new() }
    }
}

impl<T, K> Clone for Table<T, K> {
    fn clone(&self) -> Self {
        Self { namespaces: self.namespaces.clone() }
    }
}

impl Key for Name {
    fn namespace(&self) -> &str {
        &self.namespace
    }
}

impl Key for NameAndKind {
    fn namespace(&self) -> &str {
        &self.0.namespace
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_to_a_copy_leaves_the_original_as_it_was() {
        let mut original = Table::<u8>::default();
        for (namespace, name, value) in [("b", "x", 3), ("a", "y", 2), ("a", "x", 1)] {
            original.insert(Name::new(namespace, name), value);
        }
        let mut copy = original.clone();
        copy.insert(Name::new("a", "x"), 9);
        copy.remove(&Name::new("b", "x"));
        assert_eq!(Vec::from_iter(copy.values()), [&9, &2]);
        assert_eq!(Vec::from_iter(original.values()), [&1, &2, &3]);

        copy.retain(|_| false);
        assert!(copy.is_empty());
        assert_eq!(Vec::from_iter(original.in_namespace("a")), [&1, &2]);
    }
}

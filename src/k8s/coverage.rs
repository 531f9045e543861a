//! What has been read of a cluster, by kind and namespace.
//!
//! An object that is not in a store may not exist, or may only be out of sight. A rule asks here
//! before it says that something is missing.

use std::collections::{BTreeMap, BTreeSet};

use super::Resource;

/// A namespace, or `None` for all of them.
type Scope = Option<String>;

#[derive(Debug, Clone, Default)]
pub struct Coverage {
    listed: BTreeMap<&'static Resource, BTreeSet<Scope>>,
    refused: BTreeMap<&'static Resource, BTreeMap<Scope, Refusal>>,
}

/// Why a kind was not read in full.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    /// A file that may hold one was passed over, or could not be read.
    Skipped,
    Forbidden {
        verb: &'static str,
    },
    Failed {
        verb: &'static str,
        error: String,
    },
    /// One object was received, and could not be understood.
    Unreadable {
        cause: String,
    },
}

/// One refusal, with every place where it happened.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gap {
    pub resource: &'static Resource,
    pub refusal: Refusal,
    /// `None` stands for all namespaces.
    pub namespaces: BTreeSet<Option<String>>,
}

impl Coverage {
    /// Notes that every object of a kind has been added, in one namespace or with `None` in all.
    /// An earlier refusal stands until [`Self::forget_refusal`].
    pub fn note_listed(&mut self, resource: &'static Resource, namespace: Option<&str>) {
        self.listed.entry(resource).or_default().insert(namespace.map(str::to_owned));
    }

    pub fn note_refusal(
        &mut self,
        resource: &'static Resource,
        namespace: Option<&str>,
        refusal: Refusal,
    ) {
        self.refused.entry(resource).or_default().insert(namespace.map(str::to_owned), refusal);
    }

    pub fn forget_refusal(&mut self, resource: &'static Resource, namespace: Option<&str>) {
        if let Some(scopes) = self.refused.get_mut(resource) {
            scopes.remove(&namespace.map(str::to_owned));
        }
    }

    /// Whether an object of this kind that is not in the store does not exist.
    pub fn is_complete(&self, resource: &'static Resource, namespace: &str) -> bool {
        let is_listed = self.listed.get(resource).is_some_and(|scopes| {
            scopes.contains(&None) || scopes.contains(&Some(namespace.to_owned()))
        });
        is_listed && !self.is_refused(resource, namespace)
    }

    pub fn is_refused(&self, resource: &'static Resource, namespace: &str) -> bool {
        self.refused.get(resource).is_some_and(|scopes| {
            scopes.contains_key(&None) || scopes.contains_key(&Some(namespace.to_owned()))
        })
    }

    pub fn gaps(&self) -> Vec<Gap> {
        let mut grouped: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for (&resource, scopes) in &self.refused {
            for (scope, refusal) in scopes {
                grouped
                    .entry((refusal, resource.plural, resource))
                    .or_default()
                    .insert(scope.clone());
            }
        }
        let gaps = grouped.into_iter().map(|((refusal, _, resource), namespaces)| Gap {
            resource,
            refusal: refusal.clone(),
            namespaces,
        });
        gaps.collect()
    }
}

impl Gap {
    pub fn covers(&self, namespace: &str) -> bool {
        self.namespaces.iter().any(|scope| scope.as_deref().is_none_or(|one| one == namespace))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k8s::resource::{PODS, SERVICES};

    #[test]
    fn a_refusal_counts_only_for_its_own_kind_and_namespace() {
        let mut coverage = Coverage::default();
        coverage.note_listed(&SERVICES, None);
        coverage.note_listed(&PODS, Some("shop"));
        coverage.note_refusal(&SERVICES, Some("vault"), Refusal::Forbidden { verb: "list" });

        assert!(coverage.is_complete(&SERVICES, "shop"));
        assert!(!coverage.is_complete(&SERVICES, "vault"));
        assert!(coverage.is_complete(&PODS, "shop"));
        assert!(!coverage.is_complete(&PODS, "vault"));

        coverage.forget_refusal(&SERVICES, Some("vault"));
        assert!(coverage.is_complete(&SERVICES, "vault"));
        assert_eq!(coverage.gaps(), []);
    }
}

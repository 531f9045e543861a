//! Which namespaces must be judged again, and which of them can wait.

use std::collections::BTreeSet;

use crate::k8s::{Name, Store};
use crate::sources::node::Namespaces;

#[derive(Debug, Default)]
pub struct Changes {
    watched: Namespaces,
    marked: BTreeSet<String>,
    is_all_marked: bool,
    /// The namespaces in which only spare pods have changed.
    deferred: BTreeSet<String>,
}

impl Changes {
    pub fn new(watched: Namespaces) -> Self {
        Self { watched, ..Self::default() }
    }

    pub fn has(&self, namespace: &str) -> bool {
        self.marked.contains(namespace)
    }

    pub fn has_marked(&self) -> bool {
        self.is_all_marked || !self.marked.is_empty()
    }

    pub fn mark(&mut self, namespace: &str) {
        self.marked.insert(namespace.to_owned());
    }

    pub fn mark_all(&mut self) {
        self.is_all_marked = true;
    }

    pub fn defer(&mut self, namespace: &str) {
        self.deferred.insert(namespace.to_owned());
    }

    pub fn mark_deferred(&mut self) {
        self.marked.append(&mut self.deferred);
    }

    /// The namespaces to judge now. `judged` are those that have had results so far.
    pub fn take<'a>(
        &mut self,
        store: &Store,
        judged: impl Iterator<Item = &'a String>,
    ) -> BTreeSet<String> {
        let mut marked = std::mem::take(&mut self.marked);
        if std::mem::take(&mut self.is_all_marked) {
            let of_frontends = store.frontends().flat_map(|frontend| {
                let services = frontend.backends.iter().map(|backend| &backend.service);
                services.chain([&frontend.object.name])
            });
            let names = of_frontends.chain(store.services().keys());
            marked.extend(names.map(|name| name.namespace.clone()));
            marked.extend(judged.cloned());
        }
        self.deferred.retain(|namespace| !marked.contains(namespace));
        marked.retain(|namespace| self.watched.admits(namespace));
        marked
    }
}

/// A pod is spare while another of the same template is ready. Most of a cluster's changes are to
/// such pods, and leave the verdicts as they are.
pub fn is_spare_or_absent(store: &Store, name: &Name) -> bool {
    let Some(pod) = store.pod(name) else { return true };
    store.pods_named_after(name.sibling(&pod.owner.name)).any(|other| {
        other.owner == pod.owner
            && other.object.name != *name
            && other.spec.labels == pod.spec.labels
            && other.is_ready() == Some(true)
            && !other.is_gone()
    })
}

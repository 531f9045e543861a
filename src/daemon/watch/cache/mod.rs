//! The cluster as the watches have told of it. It does no I/O, and reads no clock.

mod allowance;
mod changes;
mod feed;
mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::clients::kubernetes::{ApiError, WatchEvent};
use crate::clouds::{self, aws};
use crate::k8s::resource::{EVENTS, GATEWAYS, INGRESSES, NAMESPACES, PODS, SERVICES};
use crate::k8s::{Event, LoadError, Name, Object, Refusal, Resource, Store};
use crate::lb::network::mesh_wide_namespace;
use crate::sources::node::Namespaces;
use allowance::Allowance;
use changes::{Changes, is_spare_or_absent};
pub use feed::Feed;
use state::{Watch, WatchState};

/// An Event that probelens raised before this process started.
#[derive(Debug)]
pub struct EarlierEvent {
    /// Of the object that it is on.
    pub uid: String,
    pub part: String,
    pub reason: String,
    pub time: Timestamp,
}

#[derive(Debug)]
pub struct ClusterCache {
    pub store: Store,
    watches: Vec<Watch>,
    pub changes: Changes,
    /// A frontend with no class would be judged for the wrong cloud until a Node has told it.
    pub awaits_provider: bool,
    /// The objects that could not be understood, by the index of their watch.
    unreadable: BTreeSet<(usize, Name)>,
    earlier_events: Vec<EarlierEvent>,
    allowance: Allowance,
}

impl ClusterCache {
    /// A watch is known by the index of its feed.
    pub fn new(feeds: &[Feed], namespaces: Namespaces) -> Self {
        let mut store = Store::default();
        store.is_from_cluster = true;
        Self {
            store,
            watches: feeds.iter().map(Watch::new).collect(),
            changes: Changes::new(namespaces),
            awaits_provider: false,
            unreadable: BTreeSet::new(),
            earlier_events: Vec::new(),
            allowance: Allowance::default(),
        }
    }

    pub fn apply(&mut self, index: usize, event: WatchEvent) {
        match event {
            WatchEvent::Applied(name, object) => self.change(index, name, Some(object)),
            WatchEvent::Deleted(name) => self.change(index, name, None),
            WatchEvent::Listed { names, .. } => {
                self.replace(index, &names, None);
                // After a failure, only an open watch shows that it is over.
                if matches!(self.watches[index].state, WatchState::Starting) {
                    self.watches[index].state = WatchState::Current;
                }
            }
            WatchEvent::Watching => self.watches[index].state = WatchState::Current,
            WatchEvent::Failed { verb, error, heard_at } => self.fail(index, verb, error, heard_at),
        }
    }

    /// Whether its objects can be judged, and its pods asked.
    pub fn is_current(&self) -> bool {
        !self.is_loading() && self.outage_since().is_none()
    }

    /// Whether some kind has yet to answer for the first time.
    fn is_loading(&self) -> bool {
        self.awaits_provider
            || self.watches.iter().any(|watch| matches!(watch.state, WatchState::Starting))
    }

    /// In an outage, the last contact of the watch that has been cut off longest. Judging a mix of
    /// old and new objects would give false findings, so an outage lasts until every watch is back.
    pub fn outage_since(&self) -> Option<Timestamp> {
        self.watches.iter().filter_map(Watch::outage).map(|(since, _)| since).min()
    }

    /// What keeps the cache from being whole and current. An outage is told once, not for each
    /// kind.
    pub fn error(&self) -> Option<String> {
        if let Some((_, error)) = self.watches.iter().find_map(Watch::outage) {
            return Some(format!("cannot reach the API server: {error}"));
        }
        self.watches.iter().find_map(Watch::error)
    }

    pub fn take_earlier_events(&mut self) -> Vec<EarlierEvent> {
        std::mem::take(&mut self.earlier_events)
    }

    fn add(&mut self, index: usize, object: Object) -> Result<(), LoadError> {
        let watch = &self.watches[index];
        let tree = &object.tree;
        if watch.resource() == &EVENTS && Event::is_own(&object) {
            if let (false, Ok(time)) = (watch.has_listed, tree["lastTimestamp"].text().parse()) {
                self.earlier_events.push(EarlierEvent {
                    uid: tree["involvedObject"]["uid"].text(),
                    part: tree["involvedObject"]["fieldPath"].text(),
                    reason: tree["reason"].text(),
                    time,
                });
            }
            return Ok(());
        }
        self.allowance.admit(index, &object)?;
        clouds::add_to(&mut self.store, object).map(drop)
    }

    /// Adds or replaces an object, or with `None` removes it.
    fn change(&mut self, index: usize, name: Name, object: Option<Result<Object, LoadError>>) {
        let resource = self.watches[index].resource();
        self.allowance.release(index, |other| *other == name);
        let may_wait = resource == &PODS
            && self.watches[index].has_listed
            && !self.changes.has(&name.namespace)
            && is_spare_or_absent(&self.store, &name);
        let bore_on_group = self.bears_on_group(index, &name.namespace);
        let added = object.map(|object| self.add(index, object?));
        if !matches!(added, Some(Ok(()))) {
            self.store.remove(resource, &name);
        }
        if resource == &NAMESPACES {
            self.changes.mark(&name.name);
        } else if may_wait && is_spare_or_absent(&self.store, &name) {
            self.changes.defer(&name.namespace);
        } else if bore_on_group
            || self.bears_on_group(index, &name.namespace)
            || bears_on_all(resource, &name.namespace)
        {
            self.changes.mark_all();
        } else {
            self.changes.mark(&name.namespace);
        }
        self.note_readability(index, name, added.and_then(Result::err));
    }

    /// A mistake in one member's Ingress or Service stops the ALB of a whole group. The first list
    /// needs no look, since its end marks every namespace.
    fn bears_on_group(&self, index: usize, namespace: &str) -> bool {
        let watch = &self.watches[index];
        watch.has_listed
            && [&INGRESSES, &SERVICES].contains(&watch.resource())
            && aws::has_group_member(&self.store, namespace)
    }

    fn note_readability(&mut self, index: usize, name: Name, error: Option<LoadError>) {
        let resource = self.watches[index].resource();
        let namespace = name.namespace.clone();
        if let Some(error) = error {
            let refusal = Refusal::Unreadable { cause: error.cause };
            self.store.coverage.note_refusal(resource, Some(&namespace), refusal);
            self.unreadable.insert((index, name));
        } else if self.unreadable.remove(&(index, name)) {
            let is_beside =
                |(other, name): &(usize, Name)| *other == index && name.namespace == namespace;
            if !self.unreadable.iter().any(is_beside) {
                self.store.coverage.forget_refusal(resource, Some(&namespace));
            }
        }
    }

    /// Keeps only the named objects of a watch, and notes whether those are all that there are.
    fn replace(&mut self, index: usize, names: &BTreeSet<Name>, refusal: Option<Refusal>) {
        self.changes.mark_all();
        let is_gone = |(other, name): &&(usize, Name)| *other == index && !names.contains(name);
        for (_, name) in Vec::from_iter(self.unreadable.iter().filter(is_gone).cloned()) {
            self.note_readability(index, name, None);
        }
        self.allowance.release(index, |name| !names.contains(name));
        let watch = &mut self.watches[index];
        let resource = watch.resource();
        let namespace = watch.feed.scope.namespace.as_deref();
        let others = watch.feed.others_objects(&self.store);
        self.store.retain(resource, |name| {
            let is_elsewhere = namespace.is_some_and(|own| own != name.namespace);
            is_elsewhere || others.contains(name) || names.contains(name)
        });
        watch.has_listed = refusal.is_none();
        let coverage = &mut self.store.coverage;
        if let Some(refusal) = refusal {
            return coverage.note_refusal(resource, namespace, refusal);
        }
        coverage.note_listed(resource, namespace);
        if namespace.is_none() || self.unreadable.iter().all(|(other, _)| *other != index) {
            coverage.forget_refusal(resource, namespace);
        }
    }

    fn fail(&mut self, index: usize, verb: &'static str, error: ApiError, since: Timestamp) {
        let watch = &self.watches[index];
        let nothing = BTreeSet::new();
        self.watches[index].state = match (&watch.state, &error) {
            (WatchState::Absent, ApiError::NotFound(_)) => return,
            // These hold no objects that could grow old. They retry rarely, and would only
            // draw an outage out.
            (WatchState::Absent | WatchState::Refused(_), _) if error.is_outage() => return,
            (_, ApiError::NotFound(_)) => {
                self.replace(index, &nothing, None);
                WatchState::Absent
            }
            (_, ApiError::Forbidden(_)) if verb == "list" => {
                self.replace(index, &nothing, Some(Refusal::Forbidden { verb }));
                WatchState::Refused(error)
            }
            _ => {
                if !watch.has_listed {
                    let refusal = Refusal::Failed { verb, error: error.to_string() };
                    self.replace(index, &nothing, Some(refusal));
                }
                WatchState::Interrupted { since, error }
            }
        };
    }
}

/// Whether such an object can bear on the backends of any namespace.
fn bears_on_all(resource: &'static Resource, namespace: &str) -> bool {
    !resource.is_namespaced
        || resource.kind.ends_with("Route")
        || resource == &GATEWAYS
        || aws::SHARED_SETTINGS.contains(&resource)
        || mesh_wide_namespace(resource) == Some(namespace)
}
